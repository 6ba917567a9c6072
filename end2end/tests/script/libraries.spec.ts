import {
  aim,
  button,
  DO,
  dropNextResponse,
  expect,
  expectState,
  forEach,
  LIBRARIES,
  NOTE,
  note,
  refuseNext,
  sendAgain,
  stream,
  test,
} from "./harness";

forEach(["a plain form", ...LIBRARIES], (kind) => {
  test("clicks while it is sending and after it make one order, and an edit a second", async ({
    page,
    stage,
    trial,
    posts,
  }) => {
    await stage.open();
    await trial.hold();
    const click = await aim(button(page));
    await click();
    await click(2);
    await expect(button(page)).toBeDisabled();
    await page.locator("form").evaluate((form: HTMLFormElement) => form.requestSubmit());
    await trial.release();
    await expect(stage.out).toHaveText("Order 1");
    await expect(page.locator("form")).toHaveAttribute("data-state", "done");
    await expect(async () => {
      await click();
      await expect(page.locator("form")).toHaveAttribute("data-state", "replayed", {
        timeout: 200,
      });
    }).toPass();
    expect(posts).toHaveLength(1);

    await note(page).fill("coffee");
    await button(page).click();
    await expect(stage.out).toHaveText("Order 2");
    await button(page).click();
    await sendAgain(page);
    await expect(stage.out).toHaveText("Order 3");
    expect(stage.runs().map((run) => run.body)).toEqual(["note=tea", "note=coffee", "note=coffee"]);
  });

  test("a lost response is retried, and the first answer is shown", async ({
    page,
    stage,
    posts,
  }) => {
    await stage.open();
    await dropNextResponse(page, DO);
    await button(page).click();
    await expect(stage.out).toHaveText("Order 1");
    await expectState(page, "replayed");
    expect([posts.length, stage.runs().length]).toEqual([2, 1]);
  });

  test("a reload carries on with a request that never arrived", async ({ page, stage }) => {
    const asks = 'hx-confirm="Sure?" data-turbo-confirm="Sure?"';
    let questions = 0;
    page.on("dialog", (dialog) => dialog.accept().then(() => (questions += 1)));
    await stage.open(stage.form({ attributes: asks }));
    await note(page).fill("coffee");
    await page.route(DO, () => {}, { times: 1 });
    const sent = page.waitForRequest(DO);
    await button(page).click();
    await sent;
    await page.reload();
    await expect(stage.out).toHaveText("Order 1");
    await expect(note(page)).toHaveValue("coffee");
    const [{ body, headers }, ...others] = stage.runs();
    expect([body, others]).toEqual(["note=coffee", []]);
    expect(headers["hx-request"]).toBe(kind.startsWith("htmx") ? "true" : undefined);
    expect(headers.accept.includes("turbo-stream")).toBe(kind === "Turbo");
    expect(questions).toBe(kind === "a plain form" ? 0 : 1);
  });

  test('"Check again" shows the answer that was lost', async ({ page, stage }) => {
    await stage.open(stage.form({ attributes: 'data-onceform-retries="0"' }));
    await dropNextResponse(page, DO);
    await button(page).click();
    await button(page, "Check again").click();
    await expect(stage.out).toHaveText("Order 1");
    expect(stage.runs()).toHaveLength(1);
  });

  test("a refusal is on the status line, and nothing is swapped", async ({ page, stage }) => {
    await stage.open();
    await refuseNext(page, 413, "too-large");
    await button(page).click();
    await expect(page.getByRole("status")).toHaveText(/too large/);
    // The server itself refuses a token whose cookie is gone, and the form gets another.
    await page.context().clearCookies();
    await expect(page.locator("body")).not.toContainText("Refused");
    await button(page).click();
    await expect(stage.out).toHaveText("Order 1");
  });

  test("the same order from a new page is asked about, with its result at hand", async ({
    page,
    stage,
  }) => {
    await stage.open();
    await button(page).click();
    await expect(stage.out).toHaveText("Order 1");
    await page.mouse.move(600, 500);
    await stage.open();
    await button(page).click();
    await expectState(page, "replayed");
    await expect(page.locator("#out")).toBeEmpty();
    await button(page, "Show the result").click();
    await expect(stage.out).toHaveText("Order 1");
    await sendAgain(page);
    await expect(stage.out).toHaveText("Order 2");
  });

  test("a file is uploaded once, through a lost response", async ({ page, stage }) => {
    const attributes = 'enctype="multipart/form-data" hx-encoding="multipart/form-data"';
    await stage.open(stage.form({ attributes, fields: '<input type="file" name="photo">' }));
    const file = { name: "cat.txt", mimeType: "text/plain", buffer: Buffer.from("miaow") };
    await page.locator("[type=file]").setInputFiles(file);
    await page.route(DO, (route) => route.abort(), { times: 1 });
    await button(page).click();
    await expect(stage.out).toHaveText("Order 1");
    expect(stage.runs().map((run) => run.body)).toEqual([
      expect.stringMatching(/filename="cat.txt".*miaow/s),
    ]);
  });
});

forEach(LIBRARIES, (kind) => {
  test("a double click can't send the fresh form that a swap puts under the pointer", async ({
    page,
    stage,
    posts,
  }) => {
    const attributes = 'id="row" hx-target="this" hx-swap="outerHTML"';
    const fresh = stage.form({ row: "b", attributes: `${attributes} class="fresh"` });
    stage.answer(kind === "Turbo" ? stream("replace", "row", fresh) : { body: fresh });
    await stage.open(stage.form({ attributes }));
    const click = await aim(button(page));
    await click();
    await expect(page.locator(".fresh [name=onceform_token]")).toHaveValue(/./);
    await click(2);
    await expectState(page, "blocked");
    expect(posts).toHaveLength(1);
    await note(page).fill("coffee");
    await button(page).click();
    await expect.poll(() => stage.runs().map((run) => run.row)).toEqual(["a", "b"]);
  });

  test("a form that is swapped for its like stays spent until it is edited", async ({
    page,
    stage,
    posts,
  }) => {
    const attributes = 'id="row" hx-target="this" hx-swap="outerHTML"';
    const fresh = stage.form({ attributes: `${attributes} class="run{run}"` });
    stage.answer(kind === "Turbo" ? stream("replace", "row", fresh) : { body: fresh });
    await stage.open(stage.form({ attributes }));
    const click = await aim(button(page));
    await click();
    await expectState(page.locator(".run1"), "done");
    await expect(async () => {
      await click();
      await expect(page.locator("form")).toHaveAttribute("data-state", "replayed", {
        timeout: 200,
      });
    }).toPass();
    expect(posts).toHaveLength(1);
    await note(page).fill("coffee");
    await button(page).click();
    await expectState(page.locator(".run2"), "done");
  });
});

forEach(["htmx 2", "htmx 4"], (kind) => {
  test("the request has what htmx adds, and the answer's headers act", async ({ page, stage }) => {
    const attributes = `hx-vals='{"size":"large"}' hx-headers='{"x-csrf":"abc"}' hx-include="#far"`;
    await stage.open(`${stage.form({ attributes })}<input id="far" name="far" value="1">
      <p id="other"></p><p id="count"></p>`);
    stage.answer({
      headers: { "hx-trigger": "ordered", "hx-retarget": "#other", "hx-push-url": "/pushed" },
      body: 'Order {run}<p id="count" hx-swap-oob="true">One</p>',
    });
    await page.evaluate(() => addEventListener("ordered", () => (document.title = "Heard")));
    await dropNextResponse(page, DO);
    await button(page).click();
    await expect(page.locator("#other, #count")).toHaveText(["Order 1", "One"]);
    await expect(page).toHaveTitle("Heard");
    await expect(page).toHaveURL(/\/pushed$/);
    const [{ body, headers }] = stage.runs();
    expect(body.split("&").sort()).toEqual(["far=1", "note=tea", "size=large"]);
    expect(headers).toMatchObject({ "hx-request": "true", "x-csrf": "abc" });
  });

  test("a redirect is swapped in, and HX-Redirect leaves the page", async ({ page, stage }) => {
    const thanks = stage.publish("thanks", "<h2>Thanks</h2>");
    stage.answer({ status: 303, headers: { location: thanks } });
    await stage.open();
    await button(page).click();
    await expect(page.locator("#out h2")).toHaveText("Thanks");
    stage.answer({ headers: { "hx-redirect": thanks } });
    await note(page).fill("coffee");
    await button(page).click();
    await expect(page).toHaveURL(/thanks/);
    expect(stage.runs()).toHaveLength(2);
  });

  test("hx-put, hx-delete, a boosted form and another trigger are guarded", async ({
    page,
    stage,
  }) => {
    const form = (name: string, attributes: string): string =>
      `<form data-onceform ${attributes} hx-target="#out">${NOTE}<button>${name}</button></form>`;
    const action = (row: string): string => `"${stage.action(row)}"`;
    await stage.open(
      form("Put", `hx-put=${action("put")}`) +
        form("Delete", `hx-delete=${action("delete")}`) +
        form(
          "Boost",
          `hx-boost="true" hx-push-url="false" method="post" action=${action("boost")}`,
        ) +
        form("Change", `hx-trigger="change" hx-post=${action("change")}`),
    );
    for (const [index, name] of ["Put", "Delete", "Boost"].entries()) {
      await button(page, name).dblclick();
      await expect(stage.out).toHaveText(`Order ${index + 1}`);
    }
    await note(page).last().fill("coffee");
    await note(page).last().blur();
    await expect(stage.out).toHaveText("Order 4");
    expect(
      stage.runs().map(({ method, query, body }) => [method, query?.split("&")[0] ?? body]),
    ).toEqual([
      ["PUT", "note=tea"],
      ["DELETE", "note=tea"],
      ["POST", "note=tea"],
      ["POST", "note=coffee"],
    ]);
  });

  test("an error of the app's is swapped or not by htmx's own rule, and is on the status line", async ({
    page,
    stage,
  }) => {
    stage.answer({ status: 422, body: "Sold out", didNothing: true });
    await stage.open();
    await button(page).click();
    await expectState(page, "failed");
    await expect(page.locator("form")).not.toHaveClass(/htmx-request/);
    await expect(stage.out).toHaveText(kind === "htmx 4" ? "Sold out" : "");
    stage.answerInPlace();
    await button(page).click();
    await expect(stage.out).toHaveText("Order 2");
  });
});

forEach(["Turbo"], () => {
  test("a redirect is a visit, and the form that Back restores sends anew", async ({
    page,
    stage,
  }) => {
    const thanks = stage.publish("thanks", "<h2>Thanks</h2>");
    stage.answer({ status: 303, headers: { location: thanks } });
    await stage.open();
    await page.evaluate(() => Object.assign(window, { survived: true }));
    await button(page).dblclick();
    await expect(page.locator("h2")).toHaveText("Thanks");
    await expect(page).toHaveURL(/thanks/);
    await page.goBack();
    await note(page).fill("coffee");
    await button(page).click();
    await expect(page.locator("h2")).toHaveText("Thanks");
    expect(await page.evaluate(() => "survived" in window)).toBe(true);
    expect(stage.runs().map((run) => run.body)).toEqual(["note=tea", "note=coffee"]);
  });

  test("a form in a frame changes only that frame", async ({ page, stage }) => {
    const frame = (html: string): string => `<turbo-frame id="box">${html}</turbo-frame>`;
    const thanks = stage.publish("thanks", `<h1>Other</h1>${frame("Thanks")}`);
    stage.answer({ status: 303, headers: { location: thanks } });
    await stage.open(frame(stage.form()));
    await button(page).dblclick();
    await expect(page.locator("h1, #box")).toHaveText(["Shop", "Thanks"]);
    expect(stage.runs().map((run) => run.headers["turbo-frame"])).toEqual(["box"]);
  });

  test("a 422 page is rendered, and its form can be sent", async ({ page, stage }) => {
    const body = stage.document(`<h2>Sold out</h2>${stage.form()}<div id="out"></div>`);
    stage.answer({ status: 422, body, didNothing: true });
    await stage.open();
    await button(page).click();
    await expect(page.locator("h2")).toHaveText("Sold out");
    stage.answerInPlace();
    await note(page).fill("coffee");
    await button(page).click();
    await expect(stage.out).toHaveText("Order 2");
  });

  test("a form goes on after a morph has taken out what the script added", async ({
    page,
    stage,
  }) => {
    await stage.open(stage.form({ attributes: 'id="row"' }));
    const morph = stream("replace", "row", stage.form({ attributes: 'id="row" class="run{run}"' }));
    stage.answer({ ...morph, body: morph.body?.replace(" target", ' method="morph" target') });
    await button(page).click();
    await expectState(page.locator(".run1"), "done");
    await note(page).fill("coffee");
    await button(page).click();
    await expectState(page.locator(".run2"), "done");
  });
});
