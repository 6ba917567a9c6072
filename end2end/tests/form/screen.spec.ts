// What the page says is true, and the person can always go on.
import {
  aim,
  button,
  expect,
  expectState,
  hydrated,
  note,
  result,
  sendAgain,
  stall,
  test,
  WASM,
} from "./harness";

test("while the outcome is open the fields can't be edited, and keep the focus", async ({
  page,
  context,
  trial,
}) => {
  await trial.openRenewed(page);
  await context.setOffline(true);
  await page.getByLabel("Quantity").press("Enter");
  await expectState(page, "offline");
  await expect(page.getByLabel("Quantity")).toBeFocused();
  await page.keyboard.type("7");
  await (await aim(page.getByLabel("Sugar")))();
  await page.getByLabel("Size").press("ArrowDown");
  await expect(page.getByLabel("Quantity")).toHaveValue("1");
  await expect(page.getByLabel("Sugar")).not.toBeChecked();
  await expect(page.getByLabel("Size")).toHaveValue("small");
  await context.setOffline(false);
  await expectState(page, "done");
  await expect(note(page)).toBeEditable();
});

test("a field that code changed meanwhile doesn't sit beside a plain success", async ({
  page,
  trial,
}) => {
  await trial.open(page);
  await trial.hold();
  await button(page).click();
  await note(page).evaluate((field: HTMLTextAreaElement) => (field.value = "coffee"));
  await trial.release();
  await expect(page.getByRole("status")).toContainText("changes made since have not been sent");
  expect(trial.runs()).toMatchObject([{ note: "tea" }]);
});

for (const [kind, query, quantity] of [
  ["did nothing", {}, "0"],
  ["was kept", { ending: "fail" }, "1"],
] as const) {
  test(`an error that ${kind}, corrected before the WASM loads, is sent after it`, async ({
    page,
    trial,
  }) => {
    const load = await stall(page, WASM);
    await page.goto(trial.url("/order", query), { waitUntil: "commit" });
    await page.getByLabel("Quantity").fill(quantity);
    await button(page).click();
    await expectState(page, "failed");
    await page.getByLabel("Quantity").fill("2");
    load();
    await hydrated(page);
    await button(page).click();
    await expect(page.locator("#action")).toHaveText("pending false, version 1");
    expect(trial.runs().at(-1)).toMatchObject({ quantity: 2 });
  });
}

test("after a refusal that did nothing, the same click sends again", async ({ page, trial }) => {
  await trial.open(page, "/order", { ending: "closed" });
  const click = await aim(button(page));
  await click();
  await expectState(page, "failed");
  await expect(page.locator(".onceform-status :is(button, input)")).toHaveCount(0);
  await click();
  await expect(result(page)).toHaveText("Order 2: tea");
});

test("the same order is new once another form has taken effect", async ({ page, trial }) => {
  await trial.open(page, "/many");
  const [order, cancel] = await page.locator("form").all();
  for (const [index, form] of [order, cancel, order].entries()) {
    await button(form).click();
    await expect(result(form)).toHaveText(`Order ${index + 1}: tea`);
  }
});

test("a second press says that the note is saved, although its version has changed", async ({
  page,
  trial,
}) => {
  await trial.open(page, "/note");
  await note(page).fill("mine");
  await button(page, "Save").click();
  await expect(page.locator("[name=version]")).toHaveValue("1");
  await page.getByRole("heading").click();
  await button(page, "Save").click();
  await expectState(page, "replayed");
  expect(trial.runs()).toHaveLength(1);
});

test("text that comes back after a reload brings its own version, and so clashes", async ({
  page,
  context,
  trial,
}) => {
  await trial.openRenewed(page, "/note");
  await page.route("**/api/note", () => {}, { times: 1 });
  await note(page).fill("mine");
  await Promise.all([page.waitForRequest("**/api/note"), button(page, "Save").click()]);
  const other = await context.newPage();
  await trial.open(other, "/note");
  await note(other).fill("theirs");
  await button(other, "Save").click();
  await expectState(other, "done");

  await page.goto(trial.url("/thanks"));
  await trial.open(page, "/note");
  await expectState(page, "incomplete");
  await expect(note(page)).toHaveValue("mine");
  await button(page, "Save").click();
  await expect(page.locator(".error")).toContainText("Someone else wrote: theirs");
  expect(trial.runs()).toMatchObject([{ note: "theirs" }]);
});

test("a save that a reload finds done leaves the newer version in the form", async ({
  page,
  trial,
}) => {
  await trial.openRenewed(page, "/note");
  await trial.hold();
  await note(page).fill("first");
  await button(page, "Save").click();
  await trial.started();
  await page.reload();
  await expect(button(page, "Save")).toBeDisabled();
  await trial.release();
  await expectState(page, "replayed");
  await note(page).fill("second");
  await button(page, "Save").click();
  await expect(result(page)).toHaveText("Saved second");
});

test("an outcome below the fold is scrolled into view", async ({ page, trial }) => {
  await trial.open(page, "/order", { ending: "fail" });
  await page.locator(".onceform-status").evaluate((line) => (line.style.marginTop = "2000px"));
  await (await aim(button(page)))();
  await expectState(page, "failed");
  await expect(button(page, "Try again")).toBeInViewport();
  await expect(page.getByRole("status")).toBeInViewport();
});

for (const [name, query] of [
  ["Send as new", {}],
  ["Try again", { ending: "fail" }],
] as const) {
  test(`"${name}" survives a handler that cancels each submit and repeats it later`, async ({
    page,
    trial,
  }) => {
    await trial.open(page, "/order", query);
    await page.locator("form").evaluate((form: HTMLFormElement) => {
      const proof = Object.assign(document.createElement("input"), {
        type: "hidden",
        name: "proof",
      });
      form.append(proof);
      let isProven = false;
      form.addEventListener("submit", (event) => {
        if (isProven) return;
        event.preventDefault();
        setTimeout(() => {
          proof.value += "1";
          isProven = true;
          form.requestSubmit();
          isProven = false;
        }, 150);
      });
    });
    await button(page).click();
    await expect(page.locator("#action")).toHaveText("pending false, version 1");
    if (name === "Send as new") await button(page).click();
    await sendAgain(page, name);
    await expect(page.locator("#action")).toHaveText("pending false, version 2");
    expect(trial.runs()).toHaveLength(2);
  });
}
