import { expect } from "@playwright/test";
import Stripe from "stripe";
import { launchProxy } from "../../support/proxy";
import { test } from "../../support/shop";

test("Stripe's SDK raises its own typed errors on the kit's refusals", async ({ shop }) => {
  let anonymous = false;
  await using proxy = await launchProxy((incoming) => {
    if (anonymous) delete incoming.headers.authorization;
    return { port: shop.port, path: "/lab/key" };
  });
  // It talks to the loopback proxy alone, and its key is made up.
  const stripe = new Stripe("sk_test_local", {
    host: "127.0.0.1",
    port: proxy.port,
    protocol: "http",
    telemetry: false,
    maxNetworkRetries: 0,
  });
  const trial = crypto.randomUUID();
  const charge = (idempotencyKey: string, amount = 1850) =>
    stripe.rawRequest("POST", "/v1/charges", { trial, amount }, { idempotencyKey });

  await charge(trial);
  // The SDK picks the class by status, and has none of its own for a 422.
  await expect(charge(trial, 1)).rejects.toMatchObject({
    type: "StripeAPIError",
    rawType: "idempotency_error",
    code: "content-changed",
    message: expect.stringContaining("already used"),
  });
  await expect(charge("k".repeat(256))).rejects.toThrow(Stripe.errors.StripeIdempotencyError);
  anonymous = true;
  await expect(charge(trial)).rejects.toThrow(Stripe.errors.StripeAuthenticationError);
});
