import { expect, type Locator, type Page, test } from "@playwright/test";
import { type Booking, launchBooking } from "../../support/booking";
import { aim, button, dropNextResponse, expectState } from "./harness";

async function bookings(page: Page): Promise<Booking[]> {
  return (await page.request.get(new URL("/bookings.json", page.url()).href)).json();
}

/** Tries to book five seats, and checks what the form then shows. */
async function overbook(tour: Locator): Promise<void> {
  await tour.getByLabel("Name").fill("Ada <b>");
  await tour.getByLabel("Seats").fill("5");
  await button(tour, "Book").click();
  await expect(tour.getByLabel("Seats")).toHaveAccessibleDescription("Enter a number from 1 to 4.");
  await expect(tour.getByLabel("Seats")).toBeFocused();
  await expect(tour.getByLabel("Name")).toHaveValue("Ada <b>");
}

for (const htmx of [2, 4] as const) {
  test(`on htmx ${htmx}, a visitor corrects a mistake, books once, books again and cancels`, async ({
    page,
  }) => {
    await using site = await launchBooking(htmx);
    const asked: string[] = [];
    page.on("request", (it) => it.url().includes("/onceform/token") && asked.push(it.url()));
    await Promise.all([page.waitForResponse("**/onceform/token?*"), page.goto(site.url)]);
    await expect(page.locator("form[data-state=ready]")).toHaveCount(50);
    const tour = page.locator("#tour-37");
    await overbook(tour);
    expect(asked).toHaveLength(1);

    await tour.getByLabel("Seats").fill("2");
    await dropNextResponse(page, "**/book");
    const click = await aim(button(tour, "Book"));
    await click();
    await click(2);
    await expect(page.locator("#bookings p").first()).toHaveText("Tour 37: 2 for Ada <b>");
    await expectState(tour, "replayed");
    await click();

    await tour.getByLabel("Name").fill("Bo");
    await button(tour, "Book").click();
    await expect(page.locator("#bookings li")).toHaveCount(2);
    await page.getByLabel("I can't come").first().check();
    await button(page, "Cancel").first().dblclick();
    await expect(page.locator("#bookings strong")).toHaveCount(1);
    expect(await bookings(page)).toEqual([
      { number: 1, tour: 37, name: "Ada <b>", seats: 2, cancelled: true },
      { number: 2, tour: 37, name: "Bo", seats: 1, cancelled: false },
    ]);
  });

  test(`on htmx ${htmx}, an older tab that repeats a booking is told, and lists it`, async ({
    context,
  }) => {
    await using site = await launchBooking(htmx);
    const tabs = [await context.newPage(), await context.newPage()];
    for (const tab of tabs) await tab.goto(site.url);
    for (const tab of tabs) {
      await expect(tab.locator("#tour-1 form")).toHaveAttribute("data-state", "ready");
      await tab.getByLabel("Name").first().fill("Ada");
      await button(tab.locator("#tour-1"), "Book").click();
      await expect(tab.locator("#bookings p").first()).toHaveText("Tour 1: 1 for Ada");
    }
    await expectState(tabs[1].locator("#tour-1"), "replayed");
    expect(await bookings(tabs[1])).toHaveLength(1);
  });
}

test("with the WASM blocked, a visitor is still told of a mistake", async ({ page }) => {
  await using site = await launchBooking();
  await page.route("**/*.wasm", (route) => route.abort());
  await page.goto(site.url);
  const tour = page.locator("#tour-1");
  await tour.getByLabel("Name").fill("Ada");
  await tour.getByLabel("Seats").fill("5");
  await button(tour, "Book").click();
  await expect(tour.getByRole("status")).toHaveText("Enter a number from 1 to 4.");
  await tour.getByLabel("Seats").fill("2");
  await button(tour, "Book").dblclick();
  await expect(page.locator("#bookings p").first()).toHaveText("Tour 1: 2 for Ada");
  expect(await bookings(page)).toHaveLength(1);
});

test.describe("without a script", () => {
  test.use({ javaScriptEnabled: false });

  test("a visitor corrects a mistake and books once", async ({ page }) => {
    await using site = await launchBooking();
    await page.goto(site.url);
    const tour = page.locator("#tour-37");
    await overbook(tour);
    await tour.getByLabel("Seats").fill("2");
    await button(tour, "Book").dblclick();
    await expect(page.locator("#bookings p")).toHaveText("Tour 37: 2 for Ada <b>");
    expect(await bookings(page)).toHaveLength(1);
  });
});
