import { expect } from "@playwright/test";
import Stripe from "stripe";
import { launchProxy } from "../../support/proxy";
import { test } from "../../support/shop";

for (const [guard, runs] of [
  ["key", 1],
  ["none", 3],
] as const) {
  test(`Stripe's SDK, losing two replies, makes ${runs} run(s) on /lab/${guard}`, async ({
    request,
    shop,
  }) => {
    let attempts = 0;
    await using proxy = await launchProxy(() => ({
      port: shop.port,
      path: `/lab/${guard}`,
      dropReply: ++attempts <= 2,
    }));
    // It talks to the loopback proxy alone, and its key is made up.
    const stripe = new Stripe("sk_test_local", {
      host: "127.0.0.1",
      port: proxy.port,
      protocol: "http",
      telemetry: false,
      maxNetworkRetries: 3,
    });

    const trial = crypto.randomUUID();
    const result = await stripe.rawRequest("POST", "/v1/charges", { trial, amount: 1850 });

    expect(attempts).toBe(3);
    expect(result).toMatchObject({ trial, run: expect.anything() });
    const counted = await request.get(`${shop.url}/lab/runs?trial=${trial}`);
    expect(await counted.json()).toMatchObject({ runs });
  });
}
