import { randomUUID } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test as base, expect, type Locator, type Page, type Request } from "@playwright/test";
import { Redis } from "../../support/redis";
import { built, Server } from "../../support/server";
import type { Settings } from "../../support/service";

export { expect };

type Query = Record<string, string | number>;
type Scope = Page | Locator;

/** The fixtures app on a Redis of its own. */
export class Site {
  private constructor(
    readonly redis: Redis,
    readonly server: Server,
    readonly url: string,
  ) {}

  static async launch(settings: Settings = {}): Promise<Site> {
    const redis = await Redis.launch();
    const server = await Server.launch(built("debug", "fixtures-server"), {
      REDIS_URL: redis.url,
      LEPTOS_SITE_ROOT: built("fixtures-site"),
      ...settings,
    });
    return new Site(redis, server, server.url + (settings.PREFIX ?? ""));
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.server[Symbol.asyncDispose]();
    await this.redis[Symbol.asyncDispose]();
  }
}

/** One test's share of a site: its pages, and the runs of its handlers. */
export class Trial {
  readonly name: string = randomUUID();

  constructor(readonly site: Site) {}

  url(path: string, query: Query = {}): string {
    const pairs = Object.entries({ trial: this.name, ...query });
    return `${this.site.url}${path}?${new URLSearchParams(pairs.map(([k, v]) => [k, `${v}`]))}`;
  }

  /** Opens a page, and waits until its WASM has taken over. */
  async open(page: Page, path = "/order", query: Query = {}): Promise<void> {
    await page.goto(this.url(path, query));
    await hydrated(page);
  }

  /** Opens a page with one form, and waits until the form holds its renewed token. */
  async openRenewed(page: Page, path = "/order", query: Query = {}): Promise<void> {
    const granted = page.waitForResponse(TOKEN).then((response) => response.json());
    await this.open(page, path, query);
    await expect(page.locator("[name=onceform_token]")).toHaveValue((await granted).token);
  }

  /** What the handler was given, once for each run. */
  runs(): Record<string, unknown>[] {
    const file = join(this.site.server.folder, `${this.name}.runs`);
    const lines = existsSync(file) ? readFileSync(file, "utf8").split("\n").slice(0, -1) : [];
    return lines.map((line) => JSON.parse(line));
  }

  async started(count = 1): Promise<void> {
    await expect.poll(() => this.runs().length, { intervals: [25] }).toBeGreaterThanOrEqual(count);
  }

  /** Keeps handlers from finishing, until `release`. */
  async hold(): Promise<void> {
    await fetch(`${this.site.url}/hold/${this.name}`, { method: "PUT" });
  }

  async release(): Promise<void> {
    await fetch(`${this.site.url}/hold/${this.name}`, { method: "DELETE" });
  }
}

export const test = base.extend<
  { trial: Trial; posts: Request[]; sound: undefined },
  { site: Site }
>({
  site: [
    // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from this.
    async ({}, use) => {
      await using site = await Site.launch();
      await use(site);
    },
    { scope: "worker" },
  ],
  trial: ({ site }, use) => use(new Trial(site)),
  posts: async ({ context }, use) => {
    const posts: Request[] = [];
    context.on("request", (request) => request.method() === "POST" && posts.push(request));
    await use(posts);
  },
  // No test may panic the WASM or break the page's Content Security Policy.
  sound: [
    async ({ context }, use) => {
      const faults: string[] = [];
      context.on("weberror", (error) => faults.push(error.error().message));
      context.on("console", (message) => {
        if (/Content Security Policy|panicked/.test(message.text())) faults.push(message.text());
      });
      await use(undefined);
      expect(faults).toEqual([]);
    },
    { auto: true },
  ],
});

export const ORDER = "**/api/order";
export const TOKEN = "**/onceform/token?*";
export const WASM = "**/*.wasm";

export async function hydrated(page: Page): Promise<void> {
  await page.waitForSelector("body[data-hydrated]", { state: "attached" });
}

export function button(scope: Scope, name = "Place order"): Locator {
  return scope.getByRole("button", { name, exact: true });
}

export function note(scope: Scope): Locator {
  return scope.getByLabel("Note");
}

export function result(scope: Scope): Locator {
  return scope.locator(".result");
}

export async function expectState(scope: Scope, state: string | RegExp): Promise<void> {
  await expect(scope.locator(".onceform-status")).toHaveAttribute("data-state", state);
}

/** Gives a function that clicks where the target is now, as a hand does, whatever is there then. */
export async function aim(target: Locator): Promise<(clickCount?: number) => Promise<void>> {
  await target.scrollIntoViewIfNeeded();
  const box = await target.boundingBox();
  if (!box) throw new Error("The target is not visible.");
  const { mouse } = target.page();
  await mouse.move(box.x + box.width / 2, box.y + box.height / 2);
  return async (clickCount = 1) => {
    await mouse.down({ clickCount });
    await mouse.up({ clickCount });
  };
}

/** The two acts that repeat a submission: a tick, and then the button beside it. */
export async function sendAgain(scope: Scope, name = "Send as new"): Promise<void> {
  await tickBox(scope).check();
  await button(scope, name).click();
}

export function tickBox(scope: Scope): Locator {
  return scope.locator("[name=onceform_sure]");
}

/** The keys of the submissions in `sessionStorage`. */
export function savedKeys(page: Page): Promise<string[]> {
  return page.evaluate(() => Object.keys(sessionStorage).filter((key) => key.includes(" ")));
}

/** Waits out the time in which presses count as one gesture. */
export async function pause(page: Page): Promise<void> {
  await page.waitForTimeout(600);
}

/** Lets the next request reach the server, and loses its response. */
export async function dropNextResponse(page: Page, url = ORDER): Promise<void> {
  await page.route(url, (route) => route.fetch({ maxRedirects: 0 }).then(() => route.abort()), {
    times: 1,
  });
}

/** Keeps matching requests waiting until the function it gives is called. */
export async function stall(page: Page, url: string): Promise<() => void> {
  let open = (): void => {};
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  await page.route(url, (route) => opened.then(() => route.fallback()));
  return open;
}

/** Opens a second tab on the HTML of the first, token and all, as duplicating a tab does. */
export async function twoTabs(page: Page, url: string): Promise<Page> {
  const response = await page.goto(url);
  const body = await response?.text();
  const twin = await page.context().newPage();
  await twin.route(url, (route) => route.fulfill({ body, contentType: "text/html" }));
  await twin.goto(url);
  return twin;
}
