import { expect } from "@playwright/test";
import { expectAccessible } from "../../support/axe";
import { inEachMode } from "../../support/modes";
import { Checkout, launchShop, PLACE_ORDER, test } from "../../support/shop";

const KETTLES = { product: "kettle", quantity: "99", name: "Ada", address: "1 Loop Lane" };

inEachMode((wasm) => {
  test("an overspend goes through unchanged once an order is cancelled", async ({ page, shop }) => {
    const checkout = await Checkout.open(page, shop, wasm);
    await page.getByRole("radio", { name: "Pour-over kettle" }).check();
    await checkout.order(99);
    await checkout.field("Quantity").fill("58");
    await checkout.button.click();
    await expect(checkout.alert).toContainText("That costs $3,712.00");
    await checkout.expectOrders(1, "$3,664.00");

    await checkout.row().cancel();
    await checkout.button.click();
    await checkout.expectOrders(2, "$6,288.00");
  });

  for (const [width, height] of [
    [1280, 800],
    [390, 660],
  ]) {
    test(`at ${width}x${height}, a refusal and its status are in view`, async ({ page, shop }) => {
      await page.setViewportSize({ width, height });
      const checkout = await Checkout.open(page, shop, wasm);
      await checkout.post(PLACE_ORDER, KETTLES);
      await page.getByRole("radio", { name: "Pour-over kettle" }).check();
      for (const [quantity, message] of [
        ["99", "That costs $6,336.00"],
        ["3x", "from 1 to 99"],
      ]) {
        await checkout.field("Quantity").fill(quantity);
        await page.evaluate(() => scrollTo(0, 0));
        await checkout.field("Quantity").press("Enter");
        await expect(checkout.alert).toContainText(message);
        await expect(checkout.alert).toBeInViewport({ ratio: 1 });
        // A wrong field takes the focus, and the window goes there instead.
        if (quantity === "99") await expect(checkout.status).toBeInViewport({ ratio: 1 });
      }
    });
  }

  test("a quantity may be typed in full-width digits", async ({ page, shop }) => {
    const checkout = await Checkout.open(page, shop, wasm);
    await checkout.field("Quantity").fill("\u3000３");
    if (wasm) await expect(page.locator(".pay b")).toHaveText("$55.50");
    await checkout.button.click();
    await checkout.expectOrders(1, "$9,944.50");
  });
});

test("what changes nothing is no server error, and leaves its token free", async ({
  page,
  shop,
}) => {
  const checkout = await Checkout.open(page, shop);
  const place = async (form: Record<string, string>): Promise<string> =>
    (await (await checkout.post(PLACE_ORDER, form)).json()).number;
  const [number, refunded] = [await place(KETTLES), await place({ ...KETTLES, quantity: "1" })];
  await checkout.post("/api/cancel-order", { number: refunded, confirm: "yes" });
  await checkout.post("/api/save-note", { number, version: "0", note: "Theirs" });
  const before = await checkout.orders();

  const cases: Record<string, [Record<string, string>, number, string][]> = {
    [PLACE_ORDER]: [
      [{ ...KETTLES, quantity: "3x" }, 422, "from 1 to 99"],
      [KETTLES, 409, "That costs"],
      [{ name: "Ada" }, 422, "Choose one"],
    ],
    "/api/save-note": [
      [{ number, version: "1", note: "Theirs" }, 200, "1"],
      [{ number, version: "0", note: "Mine" }, 409, "changed elsewhere"],
      [{ number, version: "new", note: "Mine" }, 409, "changed elsewhere"],
      [{ number, version: "1", note: "x".repeat(201) }, 422, "at most 200"],
      [{ number: refunded, version: "0", note: "Mine" }, 409, "refunded"],
      [{ note: "Mine" }, 422, "no order with that number"],
    ],
    "/api/cancel-order": [
      [{ number: refunded, confirm: "yes" }, 200, "null"],
      // As the last release's page sends it.
      [{ number }, 422, "Nothing was cancelled"],
      [{ number: "none", confirm: "yes" }, 422, "no order with that number"],
    ],
  };
  for (const [path, attempts] of Object.entries(cases)) {
    const grant = await page.request.get(`${shop.url}/onceform/token?action=${path}`);
    const headers = { "onceform-token": (await grant.json()).token };
    for (const [form, status, words] of attempts) {
      const answer = await page.request.post(shop.url + path, { form, headers });
      expect([answer.status(), await answer.text()]).toEqual([
        status,
        expect.stringContaining(words),
      ]);
    }
  }
  expect(await checkout.orders()).toEqual(before);
});

test("a resumed order that may have committed is not called a refusal", async ({ page, redis }) => {
  await using shop = await launchShop({ REDIS_URL: redis.url });
  const checkout = await Checkout.open(page, shop);
  const grant = await page.request.get(`${shop.url}/onceform/token?action=${PLACE_ORDER}`);
  const headers = { "onceform-token": (await grant.json()).token };
  const send = (form: Record<string, string>) =>
    page.request.post(shop.url + PLACE_ORDER, { form, headers });
  const first = await (await send(KETTLES)).json();

  // An empty store in place of Redis has no receipt, so only the database knows of the order.
  await shop.restart({ REDIS_URL: undefined });
  expect((await (await send({ ...KETTLES, quantity: "3x" })).json()).code).toBe("content-changed");
  expect(await checkout.orders()).toEqual([first]);
});

test("a page of the kit's own has the shop's look, and sends the order on", async ({
  page,
  shop,
}) => {
  await page.setViewportSize({ width: 340, height: 700 });
  await page.route("**/*.wasm", (route) => route.abort());
  const checkout = await Checkout.open(page, shop, false);
  await checkout.field("Quantity").fill("2");
  // The token is bound to this cookie.
  await page.context().clearCookies({ name: "onceform_browser" });
  await checkout.button.click();

  const notice = page.locator(".onceform-notice");
  await expect(notice).toContainText("What you entered is kept");
  await expect(page.getByRole("link", { name: "Orders", exact: true })).toBeVisible();
  await expect(notice.getByRole("heading")).toHaveCSS("font-family", /Georgia/);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(340);
  await expectAccessible(page);
  await notice.getByRole("checkbox").check();
  await notice.getByRole("button").click();
  await checkout.expectOrders(1, "$9,963.00");
});
