import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Failure } from "./history";
import type { Tally } from "./run";

/** Saves the screenshot in `folder`, and gives the seed, the violation and the steps. */
export function describeFailure(
  { seed, violation, steps, screenshot }: Failure,
  folder: string,
): string {
  const lines = [`Seed ${seed}, ${violation.kind}: ${violation.message}`, ...steps];
  if (screenshot) {
    const path = join(folder, `${seed}.png`);
    mkdirSync(folder, { recursive: true });
    writeFileSync(path, screenshot);
    lines.push(`Screenshot: ${path}`);
  }
  return lines.join("\n  ");
}

export function describeTally({ histories, seconds, events }: Tally, violations: number): string {
  const groups = new Map<string, string[]>();
  for (const [event, times] of [...events].sort()) {
    const [group, name] = event.split(": ");
    groups.set(group, [...(groups.get(group) ?? []), `${name} ${times}`]);
  }
  const rate = Math.round((histories / seconds) * 60);
  return [
    `${histories} histories in ${Math.round(seconds)} s (${rate} a minute), ${violations} violations`,
    ...[...groups].map(([group, counts]) => `${group.padEnd(7)} ${counts.join(", ")}`),
  ].join("\n  ");
}
