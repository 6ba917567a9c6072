import { type APIRequestContext, type APIResponse, expect, test } from "@playwright/test";
import { Redis } from "../../support/redis";
import { SECRET, type Server } from "../../support/server";
import { Checkout, launchShop } from "../../support/shop";

const ADMIN = "an admin token for tests, 32 bytes or more";

/** A submission to the lab's token guard, which has no other guard behind it. */
async function submission(client: APIRequestContext, { url }: Server, delay_ms = 0) {
  const { token } = await (await client.get(`${url}/onceform/token?action=/lab/token`)).json();
  const form = { trial: crypto.randomUUID(), delay_ms, onceform_token: token };
  return {
    token,
    send: (): Promise<APIResponse> => client.post(`${url}/lab/token`, { form, maxRetries: 1 }),
    runs: async (): Promise<number> =>
      (await (await client.get(`${url}/lab/runs?trial=${form.trial}`, { maxRetries: 1 })).json())
        .runs,
    /** Sends it from a client that can be made to hang up. */
    start: async (): Promise<AbortController> => {
      const { cookies } = await client.storageState();
      const cookie = cookies.map(({ name, value }) => `${name}=${value}`).join("; ");
      const body = new URLSearchParams({ ...form, delay_ms: `${delay_ms}` });
      const leave = new AbortController();
      const sent = fetch(`${url}/lab/token`, {
        method: "POST",
        headers: { cookie },
        body,
        signal: leave.signal,
      });
      sent.catch(() => "it is meant to be cut off");
      return leave;
    },
  };
}

test("with Redis down, nothing runs and the answer is a quick 503", async ({ request }) => {
  await using redis = await Redis.launch();
  await using shop = await launchShop({ REDIS_URL: redis.url });
  const ready = async () => (await request.get(`${shop.url}/ready`)).status();
  const { send, runs } = await submission(request, shop);
  expect(await ready()).toBe(200);

  await redis.stop();
  const started = performance.now();
  const refused = await send();
  expect(performance.now() - started).toBeLessThan(2000);
  expect(refused.status()).toBe(503);
  expect(refused.headers()).toHaveProperty("retry-after");
  expect((await refused.json()).code).toBe("store-unavailable");
  expect(await runs()).toBe(0);
  expect(await ready()).toBe(503);

  await redis.start();
  await expect.poll(ready).toBe(200);
  expect((await (await submission(request, shop)).send()).status()).toBe(200);
});

test("an order sent while Redis is down goes through once it is back, empty", async ({ page }) => {
  await using redis = await Redis.launch();
  await using shop = await launchShop({ REDIS_URL: redis.url });
  const checkout = await Checkout.open(page, shop);
  await redis.stop();
  const refused = page.waitForResponse((response) => response.status() === 503);
  await checkout.button.click();
  await refused;
  expect(await checkout.orders()).toEqual([]);
  await redis.start();
  await checkout.expectOrders(1, "$9,981.50");
});

test("an order whose server dies mid-run is resumed, and placed once", async ({ page }) => {
  await using shop = await launchShop({ ONCEFORM_LEASE: "1" });
  const checkout = await Checkout.open(page, shop);
  await checkout.slowHandler();
  await checkout.button.click();
  await expect.poll(() => shop.log).toContain("slowing the handler");
  await shop.restart();
  await checkout.expectOrders(1, "$9,981.50");
});

test("SIGTERM lets a handler finish, even one whose client has left", async ({ request }) => {
  await using shop = await launchShop();
  const { start, send, runs } = await submission(request, shop, 2000);
  const client = await start();
  await expect.poll(runs).toBe(1);
  client.abort();
  expect(await shop.stop("SIGTERM")).toBe(0);

  await shop.start();
  expect((await send()).headers()["idempotent-replayed"]).toBe("true");
  expect(await runs()).toBe(1);
});

test("an unknown outcome is logged, counted, and settled by an admin alone", async ({
  request,
}) => {
  await using shop = await launchShop({
    ONCEFORM_LEASE: "1",
    SHOP_ADMIN_TOKEN: ADMIN,
    RUST_LOG: "debug",
  });
  const { token, start, send, runs } = await submission(request, shop, 30_000);
  await start();
  await expect.poll(runs).toBe(1);
  await shop.restart();
  expect((await (await send()).json()).code).toBe("outcome-unknown");
  const metrics = await (await request.get(`${shop.url}/metrics`)).text();
  expect(metrics).toContain('outcome="outcome-unknown"} 1');
  expect(metrics).toContain("onceform_store_seconds_bucket");

  const logged = () => shop.log.match(/\/admin\/submissions\/\S+/)?.[0];
  await expect.poll(logged).toBeDefined();
  const record = shop.url + logged();
  const data = { outcome: "ran", result: { checked: true } };
  const wrong = { authorization: `Bearer ${SECRET}` };
  expect((await request.get(record)).status()).toBe(401);
  expect((await request.post(`${record}/settle`, { data, headers: wrong })).status()).toBe(401);

  const headers = { authorization: `Bearer ${ADMIN}` };
  expect(await (await request.get(record, { headers })).json()).toEqual({ state: "unknown" });
  expect((await request.post(`${record}/settle`, { data, headers })).status()).toBe(204);
  expect(await (await send()).json()).toEqual({ checked: true });
  expect(await runs()).toBe(1);
  for (const secret of [token, ADMIN, SECRET]) expect(shop.log).not.toContain(secret);

  await shop.restart({ SHOP_ADMIN_TOKEN: undefined });
  expect((await request.get(record, { headers, maxRetries: 1 })).status()).toBe(404);
});

test("a retry across a change of secret replays", async ({ request }) => {
  await using shop = await launchShop();
  const { send, runs } = await submission(request, shop);
  const first = await (await send()).json();
  await shop.restart({ ONCEFORM_SECRET: "n".repeat(32) });
  expect((await (await send()).json()).code).toBe("token-invalid");
  await shop.restart({ ONCEFORM_PREVIOUS_SECRETS: `${"o".repeat(32)}, ${SECRET}` });
  expect(await (await send()).json()).toEqual(first);
  expect(await runs()).toBe(1);
});
