import { aim, button, expect, expectState, ORDER, result, test } from "./harness";

const CLICKS = 5;

test("with neither guard, each click runs the handler", async ({ page, trial }) => {
  await trial.open(page, "/bare");
  await trial.hold();
  const click = await aim(button(page));
  for (let count = 1; count <= CLICKS; count++) await click(count);
  await trial.started(CLICKS);
  await trial.release();
  expect(trial.runs()).toHaveLength(CLICKS);
});

test("the button alone sends one request", async ({ page, trial, posts }) => {
  await page.route(ORDER, async (route) => {
    const { "onceform-token": _, "onceform-script": __, ...headers } = route.request().headers();
    const response = await route.fetch({ url: `${trial.site.url}/api/unguarded`, headers });
    await route.fulfill({ response, headers: { ...response.headers(), "onceform-answer": "1" } });
  });
  await trial.open(page);
  await trial.hold();
  const click = await aim(button(page));
  for (let count = 1; count <= CLICKS; count++) await click(count);
  await trial.release();
  await expect(result(page)).toHaveText("Order 1: tea");
  await click();
  await expectState(page, "replayed");
  expect(posts).toHaveLength(1);
  expect(trial.runs()).toHaveLength(1);
});

test("the server alone runs once", async ({ page, trial, posts }) => {
  await trial.open(page);
  // The form never hears of these submits, so the browser sends each by itself.
  await page.evaluate(() => addEventListener("submit", (event) => event.stopPropagation(), true));
  await trial.hold();
  const click = await aim(button(page));
  for (let count = 1; count <= CLICKS; count++) {
    await click(count);
    await expect.poll(() => posts.length).toBe(count);
  }
  await trial.release();
  await expect(result(page)).toHaveText("Order 1: tea");
  expect(trial.runs()).toHaveLength(1);
});

test("every submit button is disabled in the same event as the click", async ({ page, trial }) => {
  await trial.open(page);
  const disabled = await button(page).evaluate((pressed: HTMLButtonElement) => {
    pressed.click();
    const buttons = [...document.querySelectorAll("button")];
    return buttons.filter((each) => each.disabled).map((each) => each.textContent);
  });
  expect(disabled).toEqual(["Place order", "Save", "Pay", "Outside"]);
});

test("a submit is one request, and drives the action", async ({ page, trial }) => {
  await trial.openRenewed(page);
  const requests: string[] = [];
  page.on("request", (request) => requests.push(new URL(request.url()).pathname));
  const fetchBefore = await page.evaluateHandle(() => window.fetch);

  await trial.hold();
  await button(page).click();
  await expect(page.locator("#action")).toHaveText("pending true, version 0");
  await trial.release();
  await expect(page.locator("#action")).toHaveText("pending false, version 1");
  await expect(result(page)).toHaveText("Order 1: tea");
  await expectState(page, "done");
  expect(requests).toEqual(["/api/order"]);
  expect(await page.evaluate((before) => before === window.fetch, fetchBefore)).toBe(true);
});

for (const [mistake, path, fix] of [
  ["an action that the layer doesn't list", "/unguarded", "/api/unguarded"],
  ["a page outside the layer", "/no-layer", "once.forms()"],
]) {
  test(`${mistake} is named, and can't be sent natively`, async ({ browser, trial }) => {
    await using context = await browser.newContext({ javaScriptEnabled: false });
    const page = await context.newPage();
    await page.goto(trial.url(path));
    await button(page).click();
    await expectState(page, "misconfigured");
    await expect.poll(() => trial.site.server.log).toContain(fix);
    expect(trial.runs()).toEqual([]);
  });
}

test("an action that the layer doesn't list is not sent by the WASM", async ({
  page,
  trial,
  posts,
}) => {
  await trial.open(page, "/unguarded");
  await expectState(page, "misconfigured");
  const refused = page.waitForEvent("console", (message) =>
    message.text().includes("/api/unguarded"),
  );
  await button(page).click();
  await refused;
  await expectState(page, "misconfigured");
  expect(posts).toEqual([]);
});

test("a route that was added after the layer never runs", async ({ page, trial }) => {
  await trial.open(page, "/contact", { late: 1 });
  const refused = page.waitForResponse("**/routes/late");
  await button(page).click();
  await refused;
  await expectState(page, "misconfigured");
  expect(trial.runs()).toEqual([]);
});

test("a form whose token route is missing says so", async ({ page, trial, posts }) => {
  await page.route("**/onceform/token?*", (route) => route.fulfill({ status: 404 }));
  await trial.open(page, "/home");
  await page.getByRole("link").click();
  await expectState(page, "misconfigured");
  await Promise.all([
    page.waitForEvent("console", (message) => message.text().includes("once.forms()")),
    button(page).click(),
  ]);
  await expectState(page, "misconfigured");
  expect(posts).toEqual([]);
});
