import {
  aim,
  button,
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
  TOKEN,
  Trial,
  test,
  WASM,
} from "./harness";

test.describe("without JavaScript", () => {
  test.use({ javaScriptEnabled: false });

  test("a double click, a refresh, and Back with another submit run once", async ({
    page,
    trial,
    posts,
  }) => {
    await page.goto(trial.url("/order"));
    await note(page).fill("茶 & <b>");
    await trial.hold();
    const click = await aim(button(page));
    await click();
    await trial.started();
    await click(2);
    await expect.poll(() => posts.length).toBe(2);
    await trial.release();
    const expectSuccess = () => expect(result(page)).toHaveText("Order 1: 茶 & <b>");
    await expectSuccess();

    await page.reload();
    await expectSuccess();
    await page.goBack();
    await expect(result(page)).toHaveCount(0);
    await note(page).fill("茶 & <b>");
    await button(page).click();
    await expectSuccess();
    await button(page).click();
    await expectState(page, "replayed");
    await expectSuccess();
    expect(trial.runs()).toHaveLength(1);
  });

  test("the clicked button's value arrives", async ({ page, trial }) => {
    await page.goto(trial.url("/order"));
    await button(page, "Pay").click();
    await expectState(page, "done");
    expect(trial.runs()).toMatchObject([{ action: "pay" }]);
  });

  test("an error is shown with the fields kept, and the correction succeeds", async ({
    page,
    trial,
  }) => {
    await page.goto(trial.url("/order"));
    await note(page).fill("coffee");
    await page.getByLabel("Sugar").check();
    await page.getByLabel("Quantity").fill("0");
    await button(page).click();
    await expect(page.locator(".error")).toContainText("Order at least one.");
    await expect(page.getByRole("status")).toBeFocused();
    await page.getByLabel("Quantity").fill("2");
    await button(page).click();
    await expect(result(page)).toHaveText("Order 1: coffee");
    expect(trial.runs()).toMatchObject([{ quantity: 2, extras: ["milk", "sugar"] }]);
  });

  test("a failed form stays spent until Try again", async ({ page, trial }) => {
    await page.goto(trial.url("/order", { ending: "fail" }));
    for (let count = 0; count < 2; count++) {
      await button(page, "Pay").click();
      await expectState(page, "failed");
    }
    expect(trial.runs()).toHaveLength(1);
    await sendAgain(page, "Try again");
    await trial.started(2);
    expect(trial.runs()).toMatchObject([{ action: "pay" }, { action: "pay" }]);
  });

  test("an expired form takes one confirming click, and keeps its text", async ({ page }) => {
    await using site = await Site.launch({ TOKEN_TTL_MS: "2000" });
    const trial = new Trial(site);
    await page.goto(trial.url("/order"));
    await note(page).fill("coffee");
    await page.waitForTimeout(3100);
    await button(page).click();
    await button(page, "Send again").click();
    await expect(result(page)).toHaveText("Order 1: coffee");
    expect(trial.runs()).toHaveLength(1);
  });

  test("a double-clicked sign-in signs in and redirects", async ({ page, context, trial }) => {
    await page.goto(trial.url("/order", { ending: "sign-in" }));
    await trial.hold();
    const click = await aim(button(page));
    await click();
    await trial.started();
    await Promise.all([page.waitForRequest(ORDER), click(2)]);
    await trial.release();
    await expect(page).toHaveURL(`${trial.site.url}/thanks`);
    expect(await context.cookies()).toContainEqual(
      expect.objectContaining({ name: "session", value: "1" }),
    );
    expect(trial.runs()).toHaveLength(1);
  });

  test("a page from any template engine is guarded by its hidden fields", async ({
    page,
    trial,
  }) => {
    await page.goto(trial.url("/template"));
    for (let count = 0; count < 2; count++) {
      await button(page).click();
      await expect(page.locator("body")).toHaveText("Order 1: tea");
      await page.goBack();
    }
    expect(trial.runs()).toHaveLength(1);
  });
});

for (const tokenRoute of ["working", "slow", "failing"]) {
  test(`a submit before the WASM and one after run once, with the token route ${tokenRoute}`, async ({
    page,
    trial,
  }) => {
    const load = await stall(page, WASM);
    if (tokenRoute === "slow") await stall(page, TOKEN);
    if (tokenRoute === "failing") await page.route(TOKEN, (route) => route.abort());
    // The native submit runs, and its answer never replaces the page.
    await page.route(
      ORDER,
      (route) => route.fetch({ maxRedirects: 0 }).then(() => route.fulfill({ status: 204 })),
      {
        times: 1,
      },
    );
    await page.goto(trial.url("/order"), { waitUntil: "commit" });
    await note(page).fill("two\nlines");
    await Promise.all([page.waitForResponse(ORDER), button(page).click({ noWaitAfter: true })]);
    load();
    await hydrated(page);
    await button(page).click();
    await expectState(page, "replayed");
    await expect(result(page)).toHaveText("Order 1: two lines");
    expect(page.url()).toBe(trial.url("/order"));
    expect(trial.runs()).toHaveLength(1);
  });
}

test("the result of a native submit hydrates, and its form stays spent", async ({
  page,
  trial,
}) => {
  const load = await stall(page, WASM);
  await page.goto(trial.url("/order"), { waitUntil: "commit" });
  await note(page).fill("coffee");
  await button(page).click();
  await expect(result(page)).toHaveText("Order 1: coffee");
  load();
  await hydrated(page);
  await expect(page).toHaveURL(trial.url("/order"));
  await button(page).click();
  await expectState(page, "replayed");
  expect(trial.runs()).toHaveLength(1);
  await note(page).fill("cocoa");
  await button(page).click();
  await expect(result(page)).toHaveText("Order 2: cocoa");
});

test("a click on a reloaded page, before its WASM, finds the open submission", async ({
  page,
  trial,
}) => {
  await trial.open(page);
  await trial.hold();
  await button(page).click();
  await trial.started();
  const load = await stall(page, WASM);
  await page.reload({ waitUntil: "commit" });
  await Promise.all([page.waitForRequest(ORDER), button(page).click({ noWaitAfter: true })]);
  await trial.release();
  await expect(result(page)).toHaveText("Order 1: tea");
  load();
  await hydrated(page);
  await expect.poll(() => savedKeys(page)).toEqual([]);
  expect(trial.runs()).toHaveLength(1);
});
