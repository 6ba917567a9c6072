import { readFileSync, truncateSync, writeFileSync } from "node:fs";
import {
  button,
  dropNextResponse,
  expect,
  expectState,
  note,
  ORDER,
  result,
  test,
  tickBox,
} from "./harness";

const MEGABYTE = 1024 * 1024;

function fileOf(name: string, bytes: number): string {
  const path = test.info().outputPath(name);
  writeFileSync(path, "");
  truncateSync(path, bytes);
  return path;
}

test("repeated fields and any script arrive as they were typed", async ({ page, trial }) => {
  const text = 'Grüße, 茶, قهوة, 🫖 & 100% a+b=c\n"<script>"';
  await trial.open(page);
  await note(page).fill(text);
  await page.getByLabel("Lemon").check();
  await button(page).click();
  await expectState(page, "done");
  expect(trial.runs()).toMatchObject([{ note: text, extras: ["milk", "lemon"] }]);
});

test("a 25 MB upload shows its progress and runs once", async ({ page, context, trial }) => {
  await trial.open(page, "/upload");
  const network = await context.newCDPSession(page);
  const throttle = (uploadThroughput: number) =>
    network.send("Network.emulateNetworkConditions", {
      offline: false,
      latency: 0,
      downloadThroughput: -1,
      uploadThroughput,
    });
  await network.send("Network.enable");
  await throttle(MEGABYTE);
  await page.getByLabel("File").setInputFiles(fileOf("фото.bin", 25 * MEGABYTE));
  await button(page).dblclick();
  await expect(page.locator("#progress")).toHaveText(/^0\.\d+$/);
  await throttle(-1);
  await expect(result(page)).toHaveText(`фото.bin: ${25 * MEGABYTE} bytes`);
  await expect(page.locator("#progress")).toHaveText("");
  expect(trial.runs()).toHaveLength(1);
});

test("a multipart server function takes a file, and its result decodes", async ({
  page,
  trial,
}) => {
  await trial.open(page, "/upload", { function: 1 });
  await page.getByLabel("File").setInputFiles(fileOf("small.bin", 1000));
  await button(page).dblclick();
  await expect(result(page)).toHaveText("Ok(1000)");
  expect(trial.runs()).toHaveLength(1);
});

test("a reload during an upload's run finds the result without the file", async ({
  page,
  trial,
  posts,
}) => {
  await trial.openRenewed(page, "/upload");
  await page.getByLabel("File").setInputFiles(fileOf("small.bin", 1000));
  await trial.hold();
  await button(page).click();
  await trial.started();
  await page.reload();
  await trial.release();
  await expect(result(page)).toHaveText("small.bin: 1000 bytes");
  expect(posts).toHaveLength(1);
});

test("a file past the limit is refused by name, and a smaller one then goes through", async ({
  page,
  trial,
}) => {
  await trial.open(page, "/upload");
  await page.getByLabel("File").setInputFiles(fileOf("huge.bin", 65 * MEGABYTE));
  await button(page).click();
  await expectState(page, "too-large");
  await page.getByLabel("File").setInputFiles(fileOf("small.bin", 1000));
  await button(page).click();
  await expect(result(page)).toHaveText("small.bin: 1000 bytes");
  expect(trial.runs()).toHaveLength(1);
});

test("a download is saved under its name, even when its first response is lost", async ({
  page,
  trial,
}) => {
  await trial.open(page, "/contact", { ending: "download" });
  await dropNextResponse(page, "**/routes/contact");
  const [download] = await Promise.all([page.waitForEvent("download"), button(page).click()]);
  expect(download.suggestedFilename()).toBe("reçu.bin");
  expect([...readFileSync(await download.path())]).toEqual([...Array(256).keys()]);
  expect(trial.runs()).toHaveLength(1);
});

for (const [kind, path, action] of [
  ["a server function", "/order", ORDER],
  ["a plain route", "/contact", "**/routes/contact"],
]) {
  test(`the redirect of ${kind} is followed, even when its first response is lost`, async ({
    page,
    trial,
  }) => {
    await trial.open(page, path, { ending: "redirect" });
    await dropNextResponse(page, action);
    await button(page).click();
    await expect(page.getByRole("heading", { name: "Thank you" })).toBeVisible();
    expect(trial.runs()).toHaveLength(1);
  });
}

test("the wording can be replaced, and a button can't be worded away", async ({ page, trial }) => {
  await trial.open(page, "/order", { german: 1, ending: "fail" });
  await button(page).click();
  await expect(page.getByRole("status")).toHaveText("Das ging schief.");
  await button(page, "Try again").click();
  await expect(page.getByRole("status")).toHaveText("Das ging schief. Bitte erst ankreuzen.");
  await expect(tickBox(page)).toHaveAccessibleName("Ja, wirklich");
});
