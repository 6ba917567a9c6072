// One tab: its toolbar, its input devices, and a way to look at its page.
import type { CDPSession } from "puppeteer-core";
import type { Point } from "../support/tab";
import type { Device } from "./habits";
import { watchScript } from "./view";
import { until } from "./wait";

export type Key = keyof typeof KEYS;

const KEYS = {
  Enter: { key: "Enter", code: "Enter", windowsVirtualKeyCode: 13, text: "\r" },
  Space: { key: " ", code: "Space", windowsVirtualKeyCode: 32, text: " " },
  Tab: { key: "Tab", code: "Tab", windowsVirtualKeyCode: 9 },
  SelectAll: { key: "a", code: "KeyA", modifiers: 2, commands: ["selectAll"] as string[] },
};

/** Chromium never answers some commands that reach a page just as it is replaced. */
const ANSWER_MS = 10_000;

export class Tab {
  /** Whether the browser's spinner is turning. */
  loading = false;
  private touch = false;
  /** For commands that may meet a page as it is replaced. */
  private readonly send: CDPSession["send"] = (method, params) =>
    this.session.send(method, params, { timeout: ANSWER_MS });

  private constructor(
    private readonly session: CDPSession,
    private readonly blank: string,
  ) {}

  /** `blank` is an empty page on the site's origin, where the tab waits while it is closed. */
  static async attach(session: CDPSession, blank: string): Promise<Tab> {
    const tab = new Tab(session, blank);
    // The page announces a submit before it answers the next look. The browser does so later.
    session.on("Page.frameRequestedNavigation", () => (tab.loading = true));
    session.on("Page.frameStartedLoading", () => (tab.loading = true));
    session.on("Page.frameStoppedLoading", () => (tab.loading = false));
    session.on("Page.javascriptDialogOpening", () => {
      session.send("Page.handleJavaScriptDialog", { accept: true }).catch(() => {});
    });
    await session.send("Page.enable");
    await session.send("Emulation.setFocusEmulationEnabled", { enabled: true });
    await tab.addScript(watchScript);
    await tab.clear();
    return tab;
  }

  /** Runs a function in every page from now on, before the page's own scripts. */
  async addScript(script: () => void): Promise<void> {
    await this.session.send("Page.addScriptToEvaluateOnNewDocument", { source: `(${script})()` });
  }

  async emulate({ width, height, touch }: Device, scripts: boolean): Promise<void> {
    this.touch = touch;
    const metrics = { width, height, mobile: touch, deviceScaleFactor: 1 };
    await this.session.send("Emulation.setDeviceMetricsOverride", metrics);
    await this.session.send("Emulation.setTouchEmulationEnabled", { enabled: touch });
    await this.session.send("Emulation.setScriptExecutionDisabled", { value: !scripts });
  }

  /** Runs a function in the page. Gives nothing if the page is replaced meanwhile. */
  async run<A extends unknown[], R>(script: (...args: A) => R, ...args: A): Promise<R | undefined> {
    const expression = `(${script})(...${JSON.stringify(args)})`;
    const answer = await this.send("Runtime.evaluate", { expression, returnByValue: true }).catch(
      () => undefined,
    );
    if (answer?.exceptionDetails) throw new Error(answer.exceptionDetails.exception?.description);
    return answer?.result.value;
  }

  async goTo(url: string): Promise<void> {
    await this.session.send("Page.navigate", { url });
  }

  /** Confirms the browser's question, if it asks whether to send a form again. */
  async reload(): Promise<void> {
    await this.retry(() => this.send("Page.reload"));
  }

  /** Says whether there was a page to go back to. */
  async back(): Promise<boolean> {
    return this.retry(async () => {
      const { entries, currentIndex } = await this.send("Page.getNavigationHistory");
      // The first entry is the blank page.
      if (currentIndex < 2) return false;
      const entryId = entries[currentIndex - 1].id;
      await this.send("Page.navigateToHistoryEntry", { entryId });
      return true;
    });
  }

  /** As good as closing it: its page, history and storage go. */
  async clear(): Promise<void> {
    const { blank } = this;
    await until("the tab to clear", async () => {
      await this.goTo(blank);
      return this.run((url) => {
        if (location.href !== url) return false;
        sessionStorage.clear();
        return true;
      }, blank);
    });
    await this.retry(() => this.send("Page.resetNavigationHistory"));
  }

  /** Brings the mouse there, if there is one. */
  async point(at: Point): Promise<void> {
    if (this.touch) return;
    await delivered([this.send("Input.dispatchMouseEvent", { type: "mouseMoved", ...at })]);
  }

  /** A click or a tap. `count` is its place in a double or triple click. */
  async press(at: Point, count = 1): Promise<void> {
    const mouse = { ...at, button: "left", clickCount: count } as const;
    await delivered(
      this.touch
        ? [
            this.send("Input.dispatchTouchEvent", { type: "touchStart", touchPoints: [at] }),
            this.send("Input.dispatchTouchEvent", { type: "touchEnd", touchPoints: [] }),
          ]
        : [
            this.send("Input.dispatchMouseEvent", { type: "mousePressed", ...mouse }),
            this.send("Input.dispatchMouseEvent", { type: "mouseReleased", ...mouse }),
          ],
    );
  }

  async key(name: Key): Promise<void> {
    await delivered([
      this.send("Input.dispatchKeyEvent", { type: "keyDown", ...KEYS[name] }),
      this.send("Input.dispatchKeyEvent", { type: "keyUp", ...KEYS[name] }),
    ]);
  }

  /** Enters text where the caret is, as a phone's keyboard does. */
  async type(text: string): Promise<void> {
    await delivered([this.send("Input.insertText", { text })]);
  }

  async screenshot(): Promise<Buffer> {
    const { data } = await this.retry(() => this.send("Page.captureScreenshot"));
    return Buffer.from(data, "base64");
  }

  /** Chromium refuses toolbar commands for a moment while it swaps one page for the next. */
  private async retry<T>(command: () => Promise<T>): Promise<T> {
    const attempt = (): Promise<[T] | undefined> =>
      command().then(
        (value) => [value],
        () => undefined,
      );
    return (await until("the browser to take a command", attempt))[0];
  }
}

/** Input that meets a page as it is replaced is lost, as a person's would be. */
async function delivered(events: Promise<unknown>[]): Promise<void> {
  await Promise.allSettled(events);
}
