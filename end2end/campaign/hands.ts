// How a person presses and types. They aim once, and then press that place whatever is there.
import { setTimeout as sleep } from "node:timers/promises";
import type { Point } from "../support/tab";
import type { Odds, Range, Rhythm } from "./habits";
import type { Random } from "./random";
import type { Tab } from "./tab";
import { hasFocus, locate } from "./view";

const DOUBLE_CLICK_MS = 500;
const MOST_TABS = 8;

export class Hands {
  constructor(
    private readonly tab: Tab,
    private readonly odds: Odds,
    private readonly random: Random,
    private readonly log: (line: string) => void,
  ) {}

  /** One careful press. Like the other methods, it says whether the target could be reached. */
  async press(selector: string): Promise<boolean> {
    const at = await this.aim(selector, "none");
    if (at) await this.tab.press(at);
    return at !== undefined;
  }

  /** Chooses a radio button, ticks a checkbox, or replaces a field's text. */
  async enter(form: string, name: string, value: string): Promise<boolean> {
    this.log(`enters ${name} "${value}"`);
    const field = `${form} [name="${name}"]`;
    if (
      await this.press(`${field}:is([type=radio], [type=checkbox])[value=${JSON.stringify(value)}]`)
    )
      return true;
    if (!(await this.focus(field))) return false;
    await this.tab.key("SelectAll");
    await this.tab.type(value);
    return true;
  }

  /** Presses a button in a rhythm. Keys start from `field`, and without one the pointer is used. */
  async submit(button: string, rhythm: Rhythm, field?: string): Promise<boolean> {
    const gaps = this.gaps(rhythm);
    const timing = gaps.length ? `, and again after ${gaps.join(", ")} ms` : "";
    const key = rhythm === "space" ? "Space" : rhythm.startsWith("enter") ? "Enter" : undefined;
    if (key && field) {
      if (!(await this.focus(field))) return false;
      if (rhythm !== "enter in a field" && !(await this.tabTo(button))) return false;
      this.log(`presses ${key} on ${rhythm === "enter in a field" ? field : button}${timing}`);
      await repeat(gaps, () => this.tab.key(key));
      return true;
    }
    const at = await this.aim(button, this.random.pick(this.odds.scrolls));
    if (!at) return false;
    this.log(`presses ${button} at ${at.x},${at.y}${timing}`);
    await repeat(gaps, (count) => this.tab.press(at, count));
    return true;
  }

  private gaps(rhythm: Rhythm): number[] {
    const { random } = this;
    const some = (count: number, least: number, most: number): number[] =>
      Array.from({ length: count }, () => random.between(least, most));
    switch (rhythm) {
      case "once":
        return [];
      case "double":
        return some(1, 40, 300);
      case "burst":
        return some(random.between(2, 5), 30, 400);
      case "blind":
        return [...some(random.between(0, 1), 60, 200), ...some(random.between(1, 3), 550, 2200)];
      case "enter":
      case "space":
      case "enter in a field":
        return some(random.between(1, 4), 30, random.pick([150, 1200]));
    }
  }

  private async aim(selector: string, scroll: Range | "none"): Promise<Point | undefined> {
    const { random } = this;
    const [across, down] = [
      random.between(...this.odds.across) / 100,
      random.between(25, 75) / 100,
    ];
    const scrollTo = scroll === "none" ? undefined : random.between(...scroll) / 100;
    const at = await this.tab.run(locate, selector, { across, down, scrollTo });
    if (at) await this.tab.point(at);
    return at;
  }

  private async focus(field: string): Promise<boolean> {
    const focused = async (): Promise<boolean> => (await this.tab.run(hasFocus, field)) ?? false;
    return (await focused()) || ((await this.press(field)) && focused());
  }

  private async tabTo(button: string): Promise<boolean> {
    for (let count = 0; count < MOST_TABS; count++) {
      await this.tab.key("Tab");
      if (await this.tab.run(hasFocus, button)) return true;
    }
    return false;
  }
}

/** Keeps the rhythm, however long the browser takes over each press. */
async function repeat(gaps: number[], press: (count: number) => Promise<void>): Promise<void> {
  let count = 1;
  const presses = [press(count)];
  for (const gap of gaps) {
    await sleep(gap);
    count = gap < DOUBLE_CLICK_MS ? count + 1 : 1;
    presses.push(press(count));
  }
  await Promise.all(presses);
}
