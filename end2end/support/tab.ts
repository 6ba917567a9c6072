// Playwright can't drive a stock Firefox, and turns Chromium's back/forward cache off.
import puppeteer, { type LaunchOptions } from "puppeteer-core";
import { chromiumPath, firefoxPath, quietChromium } from "./browsers";

export type Point = { x: number; y: number };

/** What a test can do in every browser. Each tab has cookies of its own. */
export interface Tab extends AsyncDisposable {
  goto(url: string): Promise<unknown>;
  reload(): Promise<unknown>;
  evaluate(expression: string): Promise<unknown>;
  /** Clicks a position in the window, `count` times in quick succession. */
  click(at: Point, count: number): Promise<void>;
  type(text: string): Promise<void>;
}

export interface Browser extends AsyncDisposable {
  newTab(): Promise<Tab>;
}

export function launchChromium(): Promise<Browser> {
  return launch({ executablePath: chromiumPath(), args: [...quietChromium, "--no-sandbox"] });
}

export function launchFirefox(): Promise<Browser> {
  return launch({
    browser: "firefox",
    executablePath: firefoxPath(),
    // Automation turns the cache off here too.
    extraPrefsFirefox: { "fission.bfcacheInParent": true },
  });
}

async function launch(options: LaunchOptions): Promise<Browser> {
  const browser = await puppeteer.launch(options);
  return {
    async newTab(): Promise<Tab> {
      const context = await browser.createBrowserContext();
      const page = await context.newPage();
      return {
        goto: (url) => page.goto(url),
        reload: () => page.reload(),
        evaluate: (expression) => page.evaluate(expression),
        click: ({ x, y }, count) => page.mouse.click(x, y, { count }),
        type: (text) => page.keyboard.type(text),
        [Symbol.asyncDispose]: () => context.close(),
      };
    },
    [Symbol.asyncDispose]: () => browser.close(),
  };
}
