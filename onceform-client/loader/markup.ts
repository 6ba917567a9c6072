// Reads what a page says about a form, and adds the elements that the driver writes to.

/** Where a form is sent. */
export type Target = { method: string; url: URL; byHtmx: boolean };

export const VERBS: string[] = ["post", "put", "patch", "delete"];
export const TOKEN_FIELD = "[name=onceform_token]";
/** Marks a token field whose value is no longer the server's, as in a library's copy of a page. */
export const TAKEN = "data-onceform-taken";
/** The path before `/onceform/`. */
export const PREFIX: string = new URL("..", import.meta.url).pathname.slice(0, -1);

// A form's fields hide its own members of the same name, so its methods come from the prototype.
export function attribute(element: Element, name: string): string | null {
  return Element.prototype.getAttribute.call(element, name);
}

export function find<E extends Element>(parent: Element, selector: string): E | null {
  return Element.prototype.querySelector.call(parent, selector) as E | null;
}

export function append(
  parent: Element,
  tag: string,
  attributes: Record<string, string>,
): HTMLElement {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  Element.prototype.append.call(parent, element);
  return element;
}

export function option(form: Element, name: string): string | null {
  return attribute(form, `data-onceform-${name}`);
}

export function targetOf(form: HTMLFormElement): Target {
  const hx = (name: string): string | null =>
    attribute(form, `hx-${name}`) ?? attribute(form, `data-hx-${name}`);
  const verb = VERBS.find((verb) => hx(verb) !== null);
  const own = hx(verb ?? "action");
  const url = new URL((own ?? attribute(form, "action")) || location.href, document.baseURI);
  url.hash = "";
  // It changes with each result that a page without a script shows.
  if (url.searchParams.has("onceform_result")) url.searchParams.delete("onceform_result");
  const method = verb ?? hx("method") ?? attribute(form, "method") ?? "get";
  return { method: method.toUpperCase(), url, byHtmx: own !== null };
}

/** Names the forms that only their order tells apart, in characters that suit a selector. */
export function familyOf(form: HTMLFormElement, { method, url }: Target): string {
  let hash = 0;
  for (const letter of `${method} ${url} ${option(form, "id")}`) {
    hash = Math.imul(hash ^ letter.charCodeAt(0), 0x01000193);
  }
  return `script${(hash >>> 0).toString(36)}`;
}

/** Gives the form a token field and a status line, unless it has its own. */
export function furnish(form: HTMLFormElement): [HTMLInputElement, Element] {
  // Without `autocomplete`, Firefox puts the previous page's token back after a reload.
  const hidden = { type: "hidden", name: "onceform_token", autocomplete: "off" };
  const token = find(form, TOKEN_FIELD) ?? append(form, "input", hidden);
  const line = find(form, ".onceform-status") ?? append(form, "div", { class: "onceform-status" });
  if (!find(line, "[role=status]")) append(line, "p", { role: "status", tabindex: "-1" });
  return [token as HTMLInputElement, line];
}

/** Takes off what the driver had put on the form that this one is a copy of. */
export function unlock(form: HTMLFormElement): void {
  for (const name of ["disabled", "readonly"]) {
    for (const control of document.querySelectorAll<HTMLInputElement>(`[${name}=onceform]`)) {
      if (control.form === form) control.removeAttribute(name);
    }
  }
}

/** The page's own wording: the form's, or else the document's. */
export function word(form: HTMLFormElement, name: string, part = "message"): string | undefined {
  const selector = "script[data-onceform-words]";
  const scripts = [find(form, selector), document.querySelector(`${selector}:not(form *)`)];
  for (const script of scripts) {
    try {
      const entry = JSON.parse(script?.textContent ?? "{}")[name];
      const text = typeof entry === "string" ? { message: entry }[part] : entry?.[part];
      if (text) return text;
    } catch (error) {
      console.error(script, error);
    }
  }
}

/** Returns false if the app cancelled it. A swap may have removed the form by then. */
export function emit(form: HTMLFormElement, name: string, detail: object): boolean {
  const options = { bubbles: true, cancelable: name === "answer", detail };
  const target = form.isConnected ? form : document;
  return target.dispatchEvent(new CustomEvent(`onceform:${name}`, options));
}
