// A person who wants one thing done. They believe the page, and keep trying until it says so.
import { setTimeout as sleep } from "node:timers/promises";
import type { Habits, Odds, Rhythm } from "./habits";
import { Hands } from "./hands";
import type { Network } from "./network";
import { type Oracle, Violation } from "./oracle";
import type { Random } from "./random";
import type { Session } from "./session";
import type { Fields, Intent, Summary } from "./site";
import type { FormView, View } from "./view";

/** What a history is played in. */
export type World = {
  odds: Odds;
  habits: Habits;
  session: Session;
  network: Network;
  oracle: Pick<Oracle<unknown>, "isDone">;
  readSummary: () => Summary;
  /** Counts something that happened, for the report. */
  count: (event: string) => void;
};

/** `answer` is the status line's button, after its checkbox if it has one. */
type Act = "submit" | "answer";

/** How the page that the person sees is related to their press. */
type Relation =
  /** It came of the press, with no move in between. */
  | "answer"
  /** They moved, and it is still up to date: newly loaded, or kept so by the script. */
  | "current"
  /** Its status may be about an earlier press, as after Back without a script. */
  | "unrelated";

/** Tries that may meet a fault or be interrupted. After these the network is sound. */
const ROUGH_TRIES = 2;
const SOUND_TRIES = 5;
/** A person reads for longer than a double click lasts. */
const READING_MS = 650;
const SUCCESS = ["done", "replayed"];
/** States that say that these details have had no effect. */
const NO_EFFECT = ["failed", "changed", "not-sent"];
const EDIT = "changed my mind";

export class Person {
  private hasSeenOldText = false;
  private onlyPressedOnce = true;

  constructor(
    private readonly world: World,
    private readonly intent: Intent,
    private readonly random: Random,
  ) {}

  /** Says whether they finished on the answer to a press, which must show a true summary. */
  async pursue(): Promise<boolean> {
    const { world, intent, random } = this;
    if (intent.mistake) await this.attempt("submit", intent.mistake, random.fork("mistake"), true);

    let act: Act = "submit";
    for (let count = 0; count < ROUGH_TRIES + SOUND_TRIES; count++) {
      const rough = count < ROUGH_TRIES;
      const { view, relation } = await this.attempt(act, intent.fields, random.fork(count), rough);
      const next = await this.decide(view, relation);
      if (next !== "finished") {
        act = next;
        continue;
      }
      world.network.heal();
      if (intent.overwrites && this.onlyPressedOnce && !this.hasSeenOldText) {
        throw new Violation("OverwroteUnseen", `The page never showed "${intent.overwrites}".`);
      }
      return relation === "answer" && view.page === "site";
    }
    throw new Violation("Stuck", `${SOUND_TRIES} tries on a sound network didn't finish it.`);
  }

  /** Comes to the form from wherever the last intent ended. */
  async approach(): Promise<void> {
    const { session, odds } = this.world;
    // Reloading a notice would send its form again.
    if ((await this.look()).page !== "site") await session.move("address");
    else await session.move(this.random.weighted(odds.approaches));
    if ((await this.look()).page !== "site") await session.move("address");
  }

  /** One go at the form: fill in, press, perhaps lose patience, and read what is there. */
  private async attempt(
    act: Act,
    fields: Fields,
    random: Random,
    rough: boolean,
  ): Promise<{ view: View; relation: Relation }> {
    const { session, network, odds, count } = this.world;
    network.heal();
    await sleep(READING_MS);
    const before = await this.findForm(act);
    const { tab } = session;
    const hands = new Hands(tab, odds, random.fork("hands"), network.log);
    const rhythm = random.weighted(odds.rhythms);
    const fault = rough ? random.weighted(odds.faults) : "none";
    const interruption = rough ? random.weighted(odds.interruptions) : "stay";
    const injectFault = (): void => {
      if (fault !== "none") network.inject(fault, random.between(1, 3), random.between(500, 2500));
    };
    const pressed =
      act === "submit"
        ? await this.submit(hands, fields, rhythm, injectFault)
        : await this.answer(hands, before, rhythm, injectFault);
    if (!pressed) return { view: await this.look(), relation: "unrelated" };
    for (const event of [`rhythm: ${rhythm}`, `fault: ${fault}`, `then: ${interruption}`]) {
      count(event);
    }
    this.onlyPressedOnce &&= rhythm === "once";

    if (interruption !== "stay") await sleep(random.pick([20, 150, 400, 1200]));
    if (interruption === "edit") await this.editWhileSending(hands, before);
    else await session.move(interruption);
    const moves = [interruption === "edit" ? "stay" : interruption];
    let view = await this.look();
    if (view.page === "error") {
      network.heal();
      // An error that Back led to is an older form's, which a reload would send again.
      const ways = ["back", "address", "reload", "reload"] as const;
      moves.push(moves[0] === "back" ? "address" : random.pick(ways));
      await session.move(moves[1]);
      view = await this.look();
    }

    const isNew = view.document !== before.document && !moves.includes("back");
    if (session.tab !== tab || !(isNew || view.wasm === "running")) {
      return { view, relation: "unrelated" };
    }
    return { view, relation: moves.every((move) => move === "stay") ? "answer" : "current" };
  }

  private async findForm(act: Act): Promise<View> {
    const view = await this.look();
    if (view.form && (view.page === "site" || act === "answer")) return view;
    await this.world.session.move("address");
    return this.look();
  }

  /** Enters whatever differs from what they want, which after a reload may be everything. */
  private async submit(
    hands: Hands,
    fields: Fields,
    rhythm: Rhythm,
    injectFault: () => void,
  ): Promise<boolean> {
    const { form, button, lastField } = this.intent;
    const wrong = async (): Promise<string[]> => differences((await this.look()).form, fields);
    const names = await wrong();
    for (const name of names) await hands.enter(form, name, fields[name]);
    if (names.length && (await wrong()).length) return false;
    injectFault();
    return hands.submit(button, rhythm, lastField);
  }

  private async answer(
    hands: Hands,
    { page, form }: View,
    rhythm: Rhythm,
    injectFault: () => void,
  ): Promise<boolean> {
    const status = page === "notice" ? ".onceform-notice" : `${this.intent.form} .onceform-status`;
    const checkbox = `${status} [type=checkbox]`;
    if (form?.checkbox === "clear") {
      this.world.network.log("ticks the checkbox");
      await hands.press(checkbox);
      if ((await this.look()).form?.checkbox !== "ticked") return false;
    }
    injectFault();
    const from = form?.checkbox === "clear" && rhythm !== "enter in a field" ? checkbox : undefined;
    return hands.submit(`${status} button`, rhythm, from);
  }

  /** Whether or not the edit is let in, no success may then be shown beside it. */
  private async editWhileSending(hands: Hands, before: View): Promise<void> {
    const { form, fields } = this.intent;
    const name = Object.keys(fields).at(-1) ?? "";
    if (before.wasm !== "running" || fields[name] === "yes") return;
    await hands.enter(form, name, EDIT);
    const after = (await this.look()).form;
    if (after?.fields[name] === EDIT && SUCCESS.includes(after.state)) {
      throw new Violation("Untrue", `"${after.message}" is shown beside an edit that wasn't sent.`);
    }
  }

  private async decide(view: View, relation: Relation): Promise<Act | "finished"> {
    const { intent } = this;
    const { session, oracle, network, count } = this.world;
    const { form } = view;
    network.log(
      `sees: ${view.page}, ${form?.state ?? "no form"} "${form?.message ?? ""}" (${relation})`,
    );
    count(`sees: ${form?.state ?? `${view.page} page`}`);
    count(`wasm: ${view.wasm}`);

    if (await this.findsItInSummary(view)) {
      if (await oracle.isDone()) return "finished";
      throw new Violation("Untrue", `The page shows "${intent.fact}", and the database doesn't.`);
    }
    // Its fields may be locked until this is answered.
    if (form?.state === "unconfirmed") return "answer";
    if (!form || relation === "unrelated" || differences(form, intent.fields).length) {
      return "submit";
    }

    const succeeded = SUCCESS.includes(form.state);
    if (succeeded && !intent.repeats) {
      if (await oracle.isDone()) return "finished";
      throw new Violation("Untrue", `The page says "${form.message}", and nothing was stored.`);
    }
    // A clash can be with the person's own earlier try, so it says nothing of the database.
    const denied = NO_EFFECT.includes(form.state) && intent.overwrites === undefined;
    if (denied && relation === "answer" && !intent.repeats && (await oracle.isDone())) {
      throw new Violation("Untrue", `The page says "${form.message}", and it was stored.`);
    }
    if (!succeeded && !form.button) return "submit";

    // The page can't tell them whether this is the copy they want, so they check their records.
    network.heal();
    await session.calm();
    if (await oracle.isDone()) return "finished";
    return form.button ? "answer" : "submit";
  }

  /** Everyone notices when it is there and the form is gone. Only the careful look sooner. */
  private async findsItInSummary({ page, form }: View): Promise<boolean> {
    const { session, habits, readSummary } = this.world;
    if (page !== "site" || this.intent.repeats) return false;
    if (form?.enabled && !habits.readsSummary) return false;
    return (await session.tab.run(readSummary))?.facts.includes(this.intent.fact) ?? false;
  }

  private async look(): Promise<View> {
    const view = await this.world.session.settle(this.intent.form);
    this.hasSeenOldText ||= view.form?.text.includes(this.intent.overwrites ?? "") ?? false;
    return view;
  }
}

/** The names of the form's fields that don't hold what is wanted. */
function differences(form: FormView | undefined, wanted: Fields): string[] {
  const shown = form?.fields ?? {};
  return Object.keys(wanted).filter((name) => name in shown && shown[name] !== wanted[name]);
}
