// The form shares its page with other scripts, extensions and older browsers.
import {
  aim,
  button,
  expect,
  expectState,
  hydrated,
  note,
  ORDER,
  result,
  stall,
  test,
  WASM,
} from "./harness";

for (const path of ["/order", "/contact", "/island"]) {
  test(`an extension's elements after every input don't keep ${path} from showing its result`, async ({
    page,
    trial,
  }) => {
    const load = await stall(page, WASM);
    await page.goto(trial.url(path), { waitUntil: "commit" });
    await expectState(page, "ready");
    await page.evaluate(() => {
      for (const input of document.querySelectorAll("[name^=onceform_], label > input:last-child"))
        if (!input.nextSibling || input.matches("[type=hidden]"))
          input.after(document.createElement("div"));
      for (const kits of document.querySelectorAll("form > [data-state]"))
        kits.before(document.createElement("div"));
    });
    load();
    await hydrated(page);
    await button(page).click();
    await expectState(page, "done");
    await expect(result(page)).toHaveText("Order 1: tea");
  });
}

test("the status follows although a translator replaces its text nodes", async ({
  page,
  trial,
}) => {
  await trial.open(page);
  await trial.hold();
  await button(page).click();
  await expect(page.getByRole("status")).toHaveText("Sending…");
  await page.getByRole("status").evaluate((line) => {
    line.firstChild?.replaceWith(
      Object.assign(document.createElement("font"), { textContent: "Envoi…" }),
    );
  });
  await trial.release();
  await expect(page.getByRole("status")).toHaveText("Done.");
});

test("a service worker that caches every GET doesn't hand out a spent token", async ({
  page,
  trial,
}) => {
  await trial.open(page);
  await page.evaluate(async () => {
    const controlled = new Promise(
      (resolve) => (navigator.serviceWorker.oncontrollerchange = resolve),
    );
    await navigator.serviceWorker.register("/worker.js");
    await controlled;
  });
  for (const number of [1, 2, 3]) {
    await note(page).fill(`tea ${number}`);
    await button(page).click();
    await expect(result(page)).toHaveText(`Order ${number}: tea ${number}`);
  }
});

test("a captcha that sets a new value and calls submit() runs a double click once", async ({
  page,
  trial,
}) => {
  await trial.openRenewed(page);
  await page.locator("form").evaluate((form: HTMLFormElement) => {
    const answer = Object.assign(document.createElement("input"), {
      type: "hidden",
      name: "g-recaptcha-response",
    });
    form.append(answer);
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      answer.value += "1";
      form.submit();
    });
  });
  await trial.hold();
  const click = await aim(button(page));
  await click();
  await trial.started();
  await Promise.all([page.waitForRequest(ORDER), click(2)]);
  await trial.release();
  await expect(result(page)).toHaveText("Order 1: tea");
  expect(trial.runs()).toHaveLength(1);
});

test("a button that the app also disables stays disabled", async ({ page, trial }) => {
  await trial.open(page, "/order", { "sells-out": 1 });
  await trial.hold();
  await button(page).click();
  await expect(page.locator("#action")).toHaveText("pending true, version 0");
  await trial.release();
  await expect(button(page)).toBeEnabled();
  await expect(button(page, "Pay")).toBeDisabled();
});

for (const submits of [true, false]) {
  test(`a field bound to a signal keeps what was ${submits ? "submitted" : "typed"} before the WASM`, async ({
    page,
    trial,
  }) => {
    const load = await stall(page, WASM);
    await page.goto(trial.url("/order", { bound: 1 }), { waitUntil: "commit" });
    await page.getByLabel("Row").fill("seven");
    if (submits) {
      await button(page).click();
      await expectState(page, "done");
    }
    load();
    await hydrated(page);
    await expect(page.locator("output")).toHaveText("seven");
    await expect(page.getByLabel("Row")).toHaveValue("seven");
    await button(page).click();
    await expectState(page, submits ? "replayed" : "done");
    expect(trial.runs()).toMatchObject([{ row: "seven" }]);
  });
}

test("the islands router leaves a guarded form's submit to the form", async ({
  page,
  trial,
  posts,
}) => {
  await trial.open(page, "/island", { note: "router" });
  await button(page).dblclick();
  await expect(result(page)).toHaveText("Order 1: tea");
  expect(posts.map((post) => post.headers()["onceform-script"])).toEqual(["1"]);
});

test("a button's formenctype sends the file", async ({ page, trial }) => {
  await trial.open(page, "/upload", { "by-button": 1 });
  await page
    .getByLabel("File")
    .setInputFiles({ name: "a.txt", mimeType: "text/plain", buffer: Buffer.from("tea") });
  await button(page).click();
  await expect(result(page)).toHaveText("a.txt: 3 bytes");
});

test("the pressed button arrives where FormData leaves it out", async ({ page, trial }) => {
  await page.addInitScript(() => {
    window.FormData = new Proxy(FormData, { construct: (Native, [form]) => new Native(form) });
  });
  await trial.open(page);
  await button(page, "Pay").click();
  await expectState(page, "done");
  expect(trial.runs()).toMatchObject([{ action: "pay" }]);
});

test("fields named after the form's own methods break nothing", async ({ page, trial }) => {
  await trial.open(page, "/order", { shadows: 1 });
  // Playwright's own searches and snapshots trip over these fields.
  const click = await aim(page.locator("[type=submit]").first());
  await click();
  await page.waitForSelector(".result");
  await click();
  for (const act of ["sure", "again"]) await (await aim(page.locator(`[name=onceform_${act}]`)))();
  await expect.poll(() => result(page).textContent()).toBe("Order 2: tea");
});
