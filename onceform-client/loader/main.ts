// /onceform/client.js: finds each `<form data-onceform>`, and gives it to the WASM's driver.
import { listen as listenForDriver } from "onceform-wasm";
import { notePress, noteText } from "./fallback";
import { Guard, guards } from "./guard";
import { hookHtmx } from "./htmx";
import { attribute, find, targetOf, VERBS } from "./markup";
import { isLoaded, load } from "./module";
import { plainSubmit, rewrites } from "./plain";
import { hookTurbo } from "./turbo";

export { once } from "./fetch";

type WithHtmx = { htmx?: { ajax(method: string, url: string, options: object): unknown } };

/** The attributes that say whether and where a form is sent. */
const ATTRIBUTES = ["data-onceform", "action", "method"].concat(
  ["action", "method", ...VERBS].flatMap((name) => [`hx-${name}`, `data-hx-${name}`]),
);
const STARTED = Symbol.for("onceform");
const complainedOf = new WeakSet<Element>();

function scan(): void {
  // A form that is still being parsed would get its status line in its middle.
  if (document.readyState === "loading") return;
  const forms = new Set(
    [...document.querySelectorAll<HTMLFormElement>("form[data-onceform]")].filter(isOurs),
  );
  // The old forms go first, so that one that replaces another takes over its submission.
  for (const guard of guards.values()) if (!forms.has(guard.form)) guard.remove();
  if (forms.size && !isLoaded && !guards.size) load().then(() => isLoaded && scan());
  for (const form of forms) {
    const guard = guards.get(form) ?? new Guard(form);
    guards.set(form, guard);
    guard.update();
  }
}

function isOurs(form: HTMLFormElement): boolean {
  // A Leptos OnceForm has the attribute too, and a driver of its own.
  if (find(form, "[name=onceform_spent]")) return false;
  const isSent = !/^(GET|DIALOG)$/.test(targetOf(form).method);
  if (!isSent && !complainedOf.has(form)) {
    complainedOf.add(form);
    console.error(form, 'needs method="post" or hx-post for Onceform to guard it.');
  }
  return isSent;
}

/** Hears a submit before any library does. */
function beforeSubmit(event: SubmitEvent): void {
  // The form may have been added in this very task.
  if (!guards.has(event.target)) scan();
  const guard = guards.get(event.target);
  if (!guard || guard.event === event) return;
  if (guard.isBusy) {
    event.preventDefault();
    event.stopImmediatePropagation();
  } else {
    guard.event = event;
  }
}

/** Hears a submit that no library took and no handler cancelled. */
function afterSubmit(event: SubmitEvent): void {
  const guard = guards.get(event.target);
  if (!guard || event.defaultPrevented) return;
  const { form, target } = guard;
  const chosen = (name: string): string | undefined =>
    event.submitter?.getAttribute(`form${name}`) ?? undefined;
  const opensElsewhere = !/^(_self)?$/i.test(chosen("target") ?? attribute(form, "target") ?? "");
  if (
    opensElsewhere ||
    !guard.owns(chosen("method") ?? target.method, chosen("action") ?? target.url)
  ) {
    // The browser sends it, with the token in its field. The driver must not hear of it.
    event.stopImmediatePropagation();
    return;
  }
  event.preventDefault();
  const { htmx } = window as WithHtmx;
  // Its `hx-trigger` is another event than a submit.
  if (target.byHtmx && htmx) htmx.ajax(target.method, target.url.href, { source: form });
  else guard.take({ ...plainSubmit(form, target), url: chosen("action") || target.url });
}

function listen(): void {
  document.addEventListener("readystatechange", scan);
  addEventListener("pointerdown", notePress, true);
  addEventListener("keydown", notePress, true);
  addEventListener("beforeinput", noteText, true);
  addEventListener("submit", beforeSubmit, true);
  addEventListener("submit", afterSubmit);
  hookHtmx();
  hookTurbo();
}

// A server that renders a React or Vue app imports this too, and a page may load it by two URLs.
if (typeof document !== "undefined" && !(STARTED in window)) {
  Object.assign(window, { [STARTED]: true });
  listen();
  rewrites.addEventListener("rewrite", () => {
    listen();
    listenForDriver();
  });
  const attributeFilter = ATTRIBUTES;
  new MutationObserver(scan).observe(document, { childList: true, subtree: true, attributeFilter });
  scan();
}
