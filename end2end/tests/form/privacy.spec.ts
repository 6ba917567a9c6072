import type { Page } from "@playwright/test";
import {
  button,
  expect,
  expectState,
  note,
  ORDER,
  result,
  savedKeys,
  TOKEN,
  type Trial,
  test,
} from "./harness";

function stored(page: Page): Promise<string> {
  return page.evaluate(() => JSON.stringify({ ...sessionStorage }));
}

function signIn(page: Page, trial: Trial, user: string): Promise<void> {
  return page.context().addCookies([{ name: "user", value: user, url: trial.site.url }]);
}

test("a password that is revealed while pending is still not stored", async ({ page, trial }) => {
  await trial.open(page, "/order", { password: 1, retries: 0 });
  await page.getByLabel("Password").fill("hunter2");
  await page.route(ORDER, async (route) => {
    await page.getByLabel("Password").evaluate((field) => field.setAttribute("type", "text"));
    await route.abort();
  });
  await button(page).click();
  await expectState(page, "unconfirmed");
  expect(await stored(page)).toContain("tea");
  expect(await stored(page)).not.toContain("hunter2");
});

for (const arrival of ["a later visit", "the router"]) {
  for (const next of ["ann", "bob"]) {
    test(`Ann's open submission ${next === "ann" ? "comes back to her" : "is hidden from Bob"}, by ${arrival}`, async ({
      page,
      trial,
    }) => {
      await signIn(page, trial, "ann");
      await trial.openRenewed(page);
      await page.route(ORDER, () => {}, { times: 1 });
      await note(page).fill("private");
      await Promise.all([page.waitForRequest(ORDER), button(page).click()]);
      await page.getByRole("link", { name: "Home" }).click();
      await signIn(page, trial, next);
      if (arrival === "a later visit") {
        await trial.open(page);
      } else {
        // A form that comes back within a second counts as rebuilt.
        await page.waitForTimeout(1100);
        await page.getByRole("link", { name: "To the form" }).click();
      }

      if (next === "bob") {
        await expect.poll(() => savedKeys(page)).toEqual([]);
      } else {
        await expectState(page, "incomplete");
      }
      await button(page).click();
      await expect(result(page)).toHaveText(next === "ann" ? "Order 1: private" : "Order 1: tea");
      expect(trial.runs()).toHaveLength(1);
    });
  }
}

test("content that waits for a token is not sent as the next user", async ({ page, trial }) => {
  await signIn(page, trial, "ann");
  await trial.openRenewed(page);
  await button(page).click();
  await expectState(page, "done");
  await page.route(TOKEN, (route) => route.abort());
  await note(page).fill("private");
  await button(page).click();
  await expectState(page, "retrying");
  await signIn(page, trial, "bob");
  await page.unrouteAll();
  await expectState(page, "not-sent");
  expect(trial.runs()).toHaveLength(1);
});

test("no card or one-time code is stored, however it is marked", async ({ page, trial }) => {
  await trial.openRenewed(page);
  await page.locator("form").evaluate((form) => {
    form.insertAdjacentHTML(
      "beforeend",
      `<input name="a" autocomplete="off" value="secret 1">
       <input name="b" autocomplete="one-time-code" value="secret 2">
       <input name="pin" value="secret 3">
       <input type="hidden" name="reset_password_token" value="secret 4">
       <input name="c" value="4242 4242 4242 4242">`,
    );
  });
  await trial.hold();
  await button(page).click();
  await trial.started();
  expect(await stored(page)).toContain("tea");
  expect(await stored(page)).not.toMatch(/secret|4242 /);
  await trial.release();
});
