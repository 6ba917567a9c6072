import { setTimeout as sleep } from "node:timers/promises";

/** Far longer than any retry, so that a busy machine is never taken for a stuck page. */
const PATIENCE_MS = 60_000;

export class TimedOut extends Error {}

/** Asks until the answer is truthy, and gives that answer. */
export async function until<T>(
  what: string | (() => string),
  ask: () => T | undefined | false | Promise<T | undefined | false>,
): Promise<T> {
  const deadline = performance.now() + PATIENCE_MS;
  for (let pause = 40; performance.now() < deadline; pause = Math.min(pause * 1.5, 400)) {
    const answer = await ask();
    if (answer) return answer;
    await sleep(pause);
  }
  throw new TimedOut(
    `Waited ${PATIENCE_MS / 1000} s for ${typeof what === "string" ? what : what()}.`,
  );
}
