import type { Page } from "@playwright/test";
import {
  button,
  expect,
  expectState,
  hydrated,
  note,
  ORDER,
  result,
  Site,
  sendAgain,
  TOKEN,
  Trial,
  test,
  twoTabs,
} from "./harness";

const SHORT_LIFE = { TOKEN_TTL_MS: "2000" };

/** Lets a short token's life pass. Tokens count whole seconds. */
async function outlive(page: Page): Promise<void> {
  await page.waitForTimeout(3100);
}

test("a duplicated tab with other details is told so, and can send them as new", async ({
  page,
  trial,
}) => {
  const twin = await twoTabs(page, trial.url("/order"));
  await Promise.all([hydrated(page), hydrated(twin)]);
  await button(page).click();
  await expectState(page, "done");

  await note(twin).fill("coffee");
  await button(twin).click();
  await expect(twin.getByRole("status")).toContainText("already sent with other details");
  await expect(result(twin)).toHaveCount(0);
  await sendAgain(twin);
  await expect(result(twin)).toHaveText("Order 2: coffee");
  expect(trial.runs()).toHaveLength(2);
});

test("tabs that were opened apart each send their own", async ({ page, context, trial }) => {
  const tabs = [page, await context.newPage(), await context.newPage()];
  for (const tab of tabs) await trial.open(tab);
  for (const [index, tab] of tabs.entries()) {
    await note(tab).fill(`tea ${index}`);
    await button(tab).click();
    await expect(result(tab)).toHaveText(`Order ${index + 1}: tea ${index}`);
  }
});

test("an open form renews its token before it expires", async ({ page }) => {
  await using site = await Site.launch(SHORT_LIFE);
  const trial = new Trial(site);
  const renewals: (string | undefined)[] = [];
  page.on("request", (request) => {
    if (request.url().includes("/onceform/token"))
      renewals.push(request.headers()["onceform-token"]);
  });
  await trial.open(page);
  await expect.poll(() => renewals.length).toBeGreaterThan(2);
  expect(renewals).not.toContain(undefined);
  await button(page).click();
  await expectState(page, "done");
  expect(trial.runs()).toHaveLength(1);
});

test("a tab that wakes renews its token", async ({ page, trial }) => {
  await trial.openRenewed(page);
  const renewed = page.waitForRequest(TOKEN);
  // In sleep the date moves on, and timers don't.
  await page.evaluate(() => {
    const now = Date.now;
    let slept = 0;
    Date.now = () => now() + slept;
    setInterval(() => {
      slept += 3_600_000;
      document.dispatchEvent(new Event("visibilitychange", { bubbles: true }));
    }, 100);
  });
  expect((await renewed).headers()["onceform-token"]).toBeTruthy();
});

test("an expired token is renewed and resent unasked, and a used one never runs again", async ({
  page,
  posts,
}) => {
  await using site = await Site.launch(SHORT_LIFE);
  const trial = new Trial(site);
  let asleep = true;
  await page.context().route(TOKEN, (route) => (asleep ? route.abort() : route.fallback()));
  page.on("request", (request) => (asleep &&= request.method() !== "POST"));
  const twin = await twoTabs(page, trial.url("/order"));
  await Promise.all([hydrated(page), hydrated(twin)]);
  await outlive(page);
  await button(page).click();
  await expectState(page, "done");
  expect((await posts[0].response())?.status()).toBe(410);

  await outlive(page);
  await button(twin).click();
  await expectState(twin, "replayed");
  await expect(result(twin)).toHaveText("Order 1: tea");
  expect(trial.runs()).toHaveLength(1);
});

test("a restart of the server costs an open form nothing", async ({ page }) => {
  await using site = await Site.launch();
  const trial = new Trial(site);
  await trial.open(page);
  await note(page).fill("coffee");
  await site.server.stop();
  await button(page).click();
  await expectState(page, "retrying");
  await site.server.start();
  await expect(result(page)).toHaveText("Order 1: coffee");
  expect(trial.runs()).toHaveLength(1);
});

test("after Redis is emptied, an open form asks before it sends", async ({ page, trial }) => {
  await trial.openRenewed(page);
  await note(page).fill("coffee");
  trial.site.redis.call("FLUSHALL");
  await button(page).click();
  await expectState(page, "lost");
  await button(page).click();
  await expectState(page, "lost");
  expect(trial.runs()).toEqual([]);
  await sendAgain(page, "Send again");
  await expect(result(page)).toHaveText("Order 1: coffee");
  expect(trial.runs()).toHaveLength(1);
});

test("after Redis is emptied, a resumable route asks for nothing", async ({ page, trial }) => {
  await trial.openRenewed(page, "/order", { resumable: 1 });
  trial.site.redis.call("FLUSHALL");
  await button(page).click();
  await expect(result(page)).toHaveText("Order 1: tea");
  expect(trial.runs()).toHaveLength(1);
});

test("two visitors who get one page from a cache both succeed", async ({ browser, trial }) => {
  const url = trial.url("/order");
  const body = await (await fetch(url)).text();
  for (const visitor of [1, 2]) {
    await using context = await browser.newContext();
    const page = await context.newPage();
    await page.route(url, (route) => route.fulfill({ body, contentType: "text/html" }));
    await trial.open(page);
    await button(page).click();
    await expect(result(page)).toHaveText(`Order ${visitor}: tea`);
  }
});

test("blocked cookies are named as the cause", async ({ page, trial }) => {
  // Sends each request from outside the browser, so that no cookie is sent or set.
  for (const url of [TOKEN, ORDER, "**/order?*"]) {
    await page.route(url, async (route) => {
      const request = route.request();
      const { cookie: _, ...headers } = request.headers();
      const response = await fetch(request.url(), {
        method: request.method(),
        headers,
        body: request.postData(),
      });
      const kept = [...response.headers].filter(([name]) => name !== "set-cookie");
      await route.fulfill({
        status: response.status,
        headers: Object.fromEntries(kept),
        body: await response.text(),
      });
    });
  }
  await trial.open(page);
  await button(page).click();
  await expect(page.getByRole("status")).toContainText("cookies are blocked");
  expect(trial.runs()).toEqual([]);

  await page.unrouteAll();
  await button(page).click();
  await expect(result(page)).toHaveText("Order 1: tea");
});
