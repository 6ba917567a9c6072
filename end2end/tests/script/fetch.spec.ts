import type { Page } from "@playwright/test";
import type { Once } from "../../../onceform/assets/client";
import { dropNextResponse, expect, type Stage, test } from "./harness";

declare const once: Once;

const KEYED = "**/keyed/**";

/** Opens a page with no forms, where `once` is the client's. Gives a keyed route's path. */
async function open(stage: Stage): Promise<string> {
  await stage.visit("");
  await stage.page.evaluate(
    async (script) => void Object.assign(window, await import(script)),
    "/onceform/client.js",
  );
  return `/keyed/${stage.trial.name}/a`;
}

function post(page: Page, url: string, retries?: number): Promise<[number, string]> {
  return page.evaluate(
    async ([url, retries]) => {
      const response = await once.fetch(url, { method: "POST", body: "tea", retries });
      return [response.status, await response.text()];
    },
    [url, retries] as const,
  );
}

test("a Request keeps its key and its body through a lost response, with no WASM", async ({
  page,
  stage,
  posts,
}) => {
  const url = await open(stage);
  await dropNextResponse(page, KEYED);
  const [text, loaded] = await page.evaluate(async (url) => {
    const response = await once.fetch(new Request(url, { method: "POST", body: "tea" }));
    return [
      await response.text(),
      performance.getEntriesByType("resource").map(({ name }) => name),
    ];
  }, url);
  expect(text).toBe("Order 1");
  expect(`${loaded}`).not.toContain(".wasm");
  expect(await post(page, url)).toEqual([200, "Order 2"]);
  const [first, retry, next] = posts.map((request) => request.headers()["idempotency-key"]);
  expect([retry === first, next === first]).toEqual([true, false]);
  expect(stage.runs().map((run) => run.body)).toEqual(["tea", "tea"]);
});

test("calls that share a key take effect once", async ({ page, stage }) => {
  const texts = await page.evaluate(
    (url) => {
      const init = { method: "POST", body: "tea", key: once.key() };
      return Promise.all([1, 2, 3].map(async () => (await once.fetch(url, init)).text()));
    },
    await open(stage),
  );
  expect(texts).toEqual(["Order 1", "Order 1", "Order 1"]);
});

for (const [name, headers] of Object.entries<Record<string, string>>({
  seconds: { "retry-after": "2" },
  "a date on the server's clock": {
    date: "Mon, 01 Jan 2001 00:00:00 GMT",
    "retry-after": "Mon, 01 Jan 2001 00:00:02 GMT",
  },
})) {
  test(`it waits for a Retry-After that is ${name}`, async ({ page, stage }) => {
    const url = await open(stage);
    await page.route(KEYED, (route) => route.fulfill({ status: 503, headers }), { times: 1 });
    const started = performance.now();
    expect(await post(page, url)).toEqual([200, "Order 1"]);
    expect(performance.now() - started).toBeGreaterThan(2000);
  });
}

test("a kept error is given back, and a running first request uses no retry", async ({
  page,
  stage,
  posts,
}) => {
  const url = await open(stage);
  stage.answer({ status: 503, body: "Closed" });
  expect(await post(page, url)).toEqual([503, "Closed"]);
  expect([posts.length, stage.runs().length]).toEqual([2, 1]);
  stage.answerInPlace();
  const running = {
    status: 409,
    contentType: "application/problem+json",
    json: { code: "in-progress" },
  };
  await page.route(KEYED, (route) => route.fulfill(running), { times: 1 });
  expect(await post(page, url, 0)).toEqual([200, "Order 2"]);
});

test("it ends when its retries run out, and at once when it is aborted", async ({
  page,
  stage,
  posts,
}) => {
  const url = await open(stage);
  await page.route(KEYED, (route) => route.abort(), { times: 2 });
  await expect(post(page, url, 1)).rejects.toThrow(/Failed to fetch/);
  await page.route(KEYED, (route) =>
    route.fulfill({ status: 429, headers: { "retry-after": "200" } }),
  );
  const reason = await page.evaluate((url) => {
    const request = new Request(url, { method: "POST", signal: AbortSignal.timeout(1000) });
    return once.fetch(request).catch((error: Error) => error.name);
  }, url);
  expect([reason, posts.length]).toEqual(["TimeoutError", 3]);
});

test("an attempt that outlasts the timeout is retried", async ({ page, stage }) => {
  const url = await open(stage);
  await page.route(KEYED, () => {}, { times: 1 });
  const text = await page.evaluate(
    async (url) => (await once.fetch(url, { method: "POST", timeout: 1000 })).text(),
    url,
  );
  expect(text).toBe("Order 1");
});
