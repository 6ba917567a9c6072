import { readFileSync } from "node:fs";
import type { Page, Request } from "@playwright/test";
import { Site, Trial } from "../form/harness";
import {
  button,
  expect,
  expectState,
  forEach,
  LIBRARIES,
  note,
  Stage,
  TOKEN,
  test,
} from "./harness";

function requests(page: Page, part: string): Request[] {
  const seen: Request[] = [];
  page.on("request", (request) => request.url().includes(part) && seen.push(request));
  return seen;
}

function tokens(page: Page): Promise<string[]> {
  return page
    .locator("[name=onceform_token]")
    .evaluateAll((fields: HTMLInputElement[]) => fields.map(({ value }) => value).filter(Boolean));
}

function list(stage: Stage, length: number): string {
  return Array.from({ length }, (_, row) => stage.form({ row })).join("");
}

test("a redirect is followed", async ({ page, stage }) => {
  stage.answer({ status: 303, headers: { location: stage.publish("thanks", "<h2>Thanks</h2>") } });
  await stage.open();
  await button(page).dblclick();
  await expect(page).toHaveURL(/thanks/);
  expect(stage.runs()).toHaveLength(1);
});

test("an HTML answer becomes the page, with its scripts, links and forms, and Back leaves it", async ({
  page,
  stage,
}) => {
  const script = "<script>document.title = 'Ran'</script>";
  const body = `<h2>Order {run}</h2>${script}<a href="next">Next</a>${stage.form({ row: "b" })}`;
  stage.answer({ body: stage.document(body) });
  await stage.open();
  await button(page).click();
  await expect(page.locator("h1, h2")).toHaveText(["Order 1"]);
  await expect(page).toHaveTitle("Ran");
  await expect(page.locator("a")).toHaveJSProperty("pathname", stage.action("next"));
  stage.answerInPlace();
  await note(page).fill("coffee");
  await button(page).click();
  await expect(stage.out).toHaveText("Order 2");
  await page.evaluate(() => history.back());
  await expect(page.locator("h1")).toHaveText("Shop");
  expect(stage.runs().map((run) => run.row)).toEqual(["a", "b"]);
});

test("a download is saved, and the page stays", async ({ page, stage }) => {
  const headers = { "content-disposition": 'attachment; filename="ticket.html"' };
  stage.answer({ headers, body: "Ticket {run}" });
  await stage.open();
  const [download] = await Promise.all([page.waitForEvent("download"), button(page).click()]);
  expect(download.suggestedFilename()).toBe("ticket.html");
  expect(readFileSync(await download.path(), "utf8")).toBe("Ticket 1");
  await expectState(page, "done");
});

test("50 forms get their tokens in one request, and renew them in one", async ({ page }) => {
  await using site = await Site.launch({ TOKEN_TTL_MS: "4000" });
  const stage = new Stage(new Trial(site), page);
  stage.answerInPlace();
  const asked = requests(page, "/onceform/token");
  await stage.open(list(stage, 50));
  await expect.poll(async () => new Set(await tokens(page)).size).toBe(50);
  const first = await tokens(page);
  await expect.poll(async () => (await tokens(page)).some((it) => first.includes(it))).toBe(false);
  const sizes = asked.map((it) => new URL(it.url()).searchParams.getAll("action").length);
  expect(sizes.length).toBeGreaterThan(1);
  expect(new Set(sizes)).toEqual(new Set([50]));
  await button(page).nth(37).click();
  await expect(stage.out).toHaveText("Order 1");
  expect(stage.runs()[0].row).toBe("37");
});

test("forms past the batch's room get their token when they are sent", async ({ page, stage }) => {
  const asked = requests(page, "/onceform/token");
  await stage.open(list(stage, 130));
  expect([(await tokens(page)).length, asked.length]).toEqual([100, 1]);
  await button(page).last().click();
  await expect(stage.out).toHaveText("Order 1");
  expect([stage.runs()[0].row, asked.length]).toEqual(["129", 2]);
});

test("a form with no guard says so, and the others of its page work", async ({ page, stage }) => {
  const stray = '<form data-onceform id="stray" method="post" action="/nowhere"></form>';
  await stage.open(stage.form() + stray);
  await expectState(page.locator("#stray"), "misconfigured");
  await button(page).click();
  await expect(stage.out).toHaveText("Order 1");
});

test("the WASM loads with the first form, and forms may come and go", async ({ page, stage }) => {
  const wasm = requests(page, ".wasm");
  await stage.visit("");
  expect(wasm).toHaveLength(0);
  for (const [index, row] of ["a", "b"].entries()) {
    const granted = page.waitForResponse(TOKEN);
    await page.locator("#out").evaluate((out, html) => (out.innerHTML = html), stage.form({ row }));
    await granted;
    await note(page).fill("coffee");
    await button(page).click();
    await expect(stage.out).toHaveText(`Order ${index + 1}`);
  }
  expect(wasm).toHaveLength(1);
});

test("the page words the status line, and hears each state and the answer", async ({
  page,
  stage,
}) => {
  const words = (json: object): string =>
    `<script type="application/json" data-onceform-words>${JSON.stringify(json)}</script>`;
  const german = {
    done: "Fertig.",
    replayed: { message: "Schon gesendet.", button: "Noch einmal" },
    checkbox: { label: "Ja, wirklich" },
  };
  const fields = words({ done: "Bestellt." });
  await stage.open(words(german) + stage.form({ fields }));
  const heard = await page.evaluateHandle(() => {
    const heard: string[] = [];
    document.addEventListener("onceform:state", ({ detail }) => heard.push(detail.state));
    document.addEventListener("onceform:answer", async (event) => {
      event.preventDefault();
      heard.push(await event.detail.response.text());
    });
    return heard;
  });
  await button(page).click();
  await expect(page.getByRole("status")).toHaveText("Bestellt.");
  await expect.poll(() => heard.jsonValue()).toEqual(["sending", "done", "Order 1"]);
  await expect(stage.out).toHaveCount(0);
  await button(page).click();
  await expect(page.locator(".onceform-status")).toHaveText(
    /Schon gesendet.*wirklich.*Noch einmal/s,
  );
});

forEach(["a plain form", ...LIBRARIES], () => {
  test("a form clears itself after a success and keeps its message", async ({ page, stage }) => {
    await stage.open(stage.form({ attributes: "data-onceform-reset" }));
    for (const run of [1, 2]) {
      await note(page).fill("coffee");
      await expectState(page, "ready");
      await button(page).click();
      await expect(stage.out).toHaveText(`Order ${run}`);
      await expect(note(page)).toHaveValue("tea");
      await expect(page.getByRole("status")).toHaveText("Done.");
    }
    expect(stage.runs().map((run) => run.body)).toEqual(["note=coffee", "note=coffee"]);
  });
});

test("a form that clears itself keeps its text after a failure", async ({ page, stage }) => {
  stage.answer({ status: 500, headers: { "content-type": "text/plain" }, body: "Broken" });
  await stage.open(stage.form({ attributes: "data-onceform-reset" }));
  await note(page).fill("coffee");
  await button(page).click();
  await expect(stage.out).toHaveText("Broken");
  await expect(note(page)).toHaveValue("coffee");
});

test("an OnceForm clears itself too, and takes the same text again as new", async ({
  page,
  trial,
}) => {
  await trial.openRenewed(page, "/order", { clears: 1 });
  const usual = await note(page).inputValue();
  for (const _ of [1, 2]) {
    await note(page).fill("cocoa");
    await expectState(page, "ready");
    await button(page).click();
    await expect(note(page)).toHaveValue(usual);
    await expectState(page, "done");
  }
  expect(trial.runs()).toMatchObject([{ note: "cocoa" }, { note: "cocoa" }]);
});

test("beside a Leptos form, it guards its own and leaves that one alone", async ({
  page,
  stage,
  trial,
  posts,
}) => {
  await trial.openRenewed(page);
  const leptos = page.locator("form").first();
  const id = await leptos.getAttribute("data-onceform");
  await page.evaluate(
    async ([html, script]) => {
      document.body.insertAdjacentHTML("beforeend", html);
      await import(script);
    },
    [stage.form({ attributes: 'id="own"' }), "/onceform/client.js"],
  );
  await expect(page.locator("#own [name=onceform_token]")).toHaveValue(/./);
  await button(leptos).click();
  await expectState(leptos, "done");
  await button(page.locator("#own")).click();
  await expect(stage.out).toHaveText("Order 2");
  expect(await leptos.getAttribute("data-onceform")).toBe(id);
  expect(posts).toHaveLength(2);
});
