// Playwright can't drive a stock Firefox, and turns Chromium's back/forward cache off.
import puppeteer, { type Browser, type LaunchOptions, type Page } from "puppeteer-core";
import { chromiumPath, firefoxPath, quietChromium } from "../../support/browsers";
import { expect, test } from "./harness";

const SUBMIT = "form button[type=submit]";

const browsers: Record<string, () => LaunchOptions> = {
  Firefox: () => ({
    browser: "firefox",
    executablePath: firefoxPath(),
    // Automation turns the cache off here too.
    extraPrefsFirefox: { "fission.bfcacheInParent": true },
  }),
  Chromium: () => ({ executablePath: chromiumPath(), args: [...quietChromium, "--no-sandbox"] }),
};

for (const [name, options] of Object.entries(browsers)) {
  test.describe(`in ${name}`, () => {
    test.describe.configure({ mode: "default" });
    let browser: Browser;
    let tab: Page;

    test.beforeAll(async () => {
      browser = await puppeteer.launch(options());
    });
    test.afterAll(() => browser.close());
    test.beforeEach(async () => {
      tab = await browser.newPage();
    });
    test.afterEach(() => tab.close());

    /** Polls from outside, since the page may be replaced meanwhile. */
    const expectIn = (script: string) => expect.poll(() => tab.evaluate(script).catch(() => null));
    const expectResult = (text: string) =>
      expectIn("document.querySelector('.result')?.textContent").toBe(text);
    const expectState = (state: string) =>
      expectIn("document.querySelector('.onceform-status').dataset.state").toBe(state);
    const open = async (url: string) => {
      await tab.goto(url);
      await tab.waitForSelector("body[data-hydrated]");
    };

    test("a double click runs once, on a slow handler and on an instant one", async ({ trial }) => {
      await open(trial.url("/order"));
      await trial.hold();
      await tab.click(SUBMIT, { count: 2 });
      await expectIn(`document.querySelector('${SUBMIT}').disabled`).toBe(true);
      await trial.release();
      await expectResult("Order 1: tea");

      await tab.type("[name=coupon]", "x");
      await tab.click(SUBMIT);
      await expectResult("Order 2: tea");
      await tab.click(SUBMIT);
      await expectState("replayed");
      expect(trial.runs()).toHaveLength(2);
    });

    test("a reload while pending finds the result, and leaves no button disabled", async ({
      trial,
    }) => {
      await open(trial.url("/order"));
      await trial.hold();
      await tab.click(SUBMIT);
      await trial.started();
      await tab.reload();
      await trial.release();
      await expectResult("Order 1: tea");
      await expectIn("document.querySelectorAll(':disabled').length").toBe(0);
      expect(trial.runs()).toHaveLength(1);
    });

    test.describe("the back/forward cache", () => {
      // Chromium declines to cache about one page in thirty, and doesn't say why.
      test.describe.configure({ retries: 3 });

      for (const when of ["after its answer", "while pending"]) {
        test(`a form that was left ${when} is usable after Back, and still spent`, async ({
          trial,
        }) => {
          await open(trial.url("/order"));
          await tab.evaluate(
            "addEventListener('pageshow', (event) => (window.restored = event.persisted))",
          );
          if (when === "while pending") await trial.hold();
          await tab.click(SUBMIT);
          await (when === "while pending" ? trial.started() : expectState("done"));
          await tab.evaluate("setTimeout(() => location.assign('/thanks'))");
          await expectIn("document.querySelector('h2')?.textContent").toBe("Thank you");
          await trial.release();
          await tab.evaluate("setTimeout(() => history.back())");

          await expectResult("Order 1: tea");
          // A browser may decline to cache a page that has a request open.
          if (when === "after its answer") await expectIn("window.restored").toBe(true);
          await tab.click(SUBMIT);
          await expectState("replayed");
          expect(trial.runs()).toHaveLength(1);
          await tab.type("[name=coupon]", "x");
          await tab.click(SUBMIT);
          await expectResult("Order 2: tea");
        });
      }
    });
  });
}
