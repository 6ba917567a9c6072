import { setTimeout as sleep } from "node:timers/promises";
import { type APIResponse, test as base, expect, type Locator, type Page } from "@playwright/test";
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
  note_version: number;
  cancelled: boolean;
};

/** What is wrong, with the request as a whole or with one field. */
const MESSAGE = ":is([role=alert], [data-onceform-error]):not(:empty):visible";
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

export type Spot = { x: number; y: number };

/** Where the middle of an element is on the screen. */
export async function spotOf(target: Locator): Promise<Spot> {
  const box = await target.boundingBox();
  if (!box) throw new Error(`${target} is not on the page.`);
  return { x: box.x + box.width / 2, y: box.y + box.height / 2 };
}

/** Real clicks on whatever is at a spot, even while the page is leaving. A pause follows each. */
export async function clickAt(page: Page, spot: Spot, pausesMs: number[]): Promise<void> {
  const session = await page.context().newCDPSession(page);
  const at = { ...spot, button: "left", clickCount: 1 } as const;
  for (const pause of pausesMs) {
    for (const type of ["mousePressed", "mouseReleased"] as const) {
      await session.send("Input.dispatchMouseEvent", { type, ...at });
    }
    await sleep(pause);
  }
}

/** Scrolls an element to the middle of the window, as far as the page allows. */
export function centre(target: Locator): Promise<void> {
  return target.evaluate((element) => element.scrollIntoView({ block: "center" }));
}

/** One order in the list. */
export class OrderRow {
  readonly note: Locator;
  readonly saveButton: Locator;
  readonly confirm: Locator;
  readonly cancelButton: Locator;
  readonly alert: Locator;

  constructor(readonly item: Locator) {
    this.note = item.getByLabel("Delivery note");
    this.saveButton = item.getByRole("button", { name: "Save note" });
    this.confirm = item.getByRole("checkbox", { name: "Yes, cancel this order" });
    this.cancelButton = item.getByRole("button", { name: "Cancel and refund" });
    this.alert = item.locator(MESSAGE);
  }

  async save(note: string): Promise<void> {
    await this.note.fill(note);
    await this.saveButton.click();
  }

  async cancel(): Promise<void> {
    await this.confirm.check();
    await this.cancelButton.click();
    await expect(this.item).toContainText("The money is back in your wallet");
    await expect(this.item).toContainText("Refunded");
  }
}

/** The checkout, as a visitor sees it. */
export class Checkout {
  readonly button: Locator;
  readonly status: Locator;
  readonly alert: Locator;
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
    this.alert = page.getByRole("region", { name: "Checkout" }).locator(MESSAGE);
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

  row(index = 0): OrderRow {
    return new OrderRow(this.rows.nth(index));
  }

  /** Real clicks on the button's spot, whether or not it is disabled or the page is leaving. */
  async hammer(clicks: number, gapMs: number): Promise<void> {
    await this.button.scrollIntoViewIfNeeded();
    await clickAt(this.page, await spotOf(this.button), Array(clicks).fill(gapMs));
  }

  /** Places an order that differs from the last, and waits until it is listed. */
  async order(quantity: number): Promise<void> {
    await this.field("Quantity").fill(`${quantity}`);
    await this.button.click();
    await expect(this.rows.first()).toContainText(`${quantity} ×`);
  }

  /** The two acts that repeat an order. */
  async orderAgain(): Promise<void> {
    const checkout = this.page.getByRole("region", { name: "Checkout" });
    await checkout.getByRole("checkbox").check();
    await checkout.getByRole("button", { name: "Order it again" }).click();
  }

  /** Submits as this visitor, but not from the page. */
  async post(path: string, form: Record<string, string>): Promise<APIResponse> {
    const { request } = this.page;
    const { token } = await (await request.get(`${this.url}/onceform/token?action=${path}`)).json();
    return request.post(this.url + path, { form, headers: { "onceform-token": token } });
  }

  /** Orders one, two, three… bags of beans, unseen by the page. */
  async orderElsewhere(count: number): Promise<void> {
    for (let quantity = 1; quantity <= count; quantity++) {
      const form = { product: "beans", quantity: `${quantity}`, name: "Ada", address: "Far away" };
      await expect(await this.post(PLACE_ORDER, form)).toBeOK();
    }
  }

  /** Reloads the page, and with WASM waits until that is running. */
  async reload(wasm: boolean): Promise<void> {
    await this.page.reload();
    if (wasm) await expect(this.page.locator(".pay b")).toContainText("$");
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
