// With no script, the server alone tells a repeat from a new intent, and shows its own pages.
import { chromium, type Page } from "@playwright/test";
import { chromiumPath, quietChromium } from "../../support/browsers";
import { aim, button, dropNextResponse, expect, expectState, note, result, test } from "./harness";

const CONTACT = "**/routes/contact";

test.use({ javaScriptEnabled: false });

for (const [kind, name] of [
  ["csrf", "Place order"],
  ["image", "Buy"],
]) {
  const press = (page: Page, x: number) =>
    button(page, name).click({ position: { x, y: 5 }, noWaitAfter: true });

  test(`a lost answer's form with a changing ${kind} value runs once`, async ({ page, trial }) => {
    await page.goto(trial.url("/template", { kind }));
    await dropNextResponse(page, CONTACT);
    await Promise.all([page.waitForEvent("load"), press(page, 5)]);
    await page.goto(trial.url("/template", { kind }));
    await press(page, 30);
    await expect(page.locator(".onceform-notice")).toContainText("Order 1: tea");
    expect(trial.runs()).toHaveLength(1);
  });
}

test("Back to a page that is never stored, and the same submit, run once", async ({
  page,
  trial,
}) => {
  await page.goto(trial.url("/template", { kind: "no-store" }));
  const token = page.locator("[name=onceform_token]");
  const first = await token.inputValue();
  await button(page).click();
  await expect(page.locator("body")).toHaveText("Order 1: tea");
  await page.goBack();
  await expect(token).not.toHaveValue(first);
  await button(page).click();
  await expect(page.locator(".onceform-notice")).toContainText("Order 1: tea");
  expect(trial.runs()).toHaveLength(1);
});

test.describe("with only a captcha's script", () => {
  test.use({ javaScriptEnabled: true });

  test("a double click that sends two answers shows the first result", async ({ page, trial }) => {
    await page.goto(trial.url("/template"));
    await page.locator("form").evaluate((form: HTMLFormElement) => {
      const answer = Object.assign(document.createElement("input"), {
        type: "hidden",
        name: "h-captcha-response",
      });
      form.append(answer);
      form.addEventListener("submit", (event) => {
        event.preventDefault();
        answer.value += "1";
        form.submit();
      });
    });
    await trial.hold();
    const click = await aim(button(page));
    await click();
    await trial.started();
    await Promise.all([page.waitForRequest(CONTACT), click(2)]);
    await trial.release();
    await expect(page.locator("body")).toHaveText("Order 1: tea");
    expect(trial.runs()).toHaveLength(1);
  });
});

test.describe("in German", () => {
  test.use({ locale: "de" });

  test("Back and other details lead to the first's result, on a page that the app words", async ({
    page,
    trial,
  }) => {
    await page.goto(trial.url("/order"));
    const token = await page.locator("[name=onceform_token]").inputValue();
    await button(page).click();
    await expectState(page, "done");
    await page.goBack();
    // Whether or not Back fetched the page anew, this is the form as it was.
    await page
      .locator("[name=onceform_token]")
      .evaluate((field, old) => field.setAttribute("value", old), token);
    await note(page).fill("coffee");
    await button(page).click();
    await expect(page.locator("main.site h1")).toHaveText("Hinweis");
    await page.getByRole("link", { name: "See the result" }).click();
    await expect(result(page)).toHaveText("Order 1: tea");
    expect(trial.runs()).toHaveLength(1);
  });
});

test("a page with no token runs the same content again once it is no longer the latest", async ({
  page,
  trial,
}) => {
  for (const [index, text] of ["tea", "coffee", "tea"].entries()) {
    await page.goto(trial.url("/template", { tokenless: "true" }));
    await note(page).fill(text);
    await button(page).click();
    await button(page, "Send again").click();
    await expect(page.locator("body")).toHaveText(`Order ${index + 1}: ${text}`);
  }
});

test("a refusal shows no secret, and its button still sends them all", async ({ page, trial }) => {
  await page.goto(trial.url("/template", { kind: "secrets", tokenless: "true" }));
  await button(page).click();
  await expect(button(page, "Send again")).toBeVisible();
  expect(await page.content()).not.toMatch(/secret\d/);
  await button(page, "Send again").click();
  await trial.started();
  expect(trial.runs()[0].body).toContain(
    "pin=secret1&card=secret2&cvc=secret3&reset_password_token=secret4",
  );
});

test("a refusal keeps text in another charset byte for byte", async ({ page, trial }) => {
  await page.goto(trial.url("/template", { kind: "gbk", tokenless: "true" }));
  await note(page).fill("张三");
  await button(page).click();
  await button(page, "Send again").click();
  await trial.started();
  expect(trial.runs()[0].body).toContain("note=%D5%C5%C8%FD");
});

test("a refusal over plain http with no referrer still has a way on", async ({ trial }) => {
  // Browsers send no fetch metadata to such a host.
  const args = [
    ...quietChromium,
    "--no-proxy-server",
    "--host-resolver-rules=MAP shop.test 127.0.0.1",
  ];
  await using browser = await chromium.launch({ executablePath: chromiumPath(), args });
  const page = await browser.newPage({ javaScriptEnabled: false });
  const open = (query = {}) =>
    page.goto(
      trial.url("/template", { kind: "no-referrer", ...query }).replace("127.0.0.1", "shop.test"),
    );
  await open();
  await open({ tokenless: "true" });
  const [post] = await Promise.all([page.waitForRequest(CONTACT), button(page).click()]);
  expect((await post.allHeaders()).origin).toBe("null");
  await button(page, "Send again").click();
  await expect(page.locator("body")).toHaveText("Order 1: tea");
});
