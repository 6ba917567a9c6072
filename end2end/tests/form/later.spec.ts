// Nothing is sent without a person.
import type { Page } from "@playwright/test";
import {
  button,
  expect,
  expectState,
  hydrated,
  note,
  ORDER,
  result,
  savedKeys,
  type Trial,
  test,
} from "./harness";

/** Sends an order that never arrives, and leaves the page. */
async function sendAndLeave(page: Page, trial: Trial): Promise<void> {
  await trial.openRenewed(page);
  await page.route(ORDER, () => {}, { times: 1 });
  await note(page).fill("coffee");
  await Promise.all([page.waitForRequest(ORDER), button(page).click()]);
  await page.goto(trial.url("/thanks"));
}

async function skipAhead(page: Page, milliseconds: number): Promise<void> {
  await page.addInitScript((skipped) => {
    const now = Date.now;
    Date.now = () => now() + skipped;
  }, milliseconds);
}

test("a later visit brings the text back, and leaves sending to the person", async ({
  page,
  trial,
  posts,
}) => {
  await sendAndLeave(page, trial);
  await page.goBack();
  await expectState(page, "incomplete");
  expect(posts).toHaveLength(1);
  await button(page).click();
  await expect(result(page)).toHaveText("Order 1: coffee");
});

test("nothing is sent for the next visitor at that browser", async ({
  page,
  context,
  trial,
  posts,
}) => {
  await sendAndLeave(page, trial);
  await context.clearCookies();
  await trial.open(page);
  await expectState(page, "unknown");
  expect(posts).toHaveLength(1);
});

for (const [when, delay, state] of [
  ["at once sends again", 0, "done"],
  ["75 seconds after the page last lived only asks", 75_000, "incomplete"],
] as const) {
  test(`a reload ${when}`, async ({ page, trial }) => {
    await trial.openRenewed(page);
    await page.route(ORDER, () => {}, { times: 1 });
    await Promise.all([page.waitForRequest(ORDER), button(page).click()]);
    await skipAhead(page, delay);
    await page.reload();
    await expectState(page, state);
    expect(trial.runs()).toHaveLength(state === "done" ? 1 : 0);
  });
}

test("a page that comes back from the cache only asks", async ({ page, trial, posts }) => {
  await trial.openRenewed(page);
  const json = { code: "store-unavailable", detail: "" };
  await page.route(ORDER, (route) =>
    route.fulfill({ status: 503, headers: { "retry-after": "600" }, json }),
  );
  await button(page).click();
  await expectState(page, "retrying");
  await page.evaluate(() => {
    for (const name of ["pagehide", "pageshow"])
      dispatchEvent(new PageTransitionEvent(name, { persisted: true }));
  });
  await expectState(page, "incomplete");
  expect(posts).toHaveLength(1);
});

test("what was saved expires, whichever form's page is opened", async ({ page, trial }) => {
  await sendAndLeave(page, trial);
  expect(await savedKeys(page)).toHaveLength(1);
  await skipAhead(page, 3_700_000);
  await trial.open(page, "/contact");
  await expect.poll(() => savedKeys(page)).toEqual([]);
});

test("a saved submit follows its own URL when the rows shift", async ({ page, context, trial }) => {
  const row = (tab: Page, name: string) => tab.getByRole("form", { name });
  await trial.open(page, "/rows");
  await page.route("**/routes/cancel?*", () => {}, { times: 1 });
  await Promise.all([
    page.waitForRequest("**/routes/cancel?*"),
    button(row(page, "two"), "Cancel").click(),
  ]);
  const other = await context.newPage();
  await trial.open(other, "/rows");
  await button(row(other, "one"), "Cancel").click();
  await expect(row(other, "one")).toHaveCount(0);

  await page.reload();
  await expect(row(page, "two")).toHaveCount(0);
  await expectState(row(page, "three"), "ready");
  expect(trial.runs()).toMatchObject([{ note: "one" }, { note: "two" }]);
});

for (const ran of [true, false]) {
  test(`a version 1 record that ${ran ? "ran" : "never ran"} opens, and is only asked about`, async ({
    page,
    trial,
    posts,
  }) => {
    await trial.openRenewed(page);
    const token = await page.locator("[name=onceform_token]").inputValue();
    await note(page).fill("coffee");
    if (ran) {
      await button(page).click();
      await expectState(page, "done");
    }
    await page.addInitScript(
      ([key, record]) => {
        sessionStorage.clear();
        sessionStorage.setItem(key, record);
      },
      [
        `onceform 8220025279213792035-0 /order?trial=${trial.name}`,
        `[1,"${token}",false,true,true,"",[["order[trial]","${trial.name}"],["order[ending]",""],["order[note]","coffee"],["order[quantity]","1"],["order[size]","small"],["order[extras][]","milk"],["coupon",""]],""]`,
      ],
    );
    await page.reload();
    await hydrated(page);
    await expectState(page, ran ? "replayed" : "incomplete");
    await expect(note(page)).toHaveValue("coffee");
    expect(posts).toHaveLength(ran ? 1 : 0);
    await button(page).click();
    await expect(result(page)).toHaveText("Order 1: coffee");
    expect(trial.runs()).toHaveLength(1);
  });
}
