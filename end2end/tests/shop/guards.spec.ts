import { expect, type Page } from "@playwright/test";
import { launchProxy } from "../../support/proxy";
import { Checkout, launchShop, PLACE_ORDER, test } from "../../support/shop";

async function turnOn(page: Page, ...switches: string[]): Promise<void> {
  for (const name of switches) await page.getByRole("switch", { name }).check();
}

test("the button guard alone sends one request", async ({ page, shop }) => {
  const checkout = await Checkout.open(page, shop);
  await turnOn(page, "Slow the handler", "Turn off the server guard");
  await checkout.hammer(4, 200);
  await checkout.expectOrders(1, "$9,981.50");
  expect(checkout.sent).toBe(1);
});

test("the server guard alone runs several requests once", async ({ page, shop }) => {
  const checkout = await Checkout.open(page, shop);
  await turnOn(page, "Slow the handler", "Turn off the button guard");
  await checkout.hammer(4, 200);
  await expect(checkout.status).toContainText("Order placed");
  await checkout.expectOrders(1, "$9,981.50");
  expect(checkout.sent).toBeGreaterThan(1);
});

test("with neither guard, the same clicks place several orders", async ({ page, shop }) => {
  const checkout = await Checkout.open(page, shop);
  await turnOn(page, "Slow the handler", "Turn off the button guard", "Turn off the server guard");
  await checkout.hammer(4, 200);
  await expect.poll(async () => (await checkout.orders()).length).toBeGreaterThan(1);
});

test("a dropped response is asked for again, and places no second order", async ({
  page,
  shop,
}) => {
  const checkout = await Checkout.open(page, shop);
  await turnOn(page, "Drop the next response");
  await checkout.button.click();
  await expect(checkout.status).toContainText("We didn't send it twice");
  await checkout.expectOrders(1, "$9,981.50");
  await expect(page.getByRole("switch", { name: "Drop the next response" })).not.toBeChecked();
});

test("with the lab off, its routes and switches do nothing", async ({ page }) => {
  await using shop = await launchShop({ SHOP_LAB: undefined });
  await page.context().addCookies([{ name: "lab_no_server_guard", value: "1", url: shop.url }]);
  await Checkout.open(page, shop);
  await expect(page.getByRole("switch")).toHaveCount(0);
  await expect(page.getByRole("link", { name: "Lab" })).toHaveCount(0);
  expect((await page.request.get(`${shop.url}/lab`)).status()).toBe(404);
  expect((await page.request.post(`${shop.url}/lab/none`)).status()).toBe(404);
  const tokenless = await page.request.post(shop.url + PLACE_ORDER, { form: { product: "mug" } });
  expect((await tokenless.json()).code).toBe("token-missing");
});

test("clicks that reach two servers place one order", async ({ page, redis, shop }) => {
  const DATABASE_URL = `sqlite:${shop.folder}/.data/shop.db`;
  await using twin = await launchShop({ REDIS_URL: redis.url, DATABASE_URL });
  const reached: number[] = [];
  await using balancer = await launchProxy(({ url }) => {
    if (url !== PLACE_ORDER) return { port: shop.port };
    const { port } = reached.length % 2 ? shop : twin;
    reached.push(port);
    return { port };
  });

  const checkout = await Checkout.open(page, balancer);
  await turnOn(page, "Slow the handler", "Turn off the button guard");
  await checkout.hammer(6, 200);
  await expect(checkout.status).toContainText("Order placed");
  await checkout.expectOrders(1, "$9,981.50");
  expect(new Set(reached).size).toBe(2);
});
