// What a person sees. These functions run in the page, so each can use nothing outside itself.
import type { Point } from "../support/tab";
import type { Fields } from "./site";

export type View = {
  /** Differs from one page load to the next. */
  document: number;
  /** `error` is the browser's or the proxy's page, and `notice` is one that the kit renders. */
  page: "site" | "notice" | "error";
  /** Whether the page has WASM to load, and whether that has taken over. */
  wasm: "none" | "loading" | "running" | "crashed";
  /** Whether any form is working on a submission, or the script is waiting for the server. */
  busy: boolean;
  /** Whether any form has a submission whose outcome is open. */
  open: boolean;
  /** The form that the person is looking for, or a notice's. */
  form?: FormView;
};

export type FormView = {
  /** The status line's `data-state`. A notice's is `notice`, or `changed` if it means that. */
  state: string;
  message: string;
  /** All the text in and around its fields. */
  text: string;
  fields: Fields;
  /** Whether its own button can be pressed. */
  enabled: boolean;
  /** The status line's controls. */
  checkbox: "none" | "clear" | "ticked";
  button: boolean;
};

type Watched = { wasm?: View["wasm"]; fetches: number };

declare global {
  interface Window {
    watched?: Watched;
  }
}

/** Notes when the WASM starts and what it is waiting for, so that nothing waits on a guess. */
export function watchScript(): void {
  const watched: Watched = { fetches: 0 };
  window.watched = watched;
  const { instantiateStreaming } = WebAssembly;
  WebAssembly.instantiateStreaming = async (...args) => {
    const instance = await instantiateStreaming(...args);
    setTimeout(() => (watched.wasm ??= "running"));
    return instance;
  };
  const { fetch } = window;
  window.fetch = (...args) => {
    if (!watched.wasm && `${args[0]}`.endsWith(".wasm")) return fetch(...args);
    watched.fetches += 1;
    return fetch(...args).finally(() => (watched.fetches -= 1));
  };
  const noteCrash = (error: unknown): void => {
    if (error instanceof WebAssembly.RuntimeError) watched.wasm = "crashed";
    // Its download was cut off.
    else watched.wasm ??= "none";
  };
  addEventListener("error", (event) => noteCrash(event.error));
  addEventListener("unhandledrejection", (event) => noteCrash(event.reason));
}

/** Gives nothing until the page has been read to its end. */
export function look(selector: string, scripts: boolean): View | undefined {
  if (document.readyState === "loading") return undefined;
  const has = (query: string): boolean => document.querySelector(query) !== null;
  const anyState = (...states: string[]): boolean =>
    states.some((state) => has(`.onceform-status[data-state=${state}]`));
  const failed = location.protocol !== "http:" || document.title === "";
  const notice = document.querySelector<HTMLElement>(".onceform-notice");
  const form = document.querySelector<HTMLFormElement>(notice ? ".onceform-notice form" : selector);
  const view: View = {
    document: performance.timeOrigin,
    page: failed ? "error" : notice ? "notice" : "site",
    wasm: scripts && has("script[type=module]") ? (window.watched?.wasm ?? "loading") : "none",
    busy: anyState("sending", "slow", "retrying", "offline") || !!window.watched?.fetches,
    open: anyState("unconfirmed", "incomplete", "not-sent"),
  };
  if (!form) return view;

  const status = notice ?? form.querySelector<HTMLElement>(".onceform-status");
  const checkbox = status?.querySelector<HTMLInputElement>("[type=checkbox]");
  const entered = form.querySelectorAll<HTMLInputElement>(
    "input:not([type=hidden], [type=radio]:not(:checked)), textarea",
  );
  const fields: Fields = {};
  for (const input of entered) {
    if (status?.contains(input)) continue;
    fields[input.name] = input.type === "checkbox" && !input.checked ? "" : input.value;
  }
  const [load] = performance.getEntriesByType("navigation") as PerformanceNavigationTiming[];
  view.form = {
    state: status?.dataset.state ?? (load.responseStatus === 422 ? "changed" : "notice"),
    message: status?.innerText.replace(/\s+/g, " ").trim() ?? "",
    text: [form.innerText, ...Object.values(fields)].join("\n"),
    fields,
    enabled: form.querySelector("button")?.matches(":enabled:not([aria-disabled=true])") ?? false,
    checkbox: !checkbox?.checkVisibility() ? "none" : checkbox.checked ? "ticked" : "clear",
    button: status?.querySelector("button")?.checkVisibility() ?? false,
  };
  return view;
}

/** Where in an element to press, and where in the window to scroll it to, each from 0 to 1. */
export type Aim = { across: number; down: number; scrollTo?: number };

/** Gives a position in the window at which the element shows, scrolling if it must or is asked to. */
export function locate(selector: string, aim: Aim): Point | undefined {
  const element = document.querySelector(selector);
  if (!element?.checkVisibility() || element.matches(":disabled")) return undefined;
  const { top, bottom, height } = element.getBoundingClientRect();
  if (aim.scrollTo !== undefined || top < 0 || bottom > innerHeight) {
    scrollBy({ top: top - (aim.scrollTo ?? 0.5) * (innerHeight - height), behavior: "instant" });
  }
  const box = element.getBoundingClientRect();
  const x = Math.round(box.x + box.width * aim.across);
  const y = Math.round(box.y + box.height * aim.down);
  return element.contains(document.elementFromPoint(x, y)) ? { x, y } : undefined;
}

export function hasFocus(selector: string): boolean {
  return document.activeElement?.matches(selector) ?? false;
}
