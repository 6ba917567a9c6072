import { expect } from "@playwright/test";
import { expectAccessible } from "../../support/axe";
import { inEachMode } from "../../support/modes";
import { Checkout, centre, clickAt, OrderRow, spotOf, test } from "../../support/shop";

inEachMode((wasm, script) => {
  test("an older order can be reached, given a note and cancelled", async ({ page, shop }) => {
    const checkout = await Checkout.open(page, shop, wasm);
    await checkout.orderElsewhere(7);
    await checkout.reload(wasm);
    await page.getByRole("link", { name: "Older orders" }).click();
    await expect(checkout.rows).toHaveText([/2 × Espresso/, /1 × Espresso/]);

    await checkout.row(0).save("Ring twice");
    await expect(checkout.row(0).item).toContainText("Note saved");
    await checkout.row(1).cancel();
    await expect(checkout.wallet).toHaveText("$9,500.50");
    expect((await checkout.orders()).slice(5)).toMatchObject([
      { note: "Ring twice", cancelled: false },
      { note: "", cancelled: true },
    ]);
    if (script) await expectAccessible(page);
  });

  test("a cancel needs its checkbox, and leaves nothing to send again", async ({ page, shop }) => {
    const checkout = await Checkout.open(page, shop, wasm);
    await checkout.order(2);
    const row = checkout.row();
    await row.cancelButton.click();
    await expect(row.confirm).toBeFocused();
    expect(await checkout.orders()).toMatchObject([{ cancelled: false }]);

    const stale = await Checkout.open(await page.context().newPage(), shop, wasm);
    for (const tab of [checkout, stale]) {
      await tab.row().cancel();
      await tab.expectOrders(1, "$10,000.00");
      await expect(tab.rows.getByRole("button", { disabled: false })).toHaveCount(0);
    }
  });

  test("a cancel leaves the checkout as it was", async ({ page, shop }) => {
    const checkout = await Checkout.open(page, shop, wasm);
    const address = "門".repeat(200);
    await page.getByRole("radio", { name: "Stoneware mug" }).check();
    await checkout.field("Name").fill(`Zoë "Z" <&>`);
    await checkout.field("Delivery address").fill(address);
    await checkout.order(3);
    await checkout.row().save("Ring twice");
    await expect(checkout.rows).toContainText("Note saved");
    await checkout.row().cancel();

    await expect(page.getByRole("radio", { name: "Stoneware mug" })).toBeChecked();
    await expect(checkout.field("Quantity")).toHaveValue("3");
    await expect(checkout.field("Name")).toHaveValue(`Zoë "Z" <&>`);
    await expect(checkout.field("Delivery address")).toHaveValue(address);
  });

  for (const index of [0, 4]) {
    test(`clicks on cancel in row ${index + 1} of a stale list cancel only it`, async ({
      page,
      shop,
    }) => {
      await page.setViewportSize({ width: 1366, height: 650 });
      const checkout = await Checkout.open(page, shop, wasm);
      await checkout.orderElsewhere(5);
      await checkout.reload(wasm);
      const { number } = (await checkout.orders())[index];
      await checkout.orderElsewhere(1);

      const row = checkout.row(index);
      await centre(row.cancelButton);
      await clickAt(page, await spotOf(row.confirm), [100]);
      await clickAt(page, await spotOf(row.cancelButton), [150, 400, 600, 600, 1000]);
      await expect(checkout.rows.filter({ hasText: number })).toContainText("The money is back");
      const cancelled = (await checkout.orders()).filter((order) => order.cancelled);
      expect(cancelled).toMatchObject([{ number }]);
    });
  }

  test("a refunded order takes no note, and says why", async ({ page, shop }) => {
    const checkout = await Checkout.open(page, shop, wasm);
    await checkout.order(1);
    const [{ number }] = await checkout.orders();
    await checkout.post("/api/cancel-order", { number, confirm: "yes" });

    await checkout.row().save("Too late");
    await expect(checkout.row().alert).toContainText("cancelled and refunded");
    await expect(checkout.row().note).toHaveValue("Too late");
    await expect(checkout.rows).toContainText("Refunded");
    expect(await checkout.orders()).toMatchObject([{ note: "" }]);
  });
});

test("a cancel's checkbox and its button share no column, at any width", async ({ page, shop }) => {
  const checkout = await Checkout.open(page, shop);
  await checkout.order(1);
  const { item, cancelButton } = checkout.row();
  for (const width of [240, 320, 390, 600, 864, 1366, 2560]) {
    await page.setViewportSize({ width, height: 800 });
    const label = await item.locator("label", { hasText: "Yes, cancel" }).boundingBox();
    const button = await cancelButton.boundingBox();
    if (!label || !button) throw new Error("The cancel form is not on the page.");
    expect(label.x + label.width, `${width} px`).toBeLessThan(button.x);
    expect(button.y, `${width} px`).toBeLessThan(label.y + label.height);
  }
});

test("a new order doesn't push a half-typed note off the page", async ({ page, shop }) => {
  const checkout = await Checkout.open(page, shop);
  await checkout.orderElsewhere(5);
  await checkout.reload(true);
  await checkout.row(4).note.fill("Leave it wi");
  await checkout.order(9);
  await expect(checkout.row(5).note).toHaveValue("Leave it wi");
});

test.describe("without JavaScript", () => {
  test.use({ javaScriptEnabled: false });

  test("orders can be changed in a new tab, which spares unsent typing", async ({ page, shop }) => {
    const checkout = await Checkout.open(page, shop, false);
    await checkout.order(2);
    await checkout.field("Name").fill("Not sent yet");
    const opened = page.context().waitForEvent("page");
    await page.getByRole("link", { name: "open your orders in a new tab" }).click();
    await new OrderRow((await opened).getByRole("listitem")).cancel();
    await expect(checkout.field("Name")).toHaveValue("Not sent yet");

    await page.goto(shop.url);
    await expect(checkout.field("Quantity")).toHaveValue("1");
  });
});
