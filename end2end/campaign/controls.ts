// Each control takes a rule out of the product from the outside, where the campaign must notice.
import { DESKTOPS, type Odds, USUAL_ODDS } from "./habits";
import type { Plan } from "./run";
import { type Account, shop } from "./sites/shop";

export type Control = Pick<Plan<Account>, "site" | "odds" | "sabotage"> & {
  name: string;
  /** How the fact that nobody meant begins. */
  extra: string;
  /** A seed at which the search soon finds it. */
  firstSeed: number;
};

/** Blind clicks and nothing else, so that a finding has no other cause. */
const CLICKS_ONLY: Odds = {
  ...USUAL_ODDS,
  latenciesMs: [300],
  intents: [1, 1],
  rhythms: { blind: 1 },
  faults: { none: 1 },
  approaches: { stay: 1 },
  interruptions: { stay: 1 },
};

/** Only in one column can the repeat's button come to be where the order's was. */
const ONE_COLUMN: Odds = {
  ...CLICKS_ONLY,
  devices: [{ width: 360, height: 640, touch: true }],
  across: [55, 85],
};

export const CONTROLS: Control[] = [
  {
    name: "without a script or the checkbox, a result page puts a repeat under the pointer",
    site: shop({ order: 1 }, 0),
    odds: { ...ONE_COLUMN, scripts: { "no script": 1 }, scrolls: [[59, 67]] },
    sabotage: { rewrite: (html) => html.replace(/name="onceform_sure"/g, "$& checked") },
    extra: "ordered",
    firstSeed: 4,
  },
  {
    name: "without the checkbox or runs of presses, clicks after a corrected typo order twice",
    site: shop({ order: 1 }, 1),
    odds: {
      ...ONE_COLUMN,
      scrolls: [[95, 100]],
      scripts: { wasm: 1 },
      faults: { "lost response": 1 },
    },
    sabotage: { scripts: [tickOnPress, scatterPresses] },
    extra: "ordered",
    firstSeed: 4,
  },
  {
    name: "without its confirmation or runs of presses, a cancel in a stale list hits two orders",
    site: shop({ order: 1, cancel: 1 }, 0),
    odds: {
      ...CLICKS_ONLY,
      scripts: { wasm: 1 },
      devices: DESKTOPS,
      intents: [3, 3],
      approaches: { stay: 1, "other tab": 2 },
    },
    sabotage: { scripts: [tickOnPress, scatterPresses] },
    extra: "cancelled",
    firstSeed: 19,
  },
];

/** A button's checkbox is ticked as the button is pressed, so one act does what should take two. */
function tickOnPress(): void {
  const tick = ({ target }: Event): void => {
    const group = (target as Element).closest("button")?.closest(".onceform-status, fieldset");
    const checkbox = group?.querySelector<HTMLInputElement>("[type=checkbox]");
    if (checkbox) checkbox.checked = true;
  };
  addEventListener("click", tick, { capture: true });
}

/** The page's script is told that every press is far from the last, so none continues a run. */
function scatterPresses(): void {
  let position = 0;
  for (const axis of ["screenX", "screenY", "clientX", "clientY"]) {
    Object.defineProperty(MouseEvent.prototype, axis, { get: () => (position += 1000) });
  }
}
