import { button, DO, expect, expectState, forEach, LIBRARIES, NOTE, test, WASM } from "./harness";

forEach(["a plain form", ...LIBRARIES], (kind) => {
  const draft = (action: string): string => {
    const own = kind.startsWith("htmx") ? 'hx-target="#out" hx-post' : "formaction";
    return `${NOTE}<p><button ${own}="${action}?op=draft">Draft</button></p><br><br>`;
  };

  test("a button's own query is resent after a reload", async ({ page, stage, posts }) => {
    await stage.open(stage.form({ fields: draft(stage.action()) }));
    await page.route(DO, (route) => route.abort());
    await page.getByRole("button", { name: "Draft" }).click();
    await expect.poll(() => posts.length).toBeGreaterThan(0);
    await page.route("**/*-page.html", async (route) => {
      await page.unroute(DO);
      await route.continue();
    });
    await page.reload();
    await expectState(page, "done");
    expect(stage.runs()).toMatchObject([{ query: "op=draft", body: "note=tea" }]);
  });

  test("a button with another query is another submission", async ({ page, stage }) => {
    await stage.open(stage.form({ fields: draft(stage.action()) }));
    await page.getByRole("button", { name: "Draft" }).click();
    await expect(stage.out).toHaveText("Order 1");
    await button(page).click();
    await expect(stage.out).toHaveText("Order 2");
    expect(stage.runs().map((run) => run.query)).toEqual(["op=draft", null]);
  });
});

forEach(["htmx 2", "htmx 4"], () => {
  test("a refusal of another route that a button posts to is shown", async ({ page, stage }) => {
    const other = `<button type="button" hx-post="${stage.action("b")}">Other</button>`;
    await stage.open(stage.form({ fields: NOTE + other }));
    await page.getByRole("button", { name: "Other" }).click();
    await expect(page.getByRole("alert")).toContainText("token");
    expect(stage.runs()).toEqual([]);
  });

  test("with the WASM blocked, A, B, A is three submissions", async ({ page, stage }) => {
    await page.route(WASM, (route) => route.abort());
    await stage.visit(`${stage.form()}<br><br>${stage.form({ row: "b" })}`);
    for (const [run, form] of [0, 1, 0].entries()) {
      await page.locator("form").nth(form).getByRole("button").click();
      await expect(stage.out).toHaveText(`Order ${run + 1}`);
    }
  });
});
