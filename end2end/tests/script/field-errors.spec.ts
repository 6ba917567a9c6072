import {
  button,
  DO,
  dropNextResponse,
  expect,
  expectState,
  forEach,
  LIBRARIES,
  NOTE,
  note,
  test,
} from "./harness";

const FIELDS = `${NOTE}<label>Seats <input name="seats" value="9"></label>
  <p id="place" data-onceform-error="seats"></p>`;
const ERRORS = { seats: "At most <b>4</b> 席 & no more.", note: "No tea." };

forEach(["a plain form", ...LIBRARIES], () => {
  test("each wrong field gets its message until it is edited, and nothing is swapped", async ({
    page,
    stage,
  }) => {
    const seats = page.getByLabel("Seats");
    stage.answer({ errors: ERRORS });
    await stage.open(stage.form({ fields: FIELDS }));
    await button(page).click();
    await expect(note(page)).toBeFocused();
    await expect(note(page)).toHaveAccessibleDescription(ERRORS.note);
    await expect(seats).toHaveAccessibleDescription(ERRORS.seats);
    await expect(page.locator("#place")).toHaveText(ERRORS.seats);
    await expect(page.locator("[aria-invalid=true]")).toHaveCount(2);
    await expectState(page, "failed");
    await expect(page.getByRole("button")).toHaveText(["Place order"]);

    await note(page).fill("coffee");
    await expect(page.getByText(ERRORS.note)).toHaveCount(0);
    await expect(page.locator("[aria-invalid=true]")).toHaveAttribute("name", "seats");
    await expect(page.locator("#out")).toBeEmpty();
    await expect(page.locator("body")).not.toContainText("fields-invalid");

    // The rejected run is the first that the handler counts.
    stage.answerInPlace();
    await dropNextResponse(page, DO);
    await button(page).click();
    await expect(stage.out).toHaveText("Order 2");
    await expect(page.locator("[aria-invalid], #place span")).toHaveCount(0);
    expect(stage.runs()).toHaveLength(2);
  });
});
