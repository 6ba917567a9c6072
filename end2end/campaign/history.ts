// One history: a new visitor, a few intents, and the checks after each.
import type { Profile } from "./browser";
import { drawHabits, type Odds } from "./habits";
import type { Network } from "./network";
import { Oracle, Violation } from "./oracle";
import { Person, type World } from "./person";
import { Random } from "./random";
import { Session } from "./session";
import type { Intent, Site, Summary } from "./site";
import { TimedOut, until } from "./wait";

/** Where a history is played. */
export type Stage<Records> = {
  site: Site<Records>;
  /** The server's own address, past the proxy. */
  serverUrl: string;
  odds: Odds;
  profile: Profile;
  network: Network;
  rewrite?: (html: string) => string;
  count: (event: string) => void;
};

export type Failure = { seed: number; violation: Violation; steps: string[]; screenshot?: Buffer };

export async function playHistory<R>(seed: number, stage: Stage<R>): Promise<Failure | undefined> {
  const { site, odds, profile, network, rewrite, count } = stage;
  const random = new Random(`${seed}`);
  const habits = drawHabits(random.fork("habits"), odds);
  const wasmDelayMs = habits.script === "late wasm" ? random.between(800, 5000) : 0;
  const steps = [JSON.stringify({ ...habits, wasmDelayMs })];
  const started = performance.now();
  network.log = (line) => {
    steps.push(`${((performance.now() - started) / 1000).toFixed(2).padStart(6)} ${line}`);
  };
  network.conditions = { ...habits, wasmDelayMs, rewrite };
  count(`script: ${habits.script}`);

  const session = await Session.start(profile, network, habits, site.home);
  const oracle = new Oracle(site, stage.serverUrl, () => profile.cookies());
  const { readSummary } = site;
  try {
    await live(
      { odds, habits, session, network, oracle, readSummary, count },
      site,
      oracle,
      random,
    );
  } catch (error) {
    const screenshot = await session.tab.screenshot().catch(() => undefined);
    return { seed, violation: asViolation(error), steps: [...steps], screenshot };
  } finally {
    await session.closeTabs();
    await network.reset();
    await profile.clearCookies();
  }
}

function asViolation(error: unknown): Violation {
  if (error instanceof Violation) return error;
  if (error instanceof TimedOut) return new Violation("Stuck", error.message);
  return new Violation("Unjudged", `${error instanceof Error ? error.stack : error}`);
}

async function live<R>(
  world: World,
  site: Site<R>,
  oracle: Oracle<R>,
  random: Random,
): Promise<void> {
  const { session, network, odds, habits, count } = world;
  await session.settle("form");
  let records = await oracle.open();
  const done: Intent[] = [];
  for (let left = random.between(...odds.intents); left > 0; left--) {
    const intent = site.plan(random.fork(`plan ${left}`), records, done);
    network.log(`WANTS${intent.repeats ? " AGAIN" : ""}: ${intent.fact}`);
    count(`intent: ${intent.fact.split(" ")[0]}${intent.repeats ? " again" : ""}`);
    // Before a repeat the person checks their records, when no handler may still be running.
    network.conditions.keepsUpstream = habits.keepsUpstream || intent.repeats === true;
    oracle.intend(intent);

    const person = new Person(world, intent, random.fork(`person ${left}`));
    if (done.length) await person.approach();
    const answered = await person.pursue();
    await session.calm();
    records = await oracle.audit();
    if (answered && intent.updatesSummary) await checkSummary(world, oracle, records);
    await session.closeUnfinished();
    done.push(intent);
  }
  // Nothing may be sent as a page closes, either.
  await session.closeTabs();
  await until("the network to fall quiet", () => network.idle);
  await oracle.audit();
}

async function checkSummary<R>(world: World, oracle: Oracle<R>, records: R): Promise<void> {
  const { session, readSummary } = world;
  // A blind click may have followed a link.
  if ((await session.settle("form")).page !== "site") return;
  let shown: Summary | undefined;
  await until("the summary", async () => {
    shown = await session.tab.run(readSummary);
    return shown && oracle.agrees(shown, records);
  }).catch((error) => {
    if (!(error instanceof TimedOut)) throw error;
    throw new Violation("Untrue", `The page still shows ${JSON.stringify(shown?.facts)}.`);
  });
}
