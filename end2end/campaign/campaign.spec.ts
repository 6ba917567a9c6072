// scripts/browser-campaign sets these from its options.
import { expect, test } from "@playwright/test";
import { USUAL_ODDS } from "./habits";
import { describeFailure, describeTally } from "./report";
import { runCampaign, seedsFrom } from "./run";
import type { Site } from "./site";
import { booking } from "./sites/booking";
import { shop } from "./sites/shop";

const FIRST_SEED = Number(process.env.CAMPAIGN_SEED ?? 1);
const HISTORIES = Number(process.env.CAMPAIGN_HISTORIES ?? 24);
const AT_ONCE = Number(process.env.CAMPAIGN_AT_ONCE ?? 24);
const SITES: Record<string, Site<unknown>> = {
  shop: shop(),
  booking: booking(2),
  "booking-htmx4": booking(4),
};

for (const name of (process.env.CAMPAIGN_SITES ?? "shop").split(",")) {
  if (!SITES[name]) throw new Error(`The sites are ${Object.keys(SITES).join(", ")}.`);
  test(`${name}: each intent has one effect, the page tells the truth, and everyone can finish`, async () => {
    const violations: string[] = [];
    const tally = await runCampaign({
      site: SITES[name],
      odds: USUAL_ODDS,
      seeds: seedsFrom(FIRST_SEED, HISTORIES),
      atOnce: AT_ONCE,
      onFailure(failure) {
        console.log(describeFailure(failure, test.info().project.outputDir));
        violations.push(`seed ${failure.seed}: ${failure.violation.kind}`);
        return false;
      },
    });
    console.log(describeTally(tally, violations.length));
    expect(tally.histories).toBe(HISTORIES);
    if (tally.events.has("script: wasm")) expect(tally.events.has("wasm: running")).toBe(true);
    expect(violations).toEqual([]);
  });
}
