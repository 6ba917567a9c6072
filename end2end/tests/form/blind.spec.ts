// People click places, not elements. These tests click on, whatever has moved under the pointer.
import type { Locator, Page } from "@playwright/test";
import {
  aim,
  button,
  expect,
  expectState,
  hydrated,
  note,
  ORDER,
  pause,
  result,
  sendAgain,
  test,
  tickBox,
} from "./harness";

/** Moves the page until the target is at a screen position, as a changing layout might. */
async function slide(target: Locator, to: { x: number; y: number }): Promise<void> {
  await target.evaluate((element, { x, y }) => {
    const { style } = document.body;
    style.translate = "";
    const box = element.getBoundingClientRect();
    style.translate = `${x - box.x - box.width / 2}px ${y - box.y - box.height / 2}px`;
  }, to);
}

const SPOT = { x: 400, y: 400 };

async function clickAtSpot(page: Page, target: Locator): Promise<void> {
  await slide(target, SPOT);
  await page.mouse.click(SPOT.x, SPOT.y);
}

test("clicks at one place never repeat an order, whatever slides under them", async ({
  page,
  trial,
}) => {
  await trial.open(page);
  await clickAtSpot(page, button(page));
  await expectState(page, "done");
  await clickAtSpot(page, button(page));
  await expectState(page, "replayed");
  await clickAtSpot(page, button(page, "Send as new"));
  await expect(page.getByRole("status")).toContainText("Tick the box first");
  await clickAtSpot(page, tickBox(page));
  await expect(tickBox(page)).toBeChecked();
  await clickAtSpot(page, button(page, "Send as new"));
  await expect(tickBox(page)).not.toBeChecked();
  await clickAtSpot(page, button(page, "Pay"));
  await expectState(page, "blocked");
  await clickAtSpot(page, page.getByLabel("Sugar"));
  await expectState(page, "ready");
  await pause(page);
  await clickAtSpot(page, button(page));
  await expectState(page, "blocked");
  expect(trial.runs()).toHaveLength(1);

  await sendAgain(page, "Send this too");
  await expect(result(page)).toHaveText("Order 2: tea");
});

test("clicks every 600 ms through a correction and a lost response order once", async ({
  page,
  trial,
}) => {
  await trial.open(page);
  await page.getByLabel("Quantity").fill("0");
  await button(page).click();
  await expectState(page, "failed");
  await page.getByLabel("Quantity").fill("3");
  await page.route(ORDER, (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await clickAtSpot(page, button(page));
  await expectState(page, "replayed");
  // The error has gone, and the status line's button is where the main one was.
  for (let count = 0; count < 3; count++) {
    await pause(page);
    await clickAtSpot(page, button(page, "Send as new"));
  }
  await expectState(page, "replayed");
  expect(trial.runs()).toMatchObject([{ quantity: 3 }]);
});

test("a burst of clicks doesn't carry over to the row that moves up", async ({ page, trial }) => {
  await trial.open(page, "/rows");
  const row = (name: string): Locator => page.getByRole("form", { name });
  const click = await aim(button(row("one"), "Cancel"));
  await click();
  await expect(row("one")).toHaveCount(0);
  await click(2);
  await expectState(row("two"), "blocked");
  await page.reload();
  await hydrated(page);
  await click();
  await expectState(row("two"), "blocked");
  expect(trial.runs()).toMatchObject([{ note: "one" }]);

  await page.mouse.move(600, 600);
  await button(row("two"), "Cancel").click();
  await expect(row("two")).toHaveCount(0);
  expect(trial.runs()).toMatchObject([{ note: "one" }, { note: "two" }]);
});

test("a run of Enter sends a form that the app resets once, until another key", async ({
  page,
  trial,
}) => {
  await trial.open(page, "/order", { reset: 1 });
  await page.getByLabel("Quantity").press("Enter");
  await expect(result(page)).toHaveText("Order 1: tea");
  await pause(page);
  await page.keyboard.press("Shift");
  await page.keyboard.press("Enter");
  await expectState(page, "blocked");
  await page.keyboard.press("End");
  await page.keyboard.press("Enter");
  await expect(result(page)).toHaveText("Order 2: tea");
});

test("a click at the same place after a reload shows the first result", async ({ page, trial }) => {
  await trial.open(page);
  const click = await aim(button(page));
  await click();
  await expectState(page, "done");
  await page.reload();
  await hydrated(page);
  await click();
  await expectState(page, "replayed");
  await expect(result(page)).toHaveText("Order 1: tea");
  expect(trial.runs()).toHaveLength(1);
});

test("the same order from another tab is shown as a repeat, and two acts send it", async ({
  page,
  context,
  trial,
}) => {
  await trial.open(page);
  await button(page).click();
  await expectState(page, "done");
  const other = await context.newPage();
  await trial.open(other);
  await button(other).click();
  await expectState(other, "replayed");
  await expect(result(other)).toHaveText("Order 1: tea");
  await sendAgain(other);
  await expect(result(other)).toHaveText("Order 2: tea");
});

test("the checkbox and its button stay side by side in a narrow window", async ({
  page,
  trial,
}) => {
  await page.setViewportSize({ width: 150, height: 600 });
  await trial.open(page, "/order", { ending: "fail" });
  await button(page).click();
  await expectState(page, "failed");
  const label = await page.locator(".onceform-status label").boundingBox();
  const again = await button(page, "Try again").boundingBox();
  expect(label && label.x + label.width).toBeLessThanOrEqual(again?.x ?? 0);
});

test("an input event that changes nothing doesn't arm a spent form", async ({
  page,
  trial,
  posts,
}) => {
  await trial.open(page);
  const click = await aim(button(page));
  await click();
  await expectState(page, "done");
  await note(page).dispatchEvent("input");
  await click();
  await expectState(page, "replayed");
  await note(page).fill("tea!");
  await expectState(page, "ready");
  await note(page).fill("tea");
  await button(page).click();
  await expectState(page, "replayed");
  expect(posts).toHaveLength(1);
});

test("a field that the app changes when the person presses a stepper is a new order", async ({
  page,
  trial,
}) => {
  await trial.open(page);
  await button(page).click();
  await expectState(page, "done");
  await page.getByRole("heading").evaluate((stepper) => {
    const quantity = document.querySelector<HTMLInputElement>("[type=number]");
    stepper.addEventListener("click", () => quantity?.stepUp());
  });
  await page.getByRole("heading").click();
  await button(page).click();
  await expect(result(page)).toHaveText("Order 2: tea");
  expect(trial.runs()).toMatchObject([{ quantity: 1 }, { quantity: 2 }]);
});

test("a row's hidden id that changes by itself is asked about", async ({ page, trial }) => {
  await trial.open(page, "/rebuilt");
  await button(page).click();
  await expect(result(page)).toHaveText("Order 1: tea");
  await page.locator("[name='order[row]']").evaluate((row) => row.setAttribute("value", "other"));
  await button(page).click();
  await expectState(page, "changed");
  await sendAgain(page);
  await expect(result(page)).toHaveText("Order 2: tea");
  expect(trial.runs()).toMatchObject([{ row: "first" }, { row: "other" }]);
});
