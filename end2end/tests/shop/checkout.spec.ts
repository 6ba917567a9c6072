import { expect } from "@playwright/test";
import { expectAccessible } from "../../support/axe";
import { Checkout, launchShop, test } from "../../support/shop";

for (const wasm of [true, false]) {
  test.describe(wasm ? "with WASM" : "without JavaScript", () => {
    test.use({ javaScriptEnabled: wasm });

    test("hammering the button during a slow order places one", async ({ page, shop }) => {
      const checkout = await Checkout.open(page, shop, wasm);
      await checkout.slowHandler();
      await checkout.hammer(8, 60);
      await expect(checkout.status).toContainText("Order placed");
      await checkout.expectOrders(1, "$9,981.50");
    });

    for (const gap of [50, 150, 400]) {
      test(`two clicks ${gap} ms apart on a fast shop place one order`, async ({ page, shop }) => {
        const checkout = await Checkout.open(page, shop, wasm);
        await checkout.hammer(2, gap);
        await expect(checkout.status).toContainText("Order placed");
        await checkout.expectOrders(1, "$9,981.50");
      });
    }

    test("an empty required field doesn't leave the form stuck", async ({ page, shop }) => {
      const checkout = await Checkout.open(page, shop, wasm);
      await checkout.field("Name").clear();
      await checkout.button.click();
      await expect(checkout.field("Name")).toBeFocused();
      expect(checkout.sent).toBe(0);

      await checkout.field("Name").fill("Second try");
      await checkout.button.click();
      await checkout.expectOrders(1, "$9,981.50");
    });

    test("a rejected field is marked and explained, with all input kept", async ({
      page,
      shop,
    }) => {
      const checkout = await Checkout.open(page, shop, wasm);
      const name = `名前 <b>"ü" & 🙂</b>`;
      await page.getByRole("radio", { name: "Stoneware mug" }).check();
      await checkout.field("Quantity").fill("0");
      await checkout.field("Name").fill(name);
      await checkout.button.click();

      await expect(checkout.field("Quantity")).toHaveAccessibleDescription(/from 1 to 99/);
      await expect(checkout.field("Quantity")).toHaveAttribute("aria-invalid", "true");
      await expect(checkout.field("Quantity")).toHaveValue("0");
      await expect(checkout.field("Name")).toHaveValue(name);
      await checkout.expectOrders(0, "$10,000.00");

      await checkout.field("Quantity").fill("2");
      await checkout.button.click();
      await checkout.expectOrders(1, "$9,952.00");
      await expect(checkout.rows).toContainText(name);
      await expect(checkout.field("Quantity")).toHaveAccessibleDescription("");
    });

    test("a changed order is a new one, and so is Order it again", async ({ page, shop }) => {
      const checkout = await Checkout.open(page, shop, wasm);
      await checkout.button.click();
      await checkout.expectOrders(1, "$9,981.50");
      await checkout.field("Quantity").fill("2");
      await checkout.button.click();
      await checkout.expectOrders(2, "$9,944.50");
      await checkout.button.click();
      await expect(checkout.status).toContainText("We didn't send it twice");
      await checkout.expectOrders(2, "$9,944.50");
      await checkout.orderAgain();
      await checkout.expectOrders(3, "$9,907.50");
    });

    test("an order that the wallet can't cover is refused", async ({ page, shop }) => {
      const checkout = await Checkout.open(page, shop, wasm);
      await page.getByRole("radio", { name: "Pour-over kettle" }).check();
      await checkout.field("Quantity").fill("99");
      await checkout.button.click();
      await checkout.expectOrders(1, "$3,664.00");
      await checkout.field("Quantity").fill("58");
      await checkout.button.click();
      await expect(page.getByRole("alert")).toContainText("That costs $3,712.00");
      await checkout.expectOrders(1, "$3,664.00");
    });
  });
}

test("while an order is pending, no way of submitting sends another", async ({ page, shop }) => {
  const checkout = await Checkout.open(page, shop);
  await checkout.slowHandler();
  const disabledByTheClick = await checkout.button.evaluate((button: HTMLButtonElement) => {
    const form = button.form as HTMLFormElement;
    button.click();
    const { disabled } = button;
    form.id = "order";
    form.requestSubmit();
    for (const parent of [form, document.body]) {
      const extra = parent.appendChild(document.createElement("button"));
      extra.setAttribute("form", form.id);
      extra.click();
    }
    return disabled;
  });
  await checkout.field("Name").press("Enter");

  expect(disabledByTheClick).toBe(true);
  await checkout.expectOrders(1, "$9,981.50");
  expect(checkout.sent).toBe(1);
});

test("a reload while an order is pending finds it, with its fields", async ({ page, shop }) => {
  const checkout = await Checkout.open(page, shop);
  await checkout.slowHandler();
  await checkout.field("Quantity").fill("2");
  await checkout.button.click();
  await expect.poll(() => checkout.sent).toBe(1);
  await page.reload();
  await expect(checkout.status).toContainText("Order placed");
  await expect(checkout.field("Quantity")).toHaveValue("2");
  await expect(page.locator(".pay b")).toHaveText("$37.00");
  await checkout.expectOrders(1, "$9,963.00");
});

test("the embedded store takes one order, and forgets nothing in a crash", async ({ page }) => {
  await using shop = await launchShop({ ONCEFORM_SECRET: undefined });
  const checkout = await Checkout.open(page, shop);
  const first = page.waitForRequest((request) => request.method() === "POST");
  await checkout.hammer(8, 60);
  await checkout.expectOrders(1, "$9,981.50");

  await shop.restart();
  const again = await page.request.fetch(await first);
  expect(again.headers()["idempotent-replayed"]).toBe("true");
  expect([await again.json()]).toEqual(await checkout.orders());
});

test("a wrong field is a 422, and an unknown address gets a page", async ({ page, shop }) => {
  const checkout = await Checkout.open(page, shop);
  await checkout.field("Quantity").fill("0");
  const answer = page.waitForResponse((response) => response.request().method() === "POST");
  await checkout.button.click();
  expect((await answer).status()).toBe(422);
  expect((await page.goto(`${shop.url}/nowhere`))?.status()).toBe(404);
  await expect(page.getByRole("link", { name: "go to the shop" })).toBeVisible();
});

test("each visitor has a wallet and orders of their own", async ({ browser, page, shop }) => {
  const first = await Checkout.open(page, shop);
  await first.button.click();
  await first.expectOrders(1, "$9,981.50");
  await using other = await browser.newContext();
  const second = await Checkout.open(await other.newPage(), shop);
  await second.expectOrders(0, "$10,000.00");
});

for (const [colorScheme, width] of [
  ["light", 1280],
  ["dark", 340],
] as const) {
  test(`the ${colorScheme} shop is accessible and fits ${width} px`, async ({ page, shop }) => {
    const errors: Error[] = [];
    page.on("pageerror", (error) => errors.push(error));
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 800 });
    const checkout = await Checkout.open(page, shop);
    await expectAccessible(page);

    await checkout.button.click();
    await checkout.expectOrders(1, "$9,981.50");
    await checkout.field("Quantity").fill("many");
    await checkout.button.click();
    await expect(checkout.field("Quantity")).toHaveAttribute("aria-invalid", "true");
    await expectAccessible(page);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(width);
    expect(errors).toEqual([]);
  });
}
