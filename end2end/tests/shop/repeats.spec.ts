import { expect, type Page } from "@playwright/test";
import { inEachMode } from "../../support/modes";
import { Checkout, centre, clickAt, spotOf, test } from "../../support/shop";

async function addLatency(page: Page, latency: number): Promise<void> {
  const session = await page.context().newCDPSession(page);
  await session.send("Network.enable");
  const unlimited = { offline: false, downloadThroughput: -1, uploadThroughput: -1 };
  await session.send("Network.emulateNetworkConditions", { latency, ...unlimited });
}

async function liveOrders(checkout: Checkout): Promise<number> {
  return (await checkout.orders()).filter((order) => !order.cancelled).length;
}

inEachMode((wasm) => {
  for (const [width, height] of [
    [1366, 650],
    [390, 660],
  ]) {
    test(`at ${width}x${height}, clicks seconds apart on one spot order once`, async ({
      page,
      shop,
    }) => {
      await page.setViewportSize({ width, height });
      const checkout = await Checkout.open(page, shop, wasm);
      await addLatency(page, 300);
      await centre(checkout.button);
      await clickAt(page, await spotOf(checkout.button), [120, 2000, 2000, 120, 2000]);
      await expect(checkout.status).toContainText("Order placed");
      await checkout.expectOrders(1, "$9,981.50");
    });
  }

  test("clicks on one spot order once after a typo and a lost answer", async ({ page, shop }) => {
    await page.setViewportSize({ width: 1920, height: 950 });
    const checkout = await Checkout.open(page, shop, wasm);
    await checkout.field("Quantity").fill("3x");
    await checkout.button.click();
    await expect(checkout.alert).toContainText("from 1 to 99");
    await checkout.field("Quantity").fill("3");
    await page.context().addCookies([{ name: "lab_drop", value: "1", url: shop.url }]);
    await clickAt(page, await spotOf(checkout.button), Array(8).fill(600));
    await expect(checkout.status).toContainText("Order placed");
    await checkout.expectOrders(1, "$9,944.50");
  });

  for (const presses of [1, 2]) {
    test(`an order pressed ${presses} times and cancelled can be placed anew`, async ({
      page,
      shop,
    }) => {
      const checkout = await Checkout.open(page, shop, wasm);
      await checkout.order(2);
      if (presses === 2) {
        await checkout.button.click();
        await expect(checkout.status).toContainText("We didn't send it twice");
      }
      await checkout.row().cancel();
      await expect(checkout.status).toBeEmpty();
      await checkout.button.click();
      await expect(checkout.status).toContainText("Order placed");
      await checkout.expectOrders(2, "$9,963.00");
    });

    test(`an order pressed ${presses} times and cancelled in another tab can be placed anew`, async ({
      page,
      shop,
    }) => {
      const checkout = await Checkout.open(page, shop, wasm);
      await checkout.order(2);
      if (presses === 2) {
        await checkout.button.click();
        await expect(checkout.status).toContainText("We didn't send it twice");
      }
      const other = await Checkout.open(await page.context().newPage(), shop, wasm);
      await other.row().cancel();

      await checkout.button.click();
      // The script takes this press for a repeat. The server knows that a cancel came between.
      if (wasm) {
        await expect(checkout.status).toContainText("and then cancelled it");
        await checkout.expectOrders(1, "$10,000.00");
        await checkout.orderAgain();
      }
      await checkout.expectOrders(2, "$9,963.00");
      expect(await liveOrders(checkout)).toBe(1);
    });
  }
});

for (const width of [320, 390, 600, 864, 1920]) {
  test(`at ${width} px, no answer moves the button or what is below it`, async ({ page, shop }) => {
    await page.setViewportSize({ width, height: 2400 });
    const checkout = await Checkout.open(page, shop);
    const card = page.getByRole("region", { name: "Checkout" });
    const layout = () => Promise.all([checkout.button.boundingBox(), card.boundingBox()]);
    const atFirst = await layout();
    await page.getByRole("radio", { name: "Pour-over kettle" }).check();
    for (const [quantity, words] of [
      ["3x", "from 1 to 99"],
      ["99", "Order placed"],
      ["99", "We didn't send it twice"],
      ["98", "That costs"],
    ]) {
      await checkout.field("Quantity").fill(quantity);
      await checkout.button.click();
      await expect(card).toContainText(words);
      expect(await layout(), words).toEqual(atFirst);
    }
  });
}

test.describe("without JavaScript", () => {
  test.use({ javaScriptEnabled: false });

  test("an order's result page, reloaded after its cancel, says so", async ({ page, shop }) => {
    const checkout = await Checkout.open(page, shop, false);
    await checkout.order(2);
    const other = await Checkout.open(await page.context().newPage(), shop, false);
    await other.row().cancel();
    await page.reload();
    await expect(checkout.status).toContainText("and then cancelled it");
  });
});
