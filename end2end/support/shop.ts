import { test as base, expect, type Locator, type Page } from "@playwright/test";
import { Redis } from "./redis";
import { built, Server } from "./server";
import type { Settings } from "./service";

export type Order = {
  number: string;
  quantity: number;
  total_cents: number;
  name: string;
  address: string;
  note: string;
  cancelled: boolean;
};

export const PLACE_ORDER = "/api/place-order";

/** The shop with its lab on. Unless told otherwise, it has SQLite and the embedded store. */
export function launchShop(settings: Settings = {}): Promise<Server> {
  const defaults = { LEPTOS_SITE_ROOT: built("site"), SHOP_LAB: "1" };
  return Server.launch(built("debug", "server"), { ...defaults, ...settings });
}

/** The address of a server that scripts/with-services started. */
export function serviceAddress(name: "POSTGRES_URL" | "MYSQL_URL" | "ZOOKEEPER"): string {
  const address = process.env[`ONCEFORM_TEST_${name}`];
  if (!address) throw new Error(`ONCEFORM_TEST_${name} is not set. Run scripts/test browser.`);
  return address;
}

/** `shop` is on a real Redis, and shared by a worker's tests, each of which is a new visitor. */
export const test = base.extend<object, { redis: Redis; shop: Server }>({
  redis: [
    // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from it
    async ({}, use) => {
      await using redis = await Redis.launch();
      await use(redis);
    },
    { scope: "worker" },
  ],
  shop: [
    async ({ redis }, use) => {
      await using shop = await launchShop({ REDIS_URL: redis.url });
      await use(shop);
    },
    { scope: "worker" },
  ],
});

/** The checkout, as a visitor sees it. */
export class Checkout {
  readonly button: Locator;
  readonly status: Locator;
  readonly wallet: Locator;
  readonly rows: Locator;
  /** How many orders the page has tried to send. */
  sent = 0;

  private constructor(
    readonly page: Page,
    readonly url: string,
  ) {
    this.button = page.getByRole("button", { name: "Place order" });
    this.status = page.getByRole("region", { name: "Checkout" }).getByRole("status");
    this.wallet = page.getByRole("region", { name: "Your wallet" }).locator("p");
    this.rows = page.getByRole("region", { name: "Your orders" }).getByRole("listitem");
    page.on("request", (request) => {
      if (request.method() === "POST" && request.url().endsWith(PLACE_ORDER)) this.sent += 1;
    });
  }

  static async open(page: Page, { url }: { url: string }, wasm = true): Promise<Checkout> {
    const checkout = new Checkout(page, url);
    await page.goto(url);
    // Only WASM shows the total.
    if (wasm) await expect(page.locator(".pay b")).toContainText("$");
    return checkout;
  }

  field(label: string): Locator {
    return this.page.getByLabel(label, { exact: true });
  }

  /** Flips a lab switch by its cookie, which also works without JavaScript. */
  async slowHandler(): Promise<void> {
    await this.page.context().addCookies([{ name: "lab_slow", value: "1", url: this.url }]);
  }

  /** Real clicks on the button's spot, whether or not it is disabled or the page is leaving. */
  async hammer(clicks: number, gapMs: number): Promise<void> {
    await this.button.scrollIntoViewIfNeeded();
    const box = await this.button.boundingBox();
    if (!box) throw new Error("The button is not on the page.");
    const session = await this.page.context().newCDPSession(this.page);
    const at = { x: box.x + box.width / 2, y: box.y + box.height / 2, button: "left" } as const;
    for (let click = 0; click < clicks; click++) {
      for (const type of ["mousePressed", "mouseReleased"] as const) {
        await session.send("Input.dispatchMouseEvent", { type, ...at, clickCount: 1 });
      }
      await new Promise((resolve) => setTimeout(resolve, gapMs));
    }
  }

  async orders(): Promise<Order[]> {
    return (await this.page.request.get(`${this.url}/api/orders`)).json();
  }

  /** Checks the page and the database. */
  async expectOrders(count: number, balance: string): Promise<void> {
    await expect(this.rows).toHaveCount(count);
    await expect(this.wallet).toHaveText(balance);
    expect(await this.orders()).toHaveLength(count);
  }
}
