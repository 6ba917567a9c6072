import type { Route } from "@playwright/test";
import { expectAccessible } from "../../support/axe";
import { button, expect, expectState, note, ORDER, test, tickBox } from "./harness";

test("a submit by keyboard keeps the focus, and announces progress and outcome", async ({
  page,
  trial,
}) => {
  await trial.open(page, "/order", { slow: 60_000 });
  const status = page.getByRole("status");
  await trial.hold();
  await button(page).focus();
  await page.keyboard.press("Enter");
  await expect(status).toBeFocused();
  await expect(status).toHaveText("Sending…");
  await trial.release();
  await expect(status).toHaveText("Done.");
  await expect(button(page)).toBeFocused();
});

test("focus stays in a field that submitted, or that the person moved to", async ({
  page,
  trial,
}) => {
  await trial.open(page);
  await page.getByLabel("Quantity").press("Enter");
  await expectState(page, "done");
  await expect(page.getByLabel("Quantity")).toBeFocused();

  await note(page).fill("coffee");
  await trial.hold();
  await button(page).press("Enter");
  await note(page).focus();
  await trial.release();
  await expectState(page, "done");
  await expect(note(page)).toBeFocused();
});

test("focus moves from a button that disappears to the status line", async ({ page, trial }) => {
  await trial.open(page, "/order", { ending: "fail" });
  await button(page).press("Enter");
  await tickBox(page).press("Space");
  await page.keyboard.press("Tab");
  await button(page, "Try again").press("Enter");
  await expect(page.locator("#action")).toHaveText("pending false, version 2");
  await expect(page.getByRole("status")).toBeFocused();
});

type Answer = (route: Route) => unknown;
const refusal =
  (status: number, code: string, more = {}): Answer =>
  (route) =>
    route.fulfill({ status, json: { code, detail: "", ...more } });
const reply =
  (status: number, headers = {}): Answer =>
  (route) =>
    route.fulfill({ status, json: "Order", headers: { "onceform-answer": "1", ...headers } });
const later: Answer = (route) =>
  route.fulfill({
    status: 503,
    headers: { "retry-after": "600" },
    json: { code: "store-unavailable", detail: "" },
  });

// Other tests reach these states for real. Here a canned answer holds each one still.
const answers: Record<string, Answer> = {
  sending: () => {},
  slow: refusal(409, "in-progress"),
  retrying: later,
  done: reply(200),
  replayed: reply(200, { "idempotent-replayed": "true" }),
  failed: reply(500),
  "not-kept": refusal(410, "response-not-kept"),
  unconfirmed: (route) => route.fulfill({ status: 401 }),
  lost: refusal(410, "token-lost"),
  changed: refusal(422, "content-changed"),
  unknown: refusal(500, "outcome-unknown"),
  "not-sent": refusal(403, "token-invalid"),
  "too-large": refusal(413, "too-large"),
  "cookies-blocked": refusal(403, "token-invalid", { cookie_missing: true }),
  misconfigured: refusal(500, "misconfigured"),
};
for (const [state, answer] of Object.entries(answers)) {
  test(`axe finds nothing while the form is ${state}`, async ({ page, trial }) => {
    await trial.open(page, "/order", { slow: 60_000 });
    await page.route(ORDER, answer);
    await button(page).click();
    await expectState(page, state);
    await expect(page.getByRole("status")).not.toBeEmpty();
    await expectAccessible(page);
  });
}

test("axe finds nothing while the form is ready, offline or incomplete", async ({
  page,
  context,
  trial,
}) => {
  await trial.openRenewed(page, "/order", { password: 1 });
  await expectAccessible(page);
  await page.route(ORDER, (route) => route.abort());
  await context.setOffline(true);
  await button(page).click();
  await expectState(page, "offline");
  await expectAccessible(page);
  await context.setOffline(false);
  await page.reload();
  await expectState(page, "incomplete");
  await expectAccessible(page);
});
