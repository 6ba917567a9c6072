// Clicks, reloads and Back in each of the three browser engines.
import { launchProxy } from "../../support/proxy";
import {
  type Browser,
  launchChromium,
  launchFirefox,
  type Point,
  type Tab,
} from "../../support/tab";
import { launchWebKit } from "../../support/webkit";
import { test as base, expect } from "./harness";

const SUBMIT = "form button[type=submit]";
const COUPON = "[name=coupon]";
const SURE = ".onceform-status input[type=checkbox]";
const AGAIN = ".onceform-status button";

const test = base.extend<{ scriptless: string }>({
  /** The order page, through a proxy that keeps its script from loading. */
  scriptless: async ({ trial }, use) => {
    const { port, url } = trial.site.server;
    await using proxy = await launchProxy((request) =>
      request.url?.startsWith("/pkg/") ? { port, path: "/pkg/missing" } : { port },
    );
    await use(trial.url("/order").replace(url, proxy.url));
  },
});

const browsers = { Firefox: launchFirefox, Chromium: launchChromium, WebKit: launchWebKit };

for (const [name, launch] of Object.entries(browsers)) {
  test.describe(`in ${name}`, () => {
    test.describe.configure({ mode: "default" });
    let browser: Browser;
    let tab: Tab;

    test.beforeAll(async () => {
      browser = await launch();
    });
    test.afterAll(() => browser[Symbol.asyncDispose]());
    test.beforeEach(async () => {
      tab = await browser.newTab();
    });
    test.afterEach(() => tab[Symbol.asyncDispose]());

    /** Polls from outside, since the page may be replaced meanwhile. */
    const expectIn = (script: string) => expect.poll(() => tab.evaluate(script).catch(() => null));
    const expectResult = (text: string) =>
      expectIn("document.querySelector('.result')?.textContent").toBe(text);
    const expectState = (state: string) =>
      expectIn("document.querySelector('.onceform-status').dataset.state").toBe(state);
    const open = async (url: string) => {
      await tab.goto(url);
      await expectIn("document.body.hasAttribute('data-hydrated')").toBe(true);
    };
    const middleOf = (selector: string) =>
      tab.evaluate(`(({ x, y, width, height }) => ({ x: x + width / 2, y: y + height / 2 }))(
        document.querySelector('${selector}').getBoundingClientRect())`) as Promise<Point>;
    const click = async (selector: string, count = 1) => tab.click(await middleOf(selector), count);
    const addCoupon = async () => {
      await click(COUPON);
      await tab.type("x");
    };
    const goBack = () => tab.evaluate("setTimeout(() => history.back())");

    test("a double click runs once, on a slow handler and on an instant one", async ({ trial }) => {
      await open(trial.url("/order"));
      await trial.hold();
      await click(SUBMIT, 2);
      await expectIn(`document.querySelector('${SUBMIT}').disabled`).toBe(true);
      await trial.release();
      await expectResult("Order 1: tea");

      await addCoupon();
      await click(SUBMIT, 2);
      await expectResult("Order 2: tea");
      await click(SUBMIT);
      await expectState("replayed");
      expect(trial.runs()).toHaveLength(2);
    });

    for (const script of ["with", "without"]) {
      test(`${script} the script, a repeat takes the checkbox and then the button`, async ({
        trial,
        scriptless,
      }) => {
        await (script === "with" ? open(trial.url("/order")) : tab.goto(scriptless));
        await click(SUBMIT);
        await expectState("done");
        await click(SUBMIT);
        await expectState("replayed");
        await tab.evaluate("window.asked = true");
        await click(AGAIN, 2);
        if (script === "without") await expectIn("!window.asked").toBe(true);
        await expectState("replayed");
        expect(trial.runs()).toHaveLength(1);

        await click(SURE);
        await click(AGAIN, 2);
        await expectResult("Order 2: tea");
        expect(trial.runs()).toHaveLength(2);
      });
    }

    test("without the script, a double click, a reload and Back run once", async ({
      trial,
      scriptless,
    }) => {
      await tab.goto(scriptless);
      await click(SUBMIT, 2);
      await expectResult("Order 1: tea");
      await tab.reload();
      await expectResult("Order 1: tea");
      await goBack();
      await expectState("ready");
      await click(SUBMIT);
      await expectState("replayed");
      await expectResult("Order 1: tea");
      expect(trial.runs()).toHaveLength(1);
    });

    test("a reload while pending finds the result, and leaves no button disabled", async ({
      trial,
    }) => {
      await open(trial.url("/order"));
      await trial.hold();
      await click(SUBMIT);
      await trial.started();
      await tab.reload();
      await trial.release();
      await expectResult("Order 1: tea");
      await expectIn("document.querySelectorAll('p > button:disabled').length").toBe(0);
      expect(trial.runs()).toHaveLength(1);
    });

    test("the same order from a freshly loaded page is shown as a repeat", async ({ trial }) => {
      await open(trial.url("/order"));
      await click(SUBMIT);
      await expectState("done");
      await tab.reload();
      await expectIn("document.body.hasAttribute('data-hydrated')").toBe(true);
      await click(SUBMIT);
      await expectState("replayed");
      await expectResult("Order 1: tea");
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
          await click(SUBMIT);
          await (when === "while pending" ? trial.started() : expectState("done"));
          await tab.evaluate("setTimeout(() => location.assign('/thanks'))");
          await expectIn("document.querySelector('h2')?.textContent").toBe("Thank you");
          await trial.release();
          await goBack();

          await expectResult("Order 1: tea");
          // A browser may decline to cache a page that has a request open.
          if (when === "after its answer") await expectIn("window.restored").toBe(true);
          await click(SUBMIT);
          await expectState("replayed");
          expect(trial.runs()).toHaveLength(1);
          await addCoupon();
          await click(SUBMIT);
          await expectResult("Order 2: tea");
        });
      }
    });
  });
}
