import { type APIRequestContext, type APIResponse, expect } from "@playwright/test";
import { Checkout, launchShop, PLACE_ORDER, serviceAddress, test } from "../../support/shop";

const databases: Record<string, () => string> = {
  SQLite: () => "sqlite:shop.db",
  PostgreSQL: () => serviceAddress("POSTGRES_URL"),
  MySQL: () => serviceAddress("MYSQL_URL"),
};

/** Sends `count` separate submissions at once, each under a token of its own. */
async function race(
  client: APIRequestContext,
  url: URL,
  count: number,
  form: (copy: number) => Record<string, string>,
): Promise<APIResponse[]> {
  const tokens: string[] = [];
  while (tokens.length < count) {
    const grant = await client.get(`${url.origin}/onceform/token?action=${url.pathname}`);
    tokens.push((await grant.json()).token);
  }
  const send = (token: string, copy: number) =>
    client.post(url.href, { form: form(copy), headers: { "onceform-token": token } });
  return Promise.all(tokens.map(send));
}

for (const [name, url] of Object.entries(databases)) {
  test(`on ${name}, two tabs neither overwrite a note nor refund twice`, async ({ context }) => {
    await using shop = await launchShop({ DATABASE_URL: url() });
    const first = await Checkout.open(await context.newPage(), shop);
    await first.hammer(4, 60);
    await first.expectOrders(1, "$9,981.50");
    const second = await Checkout.open(await context.newPage(), shop);

    for (const note of ["Ring twice", "玄関に 🙂"]) {
      await first.field("Delivery note").fill(note);
      await first.page.getByRole("button", { name: "Save note" }).click();
      await expect.poll(() => first.orders()).toMatchObject([{ note }]);
      await expect(first.rows).toContainText("Note saved");
    }
    await second.field("Delivery note").fill("Round the back");
    await second.page.getByRole("button", { name: "Save note" }).click();
    await expect(second.page.getByRole("alert")).toContainText("changed elsewhere to “玄関に 🙂”");
    await expect(second.field("Delivery note")).toHaveValue("Round the back");
    expect(await first.orders()).toMatchObject([{ note: "玄関に 🙂" }]);

    await second.row().saveButton.click();
    await expect.poll(() => first.orders()).toMatchObject([{ note: "Round the back" }]);

    for (const tab of [first, second]) {
      await tab.row().cancel();
      await tab.expectOrders(1, "$10,000.00");
    }
  });

  test(`on ${name}, racing submissions keep the wallet right`, async ({
    request,
    playwright,
    redis,
  }) => {
    await using shop = await launchShop({ DATABASE_URL: url(), REDIS_URL: redis.url });
    const at = (path: string) => new URL(path, shop.url);
    const balance = async () =>
      (await (await request.get(`${shop.url}/api/account`)).json()).balance_cents;
    await request.get(shop.url);

    const basket = { product: "kettle", quantity: "50", name: "Racer", address: "Track 1" };
    const placed = (await race(request, at(PLACE_ORDER), 8, () => basket)).filter((answer) =>
      answer.ok(),
    );
    expect(placed).toHaveLength(3);
    expect(await balance()).toBe(40_000);

    const { number } = await placed[0].json();
    const notes = await race(request, at("/api/save-note"), 8, (copy) => ({
      number,
      version: "0",
      note: `Note ${copy}`,
    }));
    expect(notes.map((answer) => answer.status()).sort()).toEqual([200, ...Array(7).fill(409)]);

    const cancel = () => ({ number, confirm: "yes" });

    await using stranger = await playwright.request.newContext();
    const [refused] = await race(stranger, at("/api/cancel-order"), 1, cancel);
    expect(await refused.text()).toContain("You have no order with that number");

    const cancels = await race(request, at("/api/cancel-order"), 8, cancel);
    expect(cancels.filter((answer) => answer.ok())).toHaveLength(8);
    expect(await balance()).toBe(360_000);
  });

  test(`on ${name}, older and newer pages hold every order once`, async ({ page }) => {
    await using shop = await launchShop({ DATABASE_URL: url() });
    const checkout = await Checkout.open(page, shop);
    await checkout.orderElsewhere(12);
    const numbers = (await checkout.orders()).map(({ number }) => number);
    const pages = [numbers.slice(0, 5), numbers.slice(5, 10), numbers.slice(10)];
    const listed = checkout.rows.locator("code");

    // A place that isn't in the list is its top.
    await page.goto(`${shop.url}/orders?before=%00`);
    for (const [link, route] of [
      ["Older orders", pages],
      ["Newer orders", [...pages].reverse()],
    ] as const) {
      for (const expected of route.slice(0, -1)) {
        await expect(listed).toHaveText(expected);
        await page.getByRole("link", { name: link }).click();
      }
      await expect(listed).toHaveText(route[2]);
      await expect(page.getByRole("link", { name: link })).toHaveCount(0);
    }
  });
}
