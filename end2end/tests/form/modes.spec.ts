// Rules that hold alike with the WASM, before it loads and without JavaScript.
import type { Page } from "@playwright/test";
import { inEachMode } from "../../support/modes";
import { launchProxy } from "../../support/proxy";
import {
  button,
  expect,
  expectState,
  hydrated,
  note,
  ORDER,
  result,
  sendAgain,
  test,
  tickBox,
} from "./harness";

inEachMode((wasm, script) => {
  const open = async (page: Page, url: string): Promise<void> => {
    await page.goto(url);
    if (wasm) await hydrated(page);
  };
  /** Leaves it to the server to tell a repeat. */
  const forgetOnEachLoad = async (page: Page): Promise<void> => {
    if (wasm) await page.addInitScript(() => sessionStorage.clear());
  };

  for (const [what, query, name] of [
    ["the same submit", {}, "Place order"],
    ["another CSRF value and another spot of an image button", { foreign: 1 }, "Buy"],
  ] as const) {
    test(`after a lost answer, a new page and ${what} show the first result`, async ({
      page,
      trial,
    }) => {
      let isLosing = true;
      const { port, url: direct } = trial.site.server;
      await using proxy = await launchProxy(({ method }) => ({
        port,
        dropReply: isLosing && method === "POST",
      }));
      const url = trial.url("/order", query).replace(direct, proxy.url);
      const press = (x: number) => button(page, name).click({ position: { x, y: 5 } });
      await forgetOnEachLoad(page);
      await open(page, url);
      await press(5);
      if (wasm) await expectState(page, "retrying");
      else await expect(page.locator("form")).toHaveCount(0);
      await open(page, url);
      isLosing = false;
      await press(30);
      await expectState(page, "replayed");
      await expect(result(page)).toHaveText("Order 1: tea");

      // Without its tick, this sends nothing new.
      await button(page, "Send as new").click();
      await expectState(page, "replayed");
      expect(trial.runs()).toHaveLength(1);
      await sendAgain(page);
      await expect(result(page)).toHaveText("Order 2: tea");
    });
  }

  test("a form with a CSRF field and an image button stays spent", async ({ page, trial }) => {
    await open(page, trial.url("/order", { foreign: 1 }));
    await button(page, "Buy").click({ position: { x: 5, y: 5 } });
    await expectState(page, "done");
    await button(page, "Buy").click({ position: { x: 60, y: 5 } });
    await expectState(page, "replayed");
    expect(trial.runs()).toHaveLength(1);
  });

  test("after an answer that sets a cookie, Back to a page that is never stored runs once", async ({
    page,
    trial,
  }) => {
    await page.route("**/order?*", async (route) => {
      const response = await route.fetch();
      const headers = { ...response.headers(), "cache-control": "no-store" };
      await route.fulfill({ response, headers });
    });
    await forgetOnEachLoad(page);
    await open(page, trial.url("/order", { ending: "sign-in" }));
    await button(page).click();
    await expect(page).toHaveURL(/thanks/);
    await page.goBack();
    if (wasm) {
      // The router went back without loading the page.
      await page.reload();
      await hydrated(page);
    }
    await button(page).click();
    if (!wasm) await page.getByRole("link", { name: "See the result" }).click();
    await expect(page).toHaveURL(/thanks/);
    expect(trial.runs()).toHaveLength(1);
  });

  test("a handler that panics after its effect is called unknown", async ({ page, trial }) => {
    await open(page, trial.url("/order", { ending: "panic" }));
    await button(page).click();
    await expect(tickBox(page)).toBeVisible();
    await expect(page.locator("body")).toContainText("can't tell whether");
    const again = wasm ? () => button(page).click() : () => page.reload();
    await Promise.all([page.waitForResponse(ORDER), again()]);
    await expect(page.locator("body")).toContainText("can't tell whether");
    expect(trial.runs()).toHaveLength(1);
  });

  test("no card and no one-time code is written into the page or its storage", async ({
    page,
    trial,
  }) => {
    await open(page, trial.url("/order", { foreign: 1, ending: "fail" }));
    await note(page).fill("coffee");
    await page.getByLabel("Number").fill("secret1");
    await page.getByLabel("Code").fill("secret2");
    await button(page).click();
    await expect(tickBox(page)).toBeVisible();
    await expect(note(page)).toHaveValue("coffee");
    expect(await page.content()).not.toMatch(/secret\d/);
    expect(await page.evaluate(() => JSON.stringify(sessionStorage))).not.toMatch(/secret\d/);
  });

  if (wasm) return;

  for (const first of ["saved", "refused"]) {
    test(`a reloaded result page of a ${first} note never overwrites another tab's unseen`, async ({
      page,
      context,
      trial,
    }) => {
      const other = await context.newPage();
      const save = async (tab: Page, text: string, state: string): Promise<void> => {
        await note(tab).fill(text);
        await button(tab, "Save").click();
        await expectState(tab, state);
      };
      await page.goto(trial.url("/note"));
      if (first === "saved") await save(page, "mine", "done");
      await other.goto(trial.url("/note"));
      await save(other, "theirs", "done");
      if (first === "refused") await save(page, "mine", "failed");

      await page.reload();
      await expect(note(page)).toHaveValue(first === "saved" ? "theirs" : "mine");
      await Promise.all([page.waitForResponse("**/api/note"), button(page, "Save").click()]);
      if (first === "refused") await expect(page.locator(".error")).toContainText("theirs");
      expect(trial.runs().at(-1)).toEqual({ note: "theirs" });
    });
  }

  if (!script) return;

  test('"Try again" survives a handler that cancels each submit and repeats it later', async ({
    page,
    trial,
  }) => {
    await page.addInitScript(() => {
      let isProven = false;
      addEventListener("submit", (event) => {
        if (isProven) return;
        event.preventDefault();
        setTimeout(() => {
          isProven = true;
          (event.target as HTMLFormElement).requestSubmit(event.submitter);
        }, 150);
      });
    });
    await page.goto(trial.url("/order", { ending: "fail" }));
    await button(page).click();
    await expectState(page, "failed");
    await sendAgain(page, "Try again");
    await trial.started(2);
  });
});
