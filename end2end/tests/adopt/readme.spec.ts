import { join } from "node:path";
import { expect, type Page, test } from "@playwright/test";
import { Redis } from "../../support/redis";
import { Server } from "../../support/server";
import { freePort, launch, Service } from "../../support/service";

const adopted = (...path: string[]) => join(process.env.ADOPTED ?? "", ...path);

function leptosApp(name: string, redis: Redis) {
  return Server.launch(adopted(name, "leptos-form"), {
    REDIS_URL: redis.url,
    LEPTOS_OUTPUT_NAME: "leptos-form",
    LEPTOS_SITE_ROOT: adopted(name, "site"),
  });
}

async function openAndDoubleClick(page: Page, url: string) {
  await page.goto(url, { waitUntil: "networkidle" });
  await page.getByRole("button", { name: "Place order" }).dblclick({ delay: 40 });
}

for (const source of ["package", "git"]) {
  test(`a Leptos app with the kit from the ${source} takes a double click as one order`, async ({
    page,
  }) => {
    await using redis = await Redis.launch();
    await using app = await leptosApp(`leptos-${source}`, redis);
    await openAndDoubleClick(page, app.url);
    await expect(page.locator("output")).toHaveText("Order 1 is for 1.");
    await page.getByLabel("Quantity").fill("5");
    await page.getByRole("button", { name: "Place order" }).click();
    await expect(page.locator("output")).toHaveText("Order 2 is for 5.");
    expect(page.url()).toBe(`${app.url}/`);
  });

  test(`an axum app with the kit from the ${source} takes a double click as one order`, async ({
    page,
  }) => {
    const port = await freePort();
    const url = `http://127.0.0.1:${port}/`;
    const settings = { ADDRESS: `127.0.0.1:${port}` };
    await using _app = await launch(new Service(port, [adopted(`axum-${source}`)], settings));
    // The first click reaches the server, and its answer is held until the second has too.
    let posts = 0;
    let bothSent = () => {};
    const both = new Promise<void>((resolve) => (bothSent = resolve));
    await page.route(`${url}order`, async (route) => {
      const response = await route.fetch();
      if (++posts === 2) bothSent();
      await both;
      await route.fulfill({ response });
    });
    await page.goto(url);
    await page.evaluate(() => {
      const button = document.querySelector("button");
      button?.click();
      setTimeout(() => button?.click(), 300);
    });
    await expect(page.getByText("Order 1 is placed.")).toBeVisible();
    expect(posts).toBe(2);

    await page.goto(url);
    await page.getByRole("button").click();
    await expect(page.getByRole("heading", { name: "Already sent" })).toBeVisible();
    await expect(page.getByText("Order 1 is placed.")).toBeVisible();
    await page.getByRole("checkbox").check();
    await page.getByRole("button").click();
    await expect(page.getByText("Order 2 is placed.")).toBeVisible();
  });
}

test("without the README's lines, the same double click places two orders", async ({ page }) => {
  await using redis = await Redis.launch();
  await using app = await leptosApp("leptos-unguarded", redis);
  await openAndDoubleClick(page, app.url);
  await expect(page.locator("output")).toHaveText("Order 2 is for 1.");
});
