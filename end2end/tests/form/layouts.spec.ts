import {
  aim,
  button,
  expect,
  expectState,
  hydrated,
  note,
  pause,
  result,
  Site,
  savedKeys,
  stall,
  Trial,
  test,
  WASM,
} from "./harness";

for (const mode of ["out-of-order", "in-order", "partially-blocked", "async"]) {
  test(`on a first visit, forms in nested Suspense submit: ${mode}`, async ({ page, trial }) => {
    const load = await stall(page, WASM);
    await page.goto(trial.url(`/${mode}`), { waitUntil: "commit" });
    const [outer, inner] = ["first", "second"].map((name) => page.getByRole("form", { name }));
    await button(inner).click();
    await expect(result(inner)).toHaveText("Order 1: tea");
    await expectState(outer, "ready");
    load();
    await hydrated(page);
    await button(outer).click();
    await expect(result(outer)).toHaveText("Order 2: tea");
    await expect(result(inner)).toHaveText("Order 1: tea");
    expect(trial.runs()).toMatchObject([{ row: "second" }, { row: "first" }]);
  });
}

test("forms of one action on a page keep apart, also through a reload", async ({ page, trial }) => {
  await trial.open(page, "/many");
  const [first, second, third] = await page.locator("form").all();
  await trial.hold();
  await note(second).fill("coffee");
  await button(second).click();
  await trial.started(1);
  await button(third).click();
  await trial.started(2);
  await page.reload();
  await trial.release();
  await expect(result(second)).toHaveText("Order 1: coffee");
  await expect(result(third)).toHaveText("Order 2: tea");
  await expectState(first, "ready");
  await expect(note(first)).toHaveValue("tea");
  expect(trial.runs()).toHaveLength(2);
});

test("a form that the router mounts, unmounts and mounts again finds its result", async ({
  page,
  trial,
}) => {
  await trial.open(page, "/home");
  await page.getByRole("link").click();
  await note(page).fill("coffee");
  await trial.hold();
  await button(page).click();
  await trial.started();
  await page.getByRole("link", { name: "Home" }).click();
  await page.getByRole("link", { name: "To the form" }).click();
  await expect(button(page)).toBeDisabled();
  await expect(note(page)).toHaveValue("coffee");
  await page.reload();
  await trial.release();
  await expect(result(page)).toHaveText("Order 1: coffee");
  expect(trial.runs()).toHaveLength(1);
});

test("an answer for a form that is gone harms nothing", async ({ page, trial }) => {
  await trial.open(page);
  await trial.hold();
  await button(page).click();
  await page.getByRole("link", { name: "Home" }).click();
  await expect(page.locator("form")).toHaveCount(0);
  await trial.release();
  await expect.poll(() => savedKeys(page)).toEqual([]);
  await page.getByRole("link", { name: "To the form" }).click();
  await note(page).fill("coffee");
  await button(page).click();
  await expect(result(page)).toHaveText("Order 2: coffee");
});

for (const [how, query] of [
  ["rebuilt by its answer", {}],
  ["hidden while it is pending", { hide: 1 }],
] as const) {
  test(`a form that is ${how} stays spent`, async ({ page, trial }) => {
    await trial.open(page, "/rebuilt", query);
    const click = await aim(button(page));
    await click();
    await expect(result(page)).toHaveText("Order 1: tea");
    await pause(page);
    await click();
    await expectState(page, "replayed");
    expect(trial.runs()).toHaveLength(1);
    await note(page).fill("coffee");
    await button(page).click();
    await expect(result(page)).toHaveText("Order 2: coffee");
  });
}

test("a form in an island works before and after its WASM", async ({ page, trial }) => {
  const load = await stall(page, WASM);
  await page.goto(trial.url("/island"), { waitUntil: "commit" });
  await button(page).click();
  await expect(result(page)).toHaveText("Order 1: tea");
  load();
  await hydrated(page);
  await note(page).fill("coffee");
  await button(page).dblclick();
  await expect(result(page)).toHaveText("Order 2: coffee");
  expect(trial.runs()).toHaveLength(2);
});

test("an app under a path prefix works natively, hydrated and mounted by the router", async ({
  page,
}) => {
  await using site = await Site.launch({ PREFIX: "/shop" });
  const trial = new Trial(site);
  const load = await stall(page, WASM);
  await page.goto(trial.url("/order"), { waitUntil: "commit" });
  await button(page).click();
  await expect(result(page)).toHaveText("Order 1: tea");
  load();
  await hydrated(page);
  await note(page).fill("coffee");
  await button(page).click();
  await expect(result(page)).toHaveText("Order 2: coffee");

  await trial.open(page, "/home");
  await page.getByRole("link").click();
  await note(page).fill("cocoa");
  await button(page).click();
  await expect(result(page)).toHaveText("Order 3: cocoa");
});
