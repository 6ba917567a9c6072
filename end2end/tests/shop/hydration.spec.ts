import { expect, type Page } from "@playwright/test";
import { Checkout, test } from "../../support/shop";

/** Keeps the WASM from loading until the returned function is called. */
async function holdWasm(page: Page): Promise<() => Promise<void>> {
  let release = (): void => {};
  const released = new Promise<void>((resolve) => (release = resolve));
  await page.route("**/*.wasm", async (route) => {
    await released;
    await route.continue().catch(() => {});
  });
  return async () => {
    release();
    await expect(page.locator(".pay b")).toContainText("$");
  };
}

/** As password managers and spelling checkers do. */
function addAfterInputs(): void {
  for (const input of document.querySelectorAll("input"))
    input.after(document.createElement("div"));
}

/** As Chromium's translation does, though with the same words. */
function translate(): void {
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  const found: Text[] = [];
  while (texts.nextNode()) found.push(texts.currentNode as Text);
  for (const text of found) {
    if (!text.data.trim() || text.parentElement?.closest("script, noscript, font")) continue;
    const font = document.createElement("font");
    font.appendChild(document.createElement("font")).append(text.data);
    text.replaceWith(font);
  }
}

for (const [name, meddle] of Object.entries({
  "an extension": addAfterInputs,
  translation: translate,
})) {
  test(`all three forms show their results on a page changed by ${name}`, async ({
    page,
    shop,
  }) => {
    const errors: Error[] = [];
    page.on("pageerror", (error) => errors.push(error));
    const loadWasm = await holdWasm(page);
    const checkout = await Checkout.open(page, shop, false);
    await checkout.orderElsewhere(1);
    await page.reload();
    await page.evaluate(meddle);
    await loadWasm();

    for (const [quantity, answer] of [
      ["3x", "from 1 to 99"],
      ["3", "Order placed"],
    ]) {
      await page.evaluate(meddle);
      await checkout.field("Quantity").fill(quantity);
      await checkout.button.click();
      await expect(page.getByRole("region", { name: "Checkout" })).toContainText(answer);
    }
    await expect(checkout.alert).toHaveCount(0);
    await expect(page.locator(".pay b")).toHaveText("$55.50");
    await checkout.expectOrders(2, "$9,926.00");

    await page.evaluate(meddle);
    await checkout.row(1).save("Ring twice");
    await expect(checkout.row(1).item).toContainText("Note saved");
    await checkout.row(1).cancel();
    await checkout.expectOrders(2, "$9,944.50");
    expect(errors).toEqual([]);
  });
}

test("a typo sent before WASM loads can be corrected and sent after", async ({ page, shop }) => {
  const loadWasm = await holdWasm(page);
  const checkout = await Checkout.open(page, shop, false);
  await checkout.field("Name").fill("Early bird");
  await checkout.field("Quantity").fill("3x");
  await checkout.button.click();
  await expect(checkout.alert).toContainText("from 1 to 99");
  await checkout.field("Quantity").fill("3");
  await loadWasm();

  await expect(checkout.field("Name")).toHaveValue("Early bird");
  await checkout.button.click();
  await checkout.expectOrders(1, "$9,944.50");
});

test("a clash shown before WASM loads can be settled after", async ({ page, shop }) => {
  const loadWasm = await holdWasm(page);
  const checkout = await Checkout.open(page, shop, false);
  await checkout.order(1);
  const [{ number }] = await checkout.orders();
  await checkout.post("/api/save-note", { number, version: "0", note: "Theirs" });
  await checkout.row().save("Mine");
  await expect(checkout.row().alert).toContainText("“Theirs”");
  await loadWasm();

  await checkout.row().saveButton.click();
  await expect(checkout.rows).toContainText("Note saved");
  expect(await checkout.orders()).toMatchObject([{ note: "Mine" }]);
});

test("a cancel sent before WASM loads keeps its message and stays disabled", async ({
  page,
  shop,
}) => {
  const loadWasm = await holdWasm(page);
  const checkout = await Checkout.open(page, shop, false);
  await checkout.order(2);
  await checkout.row().cancel();
  await loadWasm();

  await expect(checkout.rows).toContainText("The money is back");
  await expect(checkout.row().cancelButton).toBeDisabled();
  await expect(page.locator(".pay b")).toHaveText("$37.00");
});
