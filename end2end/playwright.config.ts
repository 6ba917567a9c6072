import { defineConfig } from "@playwright/test";
import { chromiumPath, quietChromium } from "./support/browsers";

// Tests start their own servers on free ports, so there is no shared base URL.
export default defineConfig({
  fullyParallel: true,
  workers: 2,
  forbidOnly: true,
  timeout: 90_000,
  expect: { timeout: 20_000 },
  reporter: "list",
  use: {
    launchOptions: { executablePath: chromiumPath(), args: quietChromium },
    trace: "off",
    screenshot: "only-on-failure",
  },
  projects: [
    { name: "form", testDir: "tests/form" },
    { name: "script", testDir: "tests/script" },
    { name: "shop", testDir: "tests/shop" },
  ],
});
