import { expectAccessible } from "../../support/axe";
import { button, expect, expectState, hydrated, note, result, stall, test, WASM } from "./harness";

for (const mode of ["with WASM", "before WASM loads", "without JavaScript"]) {
  test.describe(mode, () => {
    test.use({ javaScriptEnabled: mode !== "without JavaScript" });

    test("wrong fields are described, the first has the focus, and a correction goes through", async ({
      page,
      trial,
    }) => {
      const load = mode === "before WASM loads" ? await stall(page, WASM) : () => {};
      await page.goto(trial.url("/order", { ending: "check" }), { waitUntil: "commit" });
      if (mode === "with WASM") await hydrated(page);
      const quantity = page.getByLabel("Quantity");
      await quantity.fill("5");
      const answer = page.waitForResponse((response) => response.request().method() === "POST");
      await button(page).click();
      expect((await answer).status()).toBe(mode === "with WASM" ? 422 : 303);

      await expectState(page, "failed");
      await expect(quantity).toHaveAccessibleDescription("At most <4>.");
      await expect(quantity).toHaveAttribute("aria-invalid", "true");
      await expect(quantity).toHaveValue("5");
      await expect(note(page)).toHaveAccessibleDescription("Out of 茶.");
      await expect(note(page)).toBeFocused();
      await expect(button(page, "Try again")).toHaveCount(0);

      if (mode !== "without JavaScript") {
        load();
        await hydrated(page);
        await expectAccessible(page);
        await note(page).fill("coffee");
        await expect(note(page)).not.toHaveAttribute("aria-invalid");
        await expect(page.getByText("Out of 茶.", { exact: true })).toHaveCount(0);
        await expect(quantity).toHaveAccessibleDescription("At most <4>.");
      }
      await note(page).fill("coffee");
      await quantity.fill("4");
      await button(page).click();
      await expect(result(page)).toHaveText("Order 2: coffee");
      await expect(page.locator("[aria-invalid]")).toHaveCount(0);
    });
  });
}
