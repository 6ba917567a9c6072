import { expect, type Page } from "@playwright/test";
import { chromiumPath, quietChromium } from "../../support/browsers";
import { inEachMode } from "../../support/modes";
import { Checkout, test } from "../../support/shop";

// Playwright turns off the back/forward cache, which people have on.
test.use({
  launchOptions: {
    executablePath: chromiumPath(),
    args: quietChromium,
    ignoreDefaultArgs: ["--disable-back-forward-cache"],
  },
});

/** A page from the back/forward cache fires no load event to wait for. */
async function goBack(page: Page): Promise<void> {
  await page.goBack({ waitUntil: "commit" });
}

inEachMode((wasm) => {
  test("Back shows true figures, and a press there gets the first result", async ({
    page,
    shop,
  }) => {
    await page.goto(`${shop.url}/orders`);
    const checkout = await Checkout.open(page, shop, wasm);
    await checkout.button.click();
    await checkout.expectOrders(1, "$9,981.50");
    if (wasm) await page.goto(`${shop.url}/lab`);
    await goBack(page);
    await expect(page).toHaveURL(`${shop.url}/`);
    await checkout.expectOrders(1, "$9,981.50");

    await checkout.button.click();
    await expect(checkout.status).toContainText("We didn't send it twice");
    await checkout.expectOrders(1, "$9,981.50");
  });

  test("Back shows an order that was cancelled since as refunded", async ({ page, shop }) => {
    const checkout = await Checkout.open(page, shop, wasm);
    await checkout.order(2);
    await page.getByRole("link", { name: "Orders", exact: true }).click();
    await expect(page).toHaveURL(/orders$/);
    await checkout.row().cancel();
    await page.evaluate((steps) => history.go(-steps), page.url().includes("?") ? 2 : 1);
    await expect(checkout.button).toBeVisible();
    await expect(checkout.rows).toContainText("Refunded");
    await checkout.expectOrders(1, "$10,000.00");
  });
});

test("figures that couldn't be read are marked until they can be", async ({ page, shop }) => {
  const checkout = await Checkout.open(page, shop);
  const warning = page.getByText("May be out of date");
  await page.route("**/api/account*", (route) => route.abort());
  await checkout.button.click();
  await expect(warning).toBeVisible();
  await page.unroute("**/api/account*");
  await expect(warning).toBeHidden();
  await checkout.expectOrders(1, "$9,981.50");
});

test("a tab that is shown again catches up, and is ready to order anew", async ({ page, shop }) => {
  const checkout = await Checkout.open(page, shop);
  await checkout.order(2);
  const other = await Checkout.open(await page.context().newPage(), shop);
  await other.row().cancel();
  // Under Playwright every tab counts as visible.
  await page.evaluate(() =>
    document.dispatchEvent(new Event("visibilitychange", { bubbles: true })),
  );
  await checkout.expectOrders(1, "$10,000.00");
  await expect(checkout.status).toBeEmpty();
  await checkout.button.click();
  await checkout.expectOrders(2, "$9,963.00");
});
