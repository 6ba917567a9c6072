import { defineConfig } from "@playwright/test";

// Only the runner is Playwright's. The campaign starts its own browser, and times its own waits.
export default defineConfig({
  testDir: "campaign",
  outputDir: "test-results/campaign",
  // A history mostly waits.
  fullyParallel: true,
  workers: 2,
  forbidOnly: true,
  timeout: 0,
  reporter: "list",
});
