// Plays many histories at once in one browser, against one server.
import { Browser } from "./browser";
import type { Odds } from "./habits";
import { type Failure, playHistory } from "./history";
import { Network } from "./network";
import type { Site } from "./site";

const PROGRESS_EVERY = 100;

/** Takes a rule out of the product from the outside. */
export type Sabotage = {
  /** Changes each page in the proxy. */
  rewrite?: (html: string) => string;
  /** These run in each page before its own scripts. */
  scripts?: (() => void)[];
};

export type Plan<Records> = {
  site: Site<Records>;
  odds: Odds;
  seeds: number[];
  /** How many histories are under way at once. They mostly wait. */
  atOnce: number;
  sabotage?: Sabotage;
  /** Hears of each failure as it happens. If it gives true, no more histories start. */
  onFailure: (failure: Failure) => boolean;
};

export type Tally = { histories: number; seconds: number; events: Map<string, number> };

export function seedsFrom(first: number, count: number): number[] {
  return Array.from({ length: count }, (_, index) => first + index);
}

export async function runCampaign<Records>(plan: Plan<Records>): Promise<Tally> {
  const { site, odds, sabotage = {} } = plan;
  await using server = await site.launch();
  await using browser = await Browser.launch();
  const serverUrl = `http://127.0.0.1:${server.port}`;
  const seeds = [...plan.seeds];
  const events = new Map<string, number>();
  const count = (event: string): void => void events.set(event, (events.get(event) ?? 0) + 1);
  const started = performance.now();
  let histories = 0;

  const playInTurn = async (): Promise<void> => {
    await using network = await Network.launch(server.port);
    await using profile = await browser.newProfile(network.url, sabotage.scripts ?? []);
    const stage = { site, serverUrl, odds, profile, network, rewrite: sabotage.rewrite, count };
    for (let seed = seeds.shift(); seed !== undefined; seed = seeds.shift()) {
      const failure = await playHistory(seed, stage);
      histories += 1;
      if (histories % PROGRESS_EVERY === 0)
        console.log(`${histories} of ${plan.seeds.length} played`);
      if (failure && plan.onFailure(failure)) seeds.length = 0;
    }
  };
  await Promise.all(Array.from({ length: Math.min(plan.atOnce, seeds.length) }, playInTurn));
  return { histories, seconds: (performance.now() - started) / 1000, events };
}
