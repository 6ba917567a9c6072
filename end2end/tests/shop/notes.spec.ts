import { expect } from "@playwright/test";
import { inEachMode } from "../../support/modes";
import { Checkout, centre, clickAt, spotOf, test } from "../../support/shop";

/** Saves a note as another tab would, over whatever is there. */
async function saveElsewhere(checkout: Checkout, note: string): Promise<void> {
  const [{ number, note_version }] = await checkout.orders();
  const form = { number, version: `${note_version}`, note };
  await expect(await checkout.post("/api/save-note", form)).toBeOK();
}

/** Saves what is in the field, and expects to be shown the other words instead. */
async function expectClash(checkout: Checkout, theirs: string, mine: string): Promise<void> {
  const row = checkout.row();
  await row.saveButton.click();
  await expect(row.alert).toContainText(`changed elsewhere to “${theirs}”`);
  await expect(row.note).toHaveValue(mine);
  expect(await checkout.orders()).toMatchObject([{ note: theirs }]);
}

async function expectSaved(checkout: Checkout, note: string): Promise<void> {
  await expect.poll(() => checkout.orders()).toMatchObject([{ note }]);
  await expect(checkout.rows).toContainText("Note saved");
  await expect(checkout.row().note).toHaveValue(note);
}

inEachMode((wasm) => {
  test("saving a note again says that it is saved, and changes nothing", async ({ page, shop }) => {
    const checkout = await Checkout.open(page, shop, wasm);
    await checkout.order(1);
    const row = checkout.row();
    await row.note.fill("Ring twice");
    for (const pauses of [[150, 1000], [1000], [1000]]) {
      await centre(row.saveButton);
      await clickAt(page, await spotOf(row.saveButton), pauses);
      await expectSaved(checkout, "Ring twice");
    }
    expect(await checkout.orders()).toMatchObject([{ note_version: 1 }]);

    await row.save("Ring once");
    await expectSaved(checkout, "Ring once");
  });

  test("a clash shows the other words, and only those can be replaced", async ({ page, shop }) => {
    const checkout = await Checkout.open(page, shop, wasm);
    await checkout.order(1);
    await checkout.row().note.fill("Mine");
    for (const theirs of ["Ring <b>twice</b>", "Knock"]) {
      await saveElsewhere(checkout, theirs);
      await expectClash(checkout, theirs, "Mine");
    }
    await checkout.row().saveButton.click();
    await expectSaved(checkout, "Mine");
  });

  test("Back doesn't put old typing beside a note that was never shown", async ({ page, shop }) => {
    const checkout = await Checkout.open(page, shop, wasm);
    await checkout.orderElsewhere(1);
    await checkout.reload(wasm);
    await checkout.row().note.fill("Mine");
    await page.getByRole("link", { name: "Lab" }).click();
    await expect(page).toHaveTitle("Onceform lab");
    await saveElsewhere(checkout, "Theirs");
    await page.goBack();
    await expect(checkout.row().note).toHaveValue("Theirs");
  });

  if (wasm) {
    test("a save that never arrived clashes after a reload", async ({ page, shop }) => {
      const checkout = await Checkout.open(page, shop);
      await checkout.order(1);
      await page.route("**/api/save-note", (route) => route.abort());
      await checkout.row().save("Mine");
      await expect(checkout.rows).toContainText("Trying again");
      await saveElsewhere(checkout, "Theirs");
      await checkout.reload(true);
      await page.unroute("**/api/save-note");

      await expect(checkout.row().alert).toContainText("changed elsewhere to “Theirs”");
      await expect(checkout.row().note).toHaveValue("Mine");
      expect(await checkout.orders()).toMatchObject([{ note: "Theirs" }]);
      await checkout.row().saveButton.click();
      await expectSaved(checkout, "Mine");
    });
    return;
  }

  test("a reloaded result page can't replace words that it doesn't show", async ({
    page,
    shop,
  }) => {
    const checkout = await Checkout.open(page, shop, false);
    await checkout.order(1);
    await checkout.row().save("x".repeat(201));
    await expect(checkout.row().alert).toContainText("at most 200 characters");
    // First the page of a refused note, and then the page of a clash.
    for (const theirs of ["Ring twice", "Knock"]) {
      await saveElsewhere(checkout, theirs);
      await page.reload();
      await checkout.row().note.fill("Mine");
      await expectClash(checkout, theirs, "Mine");
    }
    await checkout.row().saveButton.click();
    await expectSaved(checkout, "Mine");

    await saveElsewhere(checkout, "Latest");
    await page.reload();
    await expect(checkout.row().note).toHaveValue("Latest");
  });
});
