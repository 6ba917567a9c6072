import {
  aim,
  button,
  DO,
  dropNextResponse,
  expect,
  expectState,
  forEach,
  LIBRARIES,
  note,
  refuseNext,
  stall,
  stream,
  test,
  WASM,
} from "./harness";

test("with the WASM blocked, a plain form with no token is sent once", async ({ page, stage }) => {
  await page.route(WASM, (route) => route.abort());
  stage.answer({ body: "<h2>Order {run}</h2>" });
  await stage.visit();
  await button(page).dblclick();
  await expect(page.locator("h2")).toHaveText("Order 1");
  expect(stage.runs().map((run) => run.body)).toEqual(["note=tea"]);
});

forEach(["a plain form", ...LIBRARIES], () => {
  test("a submit waits a moment for WASM that is late", async ({ page, stage, posts }) => {
    const release = await stall(page, WASM);
    await stage.visit();
    await button(page).dblclick();
    await expect(button(page)).toBeDisabled();
    release();
    await expect(page.getByText("Order 1")).toBeVisible();
    expect(posts).toHaveLength(1);
  });
});

forEach(LIBRARIES, (kind) => {
  test("with the WASM blocked, a refusal and a lost response are told, and it runs once", async ({
    page,
    stage,
  }) => {
    await page.route(WASM, (route) => route.abort());
    await stage.visit();
    await refuseNext(page, 413, "too-large");
    await button(page).click();
    await expect(page.getByRole("status")).toHaveText("Refused: too-large.");
    await dropNextResponse(page, DO);
    await button(page).click();
    await expectState(page, "unconfirmed");
    await button(page).dblclick();
    await expect(stage.out).toHaveText("Order 1");
    await note(page).fill("coffee");
    await button(page).click();
    await expect(stage.out).toHaveText("Order 2");

    // The server's own page asks about a repeat.
    await stage.visit();
    await note(page).fill("coffee");
    await button(page).click();
    await expect(page.locator("[name=onceform_sure]")).toBeVisible();
    expect(stage.runs().map((run) => run.body)).toEqual(["note=tea", "note=coffee"]);
  });

  test("with WASM that doesn't come, a fresh form under the pointer is not sent", async ({
    page,
    stage,
  }) => {
    const release = await stall(page, WASM);
    const attributes = 'id="row" hx-target="this" hx-swap="outerHTML"';
    const fresh = stage.form({ row: "b", attributes: `${attributes} class="fresh"` });
    stage.answer(kind === "Turbo" ? stream("replace", "row", fresh) : { body: fresh });
    await stage.visit(stage.form({ attributes }));
    const click = await aim(button(page));
    await click();
    await expect(page.locator(".fresh")).toBeVisible();
    release();
    await expect(page.locator(".fresh [name=onceform_token]")).toHaveValue(/./);
    await click(2);
    await expectState(page, "blocked");
    await note(page).click();
    await button(page).click();
    await expect.poll(() => stage.runs().map((run) => run.row)).toEqual(["a", "b"]);
  });
});
