import { expect, test } from "@playwright/test";
import { CONTROLS, type Control } from "./controls";
import type { Failure } from "./history";
import { describeFailure } from "./report";
import { runCampaign, seedsFrom } from "./run";

/** Far more than are needed, since a change of layout or a slow machine moves the hits. */
const MOST_HISTORIES = 120;

for (const control of CONTROLS) {
  test(control.name, async () => {
    const isDuplicate = ({ violation }: Failure): boolean =>
      violation.kind === "ExtraEffect" && violation.message.includes(`"${control.extra} `);
    const failures = await play(control, seedsFrom(control.firstSeed, MOST_HISTORIES), isDuplicate);
    const seeds = failures.filter(isDuplicate).map(({ seed }) => seed);
    expect(seeds, "the seeds that found it").not.toEqual([]);

    const withRules = await play({ ...control, sabotage: undefined }, seeds, () => false);
    const folder = test.info().outputDir;
    expect(withRules.map((failure) => describeFailure(failure, folder))).toEqual([]);
  });
}

async function play(
  control: Control,
  seeds: number[],
  isEnough: (failure: Failure) => boolean,
): Promise<Failure[]> {
  const failures: Failure[] = [];
  const onFailure = (failure: Failure): boolean => {
    failures.push(failure);
    return isEnough(failure);
  };
  await runCampaign({ ...control, seeds, atOnce: 3, onFailure });
  return failures;
}
