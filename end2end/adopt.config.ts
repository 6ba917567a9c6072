import { defineConfig } from "@playwright/test";
import shared from "./playwright.config";

// Apart from the other projects, since it needs the apps that scripts/adopt builds.
export default defineConfig({ ...shared, projects: [{ name: "adopt", testDir: "tests/adopt" }] });
