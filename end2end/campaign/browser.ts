// Chromium over its DevTools protocol. Playwright and Puppeteer's pages wait for a navigation to
// end before they click, and a person doesn't.
import puppeteer, { type CDPSession } from "puppeteer-core";
import { headlessShellPath, quietChromium } from "../support/browsers";
import { BLANK } from "./network";
import { Tab } from "./tab";

const FLAGS: string[] = [
  ...quietChromium,
  "--no-sandbox",
  "--enable-bfcache",
  // The rest only save CPU time.
  "--disable-gpu",
  "--disable-smooth-scrolling",
  "--disable-site-isolation-trials",
  "--disable-features=RenderDocument",
  "--js-flags=--wasm-lazy-validation",
  "--renderer-process-limit=1",
  "--in-process-gpu",
  "--enable-features=NetworkServiceInProcess2",
];

export class Browser {
  private constructor(
    private readonly session: CDPSession,
    private readonly close: () => Promise<void>,
  ) {}

  static async launch(): Promise<Browser> {
    const executablePath = headlessShellPath();
    const browser = await puppeteer.launch({ executablePath, headless: "shell", args: FLAGS });
    return new Browser(await browser.target().createCDPSession(), () => browser.close());
  }

  /** `scripts` run in each page before the page's own. */
  async newProfile(origin: string, scripts: (() => void)[]): Promise<Profile> {
    const { browserContextId } = await this.session.send("Target.createBrowserContext");
    return new Profile(this.session, browserContextId, origin, scripts);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}

/** Cookies, a cache and tabs. One person after another uses it, as a new one costs a process. */
export class Profile {
  private readonly tabs: Tab[] = [];

  constructor(
    private readonly session: CDPSession,
    private readonly browserContextId: string,
    private readonly origin: string,
    private readonly scripts: (() => void)[],
  ) {}

  async tab(index: number): Promise<Tab> {
    this.tabs[index] ??= await this.newTab();
    return this.tabs[index];
  }

  /** The value of a Cookie header. */
  async cookies(): Promise<string> {
    const { browserContextId } = this;
    const { cookies } = await this.session.send("Storage.getCookies", { browserContextId });
    return cookies.map(({ name, value }) => `${name}=${value}`).join("; ");
  }

  async clearCookies(): Promise<void> {
    await this.session.send("Storage.clearCookies", { browserContextId: this.browserContextId });
  }

  async [Symbol.asyncDispose](): Promise<void> {
    const { browserContextId } = this;
    await this.session.send("Target.disposeBrowserContext", { browserContextId });
  }

  private async newTab(): Promise<Tab> {
    const { session, browserContextId } = this;
    const target = await session.send("Target.createTarget", {
      url: "about:blank",
      browserContextId,
    });
    const { targetInfo } = await session.send("Target.getTargetInfo", target);
    const tabSession = await session.connection()?.createSession(targetInfo);
    if (!tabSession) throw new Error("The browser has closed.");
    const tab = await Tab.attach(tabSession, this.origin + BLANK);
    for (const script of this.scripts) await tab.addScript(script);
    return tab;
  }
}
