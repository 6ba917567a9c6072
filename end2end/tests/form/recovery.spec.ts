import type { Route } from "@playwright/test";
import {
  aim,
  button,
  dropNextResponse,
  expect,
  expectState,
  hydrated,
  note,
  ORDER,
  result,
  Site,
  savedKeys,
  sendAgain,
  stall,
  Trial,
  test,
} from "./harness";

test("a lost response is retried, and shows the first result", async ({ page, trial, posts }) => {
  await trial.open(page);
  await dropNextResponse(page);
  await button(page).click();
  await expectState(page, "replayed");
  await expect(result(page)).toHaveText("Order 1: tea");
  expect(posts).toHaveLength(2);
  expect(trial.runs()).toHaveLength(1);
});

const notTheApp: Record<string, (route: Route) => Promise<unknown>> = {
  "a proxy's 502": (route) => route.fulfill({ status: 502, body: "Bad Gateway" }),
  "a captive portal's 200": (route) =>
    route.fulfill({ contentType: "text/html", body: "<p>Log in" }),
  "a request that hangs": async () => {},
};
for (const [name, answer] of Object.entries(notTheApp)) {
  test(`${name} is not taken for the app's answer`, async ({ page, trial }) => {
    await trial.open(page, "/order", { timeout: 1500 });
    await page.route(ORDER, (route) => route.fetch().then(() => answer(route)), { times: 1 });
    await button(page).click();
    await expect(result(page)).toHaveText("Order 1: tea");
    expect(trial.runs()).toHaveLength(1);
  });
}

test("a retry waits for as long as Retry-After says", async ({ page, trial, posts }) => {
  await trial.open(page);
  let refusedAt = 0;
  const refuse = (route: Route) => {
    refusedAt = Date.now();
    const json = { code: "store-unavailable", detail: "" };
    return route.fulfill({ status: 503, headers: { "retry-after": "2" }, json });
  };
  await page.route(ORDER, refuse, { times: 1 });
  await button(page).click();
  await expectState(page, "done");
  expect(posts[1].timing().startTime - refusedAt).toBeGreaterThan(1900);
});

test("a handler that outlasts the server's wait uses up no retries", async ({ page, posts }) => {
  await using site = await Site.launch({ WAIT_MS: "50" });
  const trial = new Trial(site);
  await trial.open(page, "/order", { retries: 1 });
  await trial.hold();
  await button(page).click();
  await trial.started();
  await page.reload();
  await expect.poll(() => posts.length).toBeGreaterThan(3);
  await expectState(page, "slow");
  await trial.release();
  await expect(result(page)).toHaveText("Order 1: tea");
  expect(trial.runs()).toHaveLength(1);
});

test("an offline form says that it waits, and runs once when back", async ({
  page,
  context,
  trial,
}) => {
  await trial.open(page, "/order", { retries: 0 });
  await context.setOffline(true);
  await button(page).click();
  await expect(page.getByRole("status")).toContainText("offline");
  await context.setOffline(false);
  await expect(result(page)).toHaveText("Order 1: tea");
  expect(trial.runs()).toHaveLength(1);
});

test("when retries run out, Check again finds the result", async ({ page, trial }) => {
  await trial.open(page, "/order", { retries: 0 });
  await dropNextResponse(page);
  await button(page).click();
  await expectState(page, "unconfirmed");
  await button(page, "Check again").click();
  await expect(result(page)).toHaveText("Order 1: tea");
  expect(trial.runs()).toHaveLength(1);
});

test("an edit doesn't change the id of an unconfirmed submission", async ({ page, trial }) => {
  await trial.open(page, "/order", { retries: 0 });
  await dropNextResponse(page);
  await button(page).click();
  await expectState(page, "unconfirmed");
  await note(page).fill("coffee");
  await button(page).click();
  await expectState(page, "changed");
  expect(trial.runs()).toMatchObject([{ note: "tea" }]);
});

test("a reload while pending brings back the fields, and finds the result", async ({
  page,
  trial,
}) => {
  await trial.open(page);
  await note(page).fill("茶 & قهوة\nsecond line");
  await page.getByLabel("Size").selectOption("large");
  await page.getByLabel("Milk").uncheck();
  await page.getByLabel("Lemon").check();
  await trial.hold();
  await button(page, "Pay").click();
  await trial.started();
  await page.reload();

  await expect(note(page)).toHaveValue("茶 & قهوة\nsecond line");
  await expect(page.getByLabel("Size")).toHaveValue("large");
  await expect(page.getByLabel("Milk")).not.toBeChecked();
  await expect(page.getByLabel("Lemon")).toBeChecked();
  await expect(button(page)).toBeDisabled();
  await expect(page.locator("#action")).toHaveText("pending true, version 0");
  await trial.release();
  await expect(result(page)).toContainText("Order 1: 茶");
  await button(page, "Pay").click();
  await expectState(page, "replayed");
  expect(trial.runs()).toHaveLength(1);
  expect(await savedKeys(page)).toEqual([]);
});

test("a password is not stored, and its result is still found", async ({ page, trial }) => {
  await trial.openRenewed(page, "/order", { password: 1 });
  await page.getByLabel("Password").fill("hunter2");
  await trial.hold();
  await button(page).click();
  await trial.started();
  const stored = await page.evaluate(() => JSON.stringify({ ...sessionStorage }));
  expect(stored).toContain("tea");
  expect(stored).not.toContain("hunter2");
  await page.reload();
  await expectState(page, "slow");
  await trial.release();
  await expect(result(page)).toHaveText("Order 1: tea");
  expect(trial.runs()).toHaveLength(1);
});

test("a password that never arrived is asked for again", async ({ page, trial }) => {
  await trial.open(page, "/order", { password: 1 });
  await page.route(ORDER, () => {}, { times: 1 });
  await note(page).fill("coffee");
  await page.getByLabel("Password").fill("hunter2");
  await Promise.all([page.waitForRequest(ORDER), button(page).click()]);
  await page.reload();
  await expectState(page, "incomplete");
  await page.getByLabel("Password").fill("hunter2");
  await button(page).click();
  await expectState(page, "done");
  expect(trial.runs()).toMatchObject([{ note: "coffee", password: "hunter2" }]);
});

test("a damaged record in storage doesn't stop the form", async ({ page, trial }) => {
  await trial.open(page, "/order", { retries: 0 });
  await page.route(ORDER, (route) => route.abort(), { times: 1 });
  await button(page).click();
  await expectState(page, "unconfirmed");
  await page.evaluate(() => {
    for (const key of Object.keys(sessionStorage)) sessionStorage.setItem(key, "[2,");
  });
  await page.reload();
  await hydrated(page);
  await button(page).click();
  await expectState(page, "done");
});

test("a server that dies mid-run leaves an outcome that is called unknown", async ({ page }) => {
  await using site = await Site.launch({ LEASE_MS: "1000" });
  const trial = new Trial(site);
  await trial.open(page);
  await trial.hold();
  await button(page).click();
  await trial.started();
  await site.server.restart();
  await expectState(page, "unknown");
  await button(page).click();
  await expectState(page, "unknown");
  expect(trial.runs()).toHaveLength(1);
  await sendAgain(page);
  await expect(result(page)).toHaveText("Order 2: tea");
});

test("an answer that arrives while a reload is under way is shown by the new page", async ({
  page,
  trial,
  posts,
}) => {
  // As on iOS, where this event never fires.
  await page.addInitScript(() =>
    addEventListener("beforeunload", (event) => event.stopImmediatePropagation(), true),
  );
  await trial.open(page);
  await trial.hold();
  const click = await aim(button(page));
  await click();
  await trial.started();
  // Playwright drops a request that it has yet to report when interception starts.
  await expect.poll(() => posts.length).toBe(1);
  const arrive = await stall(page, "**/order?*");
  // The old page reports when it has settled, since it can't be asked while it navigates.
  await page.locator(".onceform-status").evaluate((status: HTMLElement) => {
    new MutationObserver(() => console.log(status.dataset.state)).observe(status, {
      attributes: true,
    });
  });
  const settled = page.waitForEvent("console", (message) => message.text() === "done");
  const [reloading, reloaded] = [page.waitForRequest("**/order?*"), page.reload()];
  await reloading;
  await trial.release();
  await settled;
  arrive();
  await reloaded;
  await expect(result(page)).toHaveText("Order 1: tea");
  await click();
  await expectState(page, "replayed");
  expect(posts).toHaveLength(1);
  expect(trial.runs()).toHaveLength(1);
});

test("a reload after retries ran out finds the result, and sends nothing unasked", async ({
  page,
  trial,
  posts,
}) => {
  await trial.open(page, "/order", { retries: 0 });
  await page.route(ORDER, (route) => route.abort(), { times: 1 });
  await note(page).fill("coffee");
  await button(page).click();
  await expectState(page, "unconfirmed");
  await page.reload();
  await expectState(page, "incomplete");
  expect(posts).toHaveLength(1);

  await dropNextResponse(page);
  await button(page).click();
  await expectState(page, "unconfirmed");
  await page.reload();
  await expect(result(page)).toHaveText("Order 1: coffee");
  expect(trial.runs()).toHaveLength(1);
});
