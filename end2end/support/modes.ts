import { test } from "@playwright/test";

const MODES = ["with WASM", "before WASM loads", "without JavaScript"] as const;

/** Declares the tests once for each way that a page can be running. */
export function inEachMode(declare: (wasm: boolean, script: boolean) => void): void {
  for (const mode of MODES) {
    test.describe(mode, () => {
      const script = mode !== "without JavaScript";
      test.use({ javaScriptEnabled: script });
      if (mode === "before WASM loads") {
        test.beforeEach(({ context }) => context.route("**/*.wasm", () => {}));
      }
      declare(mode === "with WASM", script);
    });
  }
}
