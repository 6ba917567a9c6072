import { expect, type Locator } from "@playwright/test";
import { expectAccessible } from "../../support/axe";
import { launchShop, serviceAddress, test } from "../../support/shop";

async function fire(row: Locator): Promise<(string | undefined)[]> {
  await row.getByRole("button", { name: "Fire duplicates" }).click();
  await expect(row.getByRole("status")).toContainText("in the database");
  return row
    .getByRole("listitem")
    .evaluateAll((lines) => lines.map((line) => line.dataset.outcome));
}

test("the unguarded row runs every copy, and each guard runs one", async ({ page, redis }) => {
  const ZOOKEEPER_URL = serviceAddress("ZOOKEEPER");
  await using shop = await launchShop({ REDIS_URL: redis.url, ZOOKEEPER_URL });
  await page.goto(shop.url);
  await page.getByRole("link", { name: "Lab" }).click();
  await page.getByLabel("Work takes").selectOption("100");

  const guards: { name: string }[] = await (
    await page.request.get(`${shop.url}/lab/guards`)
  ).json();
  await expect(page.locator(".guard")).toHaveCount(guards.length);
  for (const { name } of guards) {
    const row = page.locator(`#${name}`);
    const outcomes = await fire(row);
    const runs = name === "none" ? 5 : 1;
    await expect(row.getByRole("status"), name).toContainText(`5 requests, ${runs} run`);
    expect(
      outcomes.filter((outcome) => outcome === "ran"),
      name,
    ).toHaveLength(runs);
    expect(outcomes, name).not.toContain("failed");
  }
  await expect(page.locator("#payment").getByRole("status")).toContainText("took 1 charge.");
  await expectAccessible(page);
});

test("the timeline tells a copy that waited from one that came late", async ({ page, shop }) => {
  await page.emulateMedia({ colorScheme: "dark" });
  await page.goto(`${shop.url}/lab`);
  await page.getByLabel("Copies at once").selectOption("2");
  await page.getByLabel("Then a late copy").selectOption("yes");
  expect((await fire(page.locator("#token"))).sort()).toEqual(["ran", "replayed", "waited"]);
  await expectAccessible(page);
});

test("of 20 copies, those that the browser held back are not said to wait", async ({
  page,
  shop,
}) => {
  await page.goto(`${shop.url}/lab`);
  await page.getByLabel("Copies at once").selectOption("20");
  await page.getByLabel("Work takes").selectOption("2000");
  for (const [guard, rivals] of [
    ["token", "waited"],
    ["key", "waited"],
    ["dedup", "waited"],
    ["version", "lost"],
    ["state", "lost"],
  ]) {
    const outcomes = await fire(page.locator(`#${guard}`));
    const expected = ["ran", ...Array(5).fill(rivals), ...Array(14).fill("replayed")];
    expect(outcomes.sort(), guard).toEqual(expected.sort());
  }
  await expect(page.locator("#version")).toContainText("worked and lost");
});

test("if the list of guards doesn't load, the lab says so and can try again", async ({
  page,
  shop,
}) => {
  await page.route("**/lab/guards", (route) => route.fulfill({ status: 502 }), { times: 1 });
  await page.goto(`${shop.url}/lab`);
  await expect(page.getByRole("alert")).toContainText("didn't load");
  await expectAccessible(page);
  await page.getByRole("button", { name: "Try again" }).click();
  expect(await fire(page.locator("#unique"))).toContain("ran");
  await expect(page.getByRole("alert")).toHaveCount(0);
});

test("with no wait allowed, the timeline shows the refusal", async ({ page }) => {
  await using shop = await launchShop({ ONCEFORM_WAIT: "0" });
  await page.goto(`${shop.url}/lab`);
  await page.getByLabel("Copies at once").selectOption("2");
  await page.getByLabel("Work takes").selectOption("2000");
  expect((await fire(page.locator("#key"))).sort()).toEqual(["ran", "refused"]);
  await expect(page.locator("#key")).toContainText("in-progress");
});

test("a guard whose service isn't configured says how to turn it on", async ({ page }) => {
  await using shop = await launchShop();
  await page.goto(`${shop.url}/lab`);
  for (const [guard, setting] of [
    ["redis-lock", "REDIS_URL"],
    ["zookeeper-lock", "ZOOKEEPER_URL"],
  ]) {
    await expect(page.locator(`#${guard}`)).toContainText(setting);
    await expect(page.locator(`#${guard}`).getByRole("button")).toBeDisabled();
  }
});
