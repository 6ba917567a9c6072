import { expect, test } from "@playwright/test";
import { freePort } from "../../support/service";
import { launchShop } from "../../support/shop";

const bad: [name: string, value: string, fix: RegExp][] = [
  ["LEPTOS_SITE_ADDR", "3000", /127\.0\.0\.1:3000/],
  ["ONCEFORM_SECRET", "hunter2", /32 random bytes/],
  ["ONCEFORM_PREVIOUS_SECRETS", `${"x".repeat(32)},hunter2`, /32 bytes/],
  ["ONCEFORM_TOKEN_TTL", "15m", /seconds/],
  ["ONCEFORM_LEASE", "0", /from 1 to/],
  ["ONCEFORM_WAIT", "-1", /from 0 to/],
  ["SHOP_LAB", "maybe", /1 for on/],
  ["SHOP_ADMIN_TOKEN", "hunter2", /32 random bytes/],
  ["ZOOKEEPER_URL", "127.0.0.1", /host:port/],
  ["REDIS_URL", "http://user:hunter2@127.0.0.1", /redis:/],
  ["DATABASE_URL", "oracle://user:hunter2@127.0.0.1/shop", /postgres:/],
  ["DATABASE_URL", "sqlite::memory:", /sqlite:FILE/],
  ["DATABASE_URL", "sqlite:no/such/folder/shop.db", /check/],
];

async function expectRefusal(name: string, value: string, fix: RegExp): Promise<void> {
  const output = await launchShop({ [name]: value }).then(
    (shop) => shop[Symbol.asyncDispose]().then(() => "it started"),
    (error: Error) => error.message,
  );
  expect(output).toContain("ended with 1");
  expect(output).toContain(name);
  expect(output).toMatch(fix);
  expect(output).not.toContain("hunter2");
}

for (const [name, value, fix] of bad) {
  test(`${name}=${value} stops start-up with the fix`, () => expectRefusal(name, value, fix));
}

for (const [name, scheme] of [
  ["REDIS_URL", "redis"],
  ["DATABASE_URL", "postgres"],
]) {
  test(`a ${name} that nothing answers stops start-up, and keeps its password`, async () => {
    await expectRefusal(name, `${scheme}://user:hunter2@127.0.0.1:${await freePort()}`, /running/);
  });
}
