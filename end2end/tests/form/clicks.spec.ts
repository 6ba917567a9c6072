import {
  aim,
  button,
  expect,
  expectState,
  note,
  pause,
  result,
  sendAgain,
  stall,
  test,
  tickBox,
} from "./harness";

const SUCCESS = /done|replayed/;

test("a double click on a slow handler runs once", async ({ page, trial, posts }) => {
  await trial.open(page);
  await trial.hold();
  await button(page).dblclick();
  await expect(button(page)).toBeDisabled();
  await trial.release();
  await expectState(page, "done");
  await expect(result(page)).toHaveText("Order 1: tea");
  expect(posts).toHaveLength(1);
  expect(trial.runs()).toHaveLength(1);
});

for (const gap of [50, 150, 400]) {
  test(`clicks ${gap} ms apart on an instant handler run once`, async ({ page, trial, posts }) => {
    await trial.open(page);
    const click = await aim(button(page));
    await click();
    await page.waitForTimeout(gap);
    await click(2);
    await expectState(page, SUCCESS);
    await expect(result(page)).toHaveText("Order 1: tea");
    expect(posts).toHaveLength(1);
    expect(trial.runs()).toHaveLength(1);
  });
}

test("no way of submitting gets past a pending form", async ({ page, trial, posts }) => {
  await trial.open(page);
  await trial.hold();
  await button(page).click();
  await page.getByLabel("Quantity").press("Enter");
  await page.locator("form").evaluate((form: HTMLFormElement) => form.requestSubmit());
  for (const name of ["Pay", "Outside"]) await (await aim(button(page, name)))();
  await trial.release();
  await expectState(page, "done");
  expect(posts).toHaveLength(1);
  expect(trial.runs()).toMatchObject([{ action: "" }]);
});

test("the clicked button's value arrives", async ({ page, trial }) => {
  await trial.open(page);
  await button(page, "Save").click();
  await expect(result(page)).toHaveText("Order 1: tea");
  await button(page, "Pay").click();
  await expect(result(page)).toHaveText("Order 2: tea");
  expect(trial.runs()).toMatchObject([{ action: "save" }, { action: "pay" }]);
});

test("a required field left empty doesn't leave the form stuck", async ({ page, trial }) => {
  await trial.open(page);
  await note(page).fill("");
  await button(page).click();
  await expectState(page, "ready");
  await note(page).fill("coffee");
  await button(page).click();
  await expect(result(page)).toHaveText("Order 1: coffee");
  expect(trial.runs()).toHaveLength(1);
});

test("a rejected entry keeps its input, and succeeds once corrected", async ({ page, trial }) => {
  await trial.open(page);
  await note(page).fill("coffee");
  await page.getByLabel("Quantity").fill("0");
  await button(page).click();
  await expect(page.locator(".error")).toContainText("Order at least one.");
  await page.getByLabel("Quantity").fill("2");
  await button(page).click();
  await expect(result(page)).toHaveText("Order 1: coffee");
  expect(trial.runs()).toMatchObject([{ quantity: 2 }]);
});

test("a submit that the app cancels sends nothing and spends nothing", async ({
  page,
  trial,
  posts,
}) => {
  await trial.open(page, "/order", { confirm: 1 });
  page.once("dialog", (dialog) => dialog.dismiss());
  await button(page).click();
  await expectState(page, "ready");
  expect(posts).toEqual([]);
  page.once("dialog", (dialog) => dialog.accept());
  await button(page).click();
  await expectState(page, "done");
  expect(posts).toHaveLength(1);
  expect(trial.runs()).toHaveLength(1);
});

test("two different entries are two runs", async ({ page, trial }) => {
  await trial.open(page);
  for (const [index, text] of ["one", "two"].entries()) {
    await note(page).fill(text);
    await button(page).click();
    await expect(result(page)).toHaveText(`Order ${index + 1}: ${text}`);
  }
  expect(trial.runs()).toHaveLength(2);
});

test("clicks while a redirect's page is loading send nothing", async ({ page, trial, posts }) => {
  await trial.open(page, "/contact", { ending: "redirect" });
  const arrive = await stall(page, "**/thanks");
  const leaving = page.waitForRequest("**/thanks");
  const click = await aim(button(page));
  await click();
  await leaving;
  for (let count = 0; count < 2; count++) {
    await pause(page);
    await click();
  }
  arrive();
  await expect(page.getByRole("heading", { name: "Thank you" })).toBeVisible();
  expect(posts).toHaveLength(1);
  expect(trial.runs()).toHaveLength(1);
});

test("a double-clicked sign-in signs in and redirects", async ({ page, context, trial }) => {
  await trial.open(page, "/order", { ending: "sign-in" });
  await trial.hold();
  await button(page).dblclick();
  await trial.release();
  await expect(page).toHaveURL(`${trial.site.url}/thanks`);
  expect(await context.cookies()).toContainEqual(
    expect.objectContaining({ name: "session", value: "1" }),
  );
  expect(trial.runs()).toHaveLength(1);
});

test("a handler that fails at once runs once, until Try again", async ({ page, trial }) => {
  await trial.open(page, "/order", { ending: "fail" });
  const click = await aim(button(page, "Pay"));
  await click();
  await expectState(page, "failed");
  await click(2);
  await pause(page);
  await click();
  expect(trial.runs()).toHaveLength(1);

  await tickBox(page).check();
  const clickAgain = await aim(button(page, "Try again"));
  await clickAgain();
  await expect(page.locator("#action")).toHaveText("pending false, version 2");
  await clickAgain(2);
  await expectState(page, "failed");
  expect(trial.runs()).toMatchObject([{ action: "pay" }, { action: "pay" }]);
});

test("a spent form is sent unchanged only by a tick and Send as new", async ({ page, trial }) => {
  await trial.open(page);
  await button(page).click();
  await expectState(page, "done");
  await pause(page);
  await button(page).click();
  await expect(page.getByRole("status")).toHaveText("This went through. We didn't send it twice.");
  expect(trial.runs()).toHaveLength(1);
  await sendAgain(page);
  await expect(result(page)).toHaveText("Order 2: tea");
});

test("a field changed by code makes a spent form ask first", async ({ page, trial }) => {
  await trial.open(page);
  await button(page).click();
  await expectState(page, "done");
  await note(page).evaluate((field: HTMLTextAreaElement) => (field.value = "coffee"));
  await pause(page);
  await button(page).click();
  await expectState(page, "changed");
  await sendAgain(page);
  await expect(result(page)).toHaveText("Order 2: coffee");
});

test("a repeatable form takes a double click as one, and a later click as another", async ({
  page,
  trial,
}) => {
  // The page's clock stands still, so the answer always lands inside the double click.
  await page.addInitScript(() => {
    Object.assign(window, { time: 0 });
    const time = (): number => Reflect.get(window, "time");
    performance.now = time;
    Date.now = time;
    Object.defineProperty(Event.prototype, "timeStamp", { get: time });
  });
  await trial.open(page, "/order", { repeatable: 1 });
  await button(page).click();
  await expect(result(page)).toHaveText("Order 1: tea");
  await page.evaluate("time = 400");
  await button(page).click();
  await expect(page.locator("#action")).toHaveText("pending false, version 1");
  await page.evaluate("time = 1000");
  await button(page).click();
  await expect(result(page)).toHaveText("Order 2: tea");
  expect(trial.runs()).toHaveLength(2);
});
