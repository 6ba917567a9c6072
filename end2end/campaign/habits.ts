// What differs from one history to the next, and how likely each choice is.
import type { Fault } from "./network";
import type { Random } from "./random";

export type Device = { width: number; height: number; touch: boolean };
export type Script = "wasm" | "late wasm" | "no script";
export type Rhythm = "once" | "double" | "burst" | "blind" | "enter" | "space" | "enter in a field";
export type Move = "stay" | "reload" | "back" | "address" | "other tab";

export type Range = [least: number, most: number];
type Weights<K extends string> = Partial<Record<K, number>>;

/** The odds for a whole campaign. A control narrows them to where its rule matters. */
export type Odds = {
  devices: Device[];
  scripts: Weights<Script>;
  latenciesMs: number[];
  intents: Range;
  /** How far down the window the person scrolls a button to, in percent, if they scroll. */
  scrolls: (Range | "none")[];
  /** How far across it they press, in percent. */
  across: Range;
  rhythms: Weights<Rhythm>;
  faults: Weights<Fault | "none">;
  /** How the person comes to the form for a new intent. */
  approaches: Weights<Move>;
  /** What they do when the answer is slow. */
  interruptions: Weights<Move | "edit">;
};

const PHONES: Device[] = [
  { width: 360, height: 640, touch: true },
  { width: 390, height: 750, touch: true },
  { width: 844, height: 340, touch: true },
  { width: 820, height: 1100, touch: true },
];

export const DESKTOPS: Device[] = [
  { width: 500, height: 800, touch: false },
  { width: 1024, height: 640, touch: false },
  { width: 1280, height: 800, touch: false },
  { width: 1366, height: 650, touch: false },
  { width: 1920, height: 950, touch: false },
];

export const USUAL_ODDS: Odds = {
  devices: [...PHONES, ...DESKTOPS],
  scripts: { wasm: 2, "late wasm": 1, "no script": 2 },
  latenciesMs: [0, 0, 30, 100, 300, 600],
  intents: [2, 3],
  // A result is scrolled to the middle or the bottom, so most can slide under the pointer there.
  scrolls: ["none", "none", [0, 100], [0, 100], [52, 68], [92, 100]],
  across: [15, 85],
  rhythms: { once: 3, double: 3, burst: 2, blind: 4, enter: 1, space: 1, "enter in a field": 1 },
  faults: {
    none: 8,
    "lost request": 2,
    "lost response": 3,
    "gateway timeout": 1,
    "slow request": 1,
    "slow response": 2,
    "lost follow-up": 1,
    outage: 1,
  },
  approaches: { stay: 6, reload: 1, back: 1, address: 1, "other tab": 3 },
  interruptions: { stay: 9, reload: 3, back: 1, address: 1, "other tab": 1, edit: 1 },
};

/** What holds for one whole history. */
export type Habits = {
  device: Device;
  script: Script;
  latencyMs: number;
  /** Whether the proxy keeps its connection to the server when the browser's has closed. */
  keepsUpstream: boolean;
  /** Whether the person looks for their intent in the page's summary before they try again. */
  readsSummary: boolean;
};

export function drawHabits(random: Random, odds: Odds): Habits {
  return {
    device: random.pick(odds.devices),
    script: random.weighted(odds.scripts),
    latencyMs: random.pick(odds.latenciesMs),
    keepsUpstream: random.chance(0.5),
    readsSummary: random.chance(0.3),
  };
}
