// Stands between one form's driver and whichever library submits the form.
//
// The library handles the submit up to the moment that it would send. The driver makes the attempts
// with the library's headers, and the library gets the answer as if its own request had.
import * as wasm from "onceform-wasm";
import {
  type Answer,
  FIELD_ERRORS,
  mediaType,
  pairsOf,
  parseHeaders,
  type Submit,
  toResponse,
} from "./answer";
import { Fallback, isBlind, lastPress } from "./fallback";
import {
  append,
  attribute,
  emit,
  familyOf,
  find,
  furnish,
  option,
  PREFIX,
  TAKEN,
  type Target,
  TOKEN_FIELD,
  targetOf,
  unlock,
  word,
} from "./markup";
import { isLoaded, load } from "./module";
import { answerBox, plainSubmit, removeAnswer } from "./plain";
import { contentOf, requestOf } from "./query";
import { sleep } from "./wait";

/** A submit waits this long for the WASM, and then goes without it. */
const LATE_MS = 2000;
/** htmx takes up swapped-in elements only after they have settled. */
const SETTLE_MS = 50;
/** A library that has not made its request by then isn't going to. */
const SUMMON_MS = 1000;

export const guards = new Map<EventTarget | null, Guard>();

export class Guard implements wasm.Host {
  target: Target;
  /** The form's latest `submit`, which tells the button and the time. */
  event?: SubmitEvent;
  /** Takes the library's next request, while one is being asked for. */
  summoned?: (submit: Submit) => void;
  #mount = 0;
  /** The id that the driver gave the form. */
  #id?: string;
  #isSending = false;
  #state?: string;
  #submit?: Submit | Promise<Submit>;
  #attempt?: XMLHttpRequest;
  readonly #fallback: Fallback;
  /** A form that has been sent without the WASM stays so, since the driver doesn't know of it. */
  #fellBack = false;

  constructor(readonly form: HTMLFormElement) {
    this.target = targetOf(form);
    this.#fallback = new Fallback(form, (state, busy) => this.show(state, busy));
    unlock(form);
  }

  /** Whether a further submit must be kept from the library, which would queue it or abort. */
  get isBusy(): boolean {
    return this.#isSending || this.#submit !== undefined;
  }

  /** Mounts the form, and does so anew if a swap or a morph has changed what the driver holds. */
  update(): void {
    const { form } = this;
    const target = targetOf(form);
    const [family, id] = [familyOf(form, target), attribute(form, "data-onceform") ?? ""];
    const isNamed = id.startsWith(`${family}-`);
    const isIntact =
      family === familyOf(form, this.target) &&
      (isNamed || !this.#id) &&
      find(form, `${TOKEN_FIELD}[${TAKEN}]`) &&
      find(form, ".onceform-status [role=status]");
    this.target = target;
    this.#id = isNamed ? id : undefined;
    if (this.#mount ? isIntact : !isLoaded || this.#fellBack || this.#isSending) return;
    const [field] = furnish(form);
    const token = field.hasAttribute(TAKEN) ? undefined : field.value || undefined;
    field.setAttribute(TAKEN, "");
    const number = (name: string, usual: number): number => Number(option(form, name) ?? usual);
    const { href, origin } = target.url;
    const options = {
      url: origin === location.origin ? href.slice(origin.length) : href,
      family,
      prefix: PREFIX,
      token,
      repeatable: option(form, "repeatable") !== null,
      reset: option(form, "reset") !== null,
      retries: number("retries", 8),
      slowAfter: number("slow-after", 3000),
      timeout: number("timeout", 30_000),
    };
    this.#mount = wasm.mount(form, options, this);
  }

  remove(): void {
    guards.delete(this.form);
    if (this.#mount) wasm.unmount(this.#mount);
    // If a rebuilt form goes on with the submission, its own request gets the answer.
    const drop = (event: Event): void => {
      const heir = guards.get(event.target);
      const isHeir = heir && attribute(heir.form, "data-onceform") === this.#id;
      if (isHeir && this.#isSending) this.end();
      if (isHeir || !this.#isSending) removeEventListener("onceform:state", drop);
    };
    if (this.#isSending) addEventListener("onceform:state", drop);
  }

  /** Whether a request is this form's submission, and no other that an element in it makes. */
  owns(method: string, url: string | URL): boolean {
    const { origin, pathname } = new URL(url, document.baseURI);
    const own = this.target;
    return (
      method.toUpperCase() === own.method && origin + pathname === own.url.origin + own.url.pathname
    );
  }

  /** A button with an `hx-post` of its own makes its request with no `submit`. */
  noteButton(source: EventTarget | null): void {
    const submitter = source as HTMLButtonElement;
    if (source !== this.form && submitter.type === "submit") {
      this.event = new SubmitEvent("submit", { submitter });
    }
  }

  /** Tells of a refusal of another request that an element in the form made, if `text` is one. */
  showRefusal(text: string): boolean {
    // A request that accepts HTML, as htmx 4's do, is refused with a page.
    const why = /^\{.*"type":"urn:onceform:(?!fields-invalid)/.test(text)
      ? JSON.parse(text).detail
      : new DOMParser().parseFromString(text, "text/html").querySelector(".onceform-notice p")
          ?.textContent;
    if (!why) return false;
    console.error(this.form, "holds a request to another guarded route. Give that its own form.");
    const box = answerBox(this.form);
    box.setAttribute("role", "alert");
    box.textContent = why;
    return true;
  }

  /** Takes a request that is about to be sent. */
  async take(submit: Submit): Promise<unknown> {
    if (this.summoned) return this.summoned(submit);
    if (this.isBusy) return submit.finish();
    const event = this.event ?? new SubmitEvent("submit");
    this.event = undefined;
    this.#submit = submit;
    if (isBlind()) {
      if (!this.#fellBack) this.#fallback.say("blocked");
      return this.#finish();
    }
    if (!this.#mount && !this.#fellBack) await this.#awaitModule();
    if (this.#mount) {
      const content = contentOf(submit, this.form, event.submitter, this.target.url);
      wasm.submit(this.#mount, event, ...content);
      return this.#isSending || this.#finish();
    }
    this.#fellBack = true;
    return this.#answer(await this.#fallback.send(submit, event.submitter));
  }

  async #awaitModule(): Promise<void> {
    const [release, press] = [this.#fallback.hold(), lastPress];
    await Promise.race([load(), sleep(LATE_MS)]);
    release();
    this.#isSending = false;
    this.update();
    if (this.#mount && press) wasm.recall(press);
  }

  word(name: string, part: string): string | undefined {
    return word(this.form, name, part);
  }

  show(state: string, busy: boolean): Element | undefined {
    const { form } = this;
    this.#isSending = busy;
    form.setAttribute("data-state", state);
    if (busy || state === "ready") removeAnswer(form);
    if (state !== this.#state) queueMicrotask(() => emit(form, "state", { state }));
    this.#state = state;
    return find(form, ".onceform-status") ?? undefined;
  }

  progress(share: number): void {
    queueMicrotask(() => emit(this.form, "progress", { share }));
  }

  async send(
    xhr: XMLHttpRequest,
    own: Record<string, string>,
    body: FormData | string,
  ): Promise<void> {
    this.#attempt = xhr;
    const submit = await this.#summon();
    if (this.#attempt !== xhr) return;
    // The driver's pairs are what was first sent, also after a reload.
    const isOwnBody = submit.body === undefined || pairsOf(submit);
    const headers = new Headers(submit.headers);
    if (isOwnBody) headers.delete("content-type");
    for (const [name, value] of Object.entries(own)) {
      if (isOwnBody || name !== "content-type") headers.set(name, value);
    }
    const [url, sent] = requestOf(submit, body, this.target.url);
    xhr.open(submit.method.toUpperCase(), url);
    for (const [name, value] of headers) xhr.setRequestHeader(name, value);
    xhr.send(sent);
  }

  end(
    status?: number,
    headers = "",
    body?: Uint8Array<ArrayBuffer>,
    replayed = false,
    location?: string,
  ): void {
    this.#isSending = false;
    this.#attempt = undefined;
    queueMicrotask(() => {
      const response = status && toResponse(status, parseHeaders(headers), body, this.target.url);
      this.#answer(response ? { response, replayed, location } : undefined);
    });
  }

  async #answer(answer?: Answer): Promise<void> {
    if (!answer) return this.#finish();
    const { response, replayed } = answer;
    const isWanted = emit(this.form, "answer", { response: response.clone(), replayed });
    // The driver shows field errors beside their fields.
    if (!isWanted || response.headers.has(FIELD_ERRORS)) return this.#finish();
    if (!response.headers.has("onceform-repeat")) return this.#deliver(answer);
    // The person is being asked whether to send it again, and the old answer would hide that.
    await this.#finish();
    if (
      answer.location === undefined &&
      !/^text\//.test(mediaType(response)) &&
      !isForHtmx(response)
    ) {
      return;
    }
    const button = append(answerBox(this.form), "button", { type: "button" });
    button.textContent = word(this.form, "result", "button") ?? "Show the result";
    button.onclick = () => {
      removeAnswer(this.form);
      this.#deliver(answer);
    };
  }

  #deliver(answer: Answer): Promise<void> {
    this.#summon();
    return this.#finish(answer);
  }

  async #finish(answer?: Answer): Promise<void> {
    const submit = this.#submit;
    try {
      await (await submit)?.finish(answer);
    } finally {
      if (this.#submit === submit) this.#submit = undefined;
    }
  }

  /** The submit under way. After a reload or "Check again" there is none, so this starts one. */
  #summon(): Submit | Promise<Submit> {
    const { form, target } = this;
    const isBoosted = form.closest("[hx-boost],[data-hx-boost],[hx-boost\\:inherited]");
    const hasLibrary = target.byHtmx || isBoosted || "Turbo" in window;
    this.#submit ??= hasLibrary ? this.#askLibrary() : plainSubmit(form, target);
    return this.#submit;
  }

  async #askLibrary(): Promise<Submit> {
    const { form, target } = this;
    await sleep(SETTLE_MS);
    const taken = new Promise<Submit>((resolve) => {
      this.summoned = resolve;
    });
    // The person has been through the validation and the question already.
    const [wasUnchecked, question] = [form.noValidate, attribute(form, "data-turbo-confirm")];
    form.noValidate = true;
    form.removeAttribute("data-turbo-confirm");
    this.event = new SubmitEvent("submit", { bubbles: true, cancelable: true });
    form.dispatchEvent(this.event);
    form.noValidate = wasUnchecked;
    if (question !== null) form.setAttribute("data-turbo-confirm", question);
    const submit = await Promise.race([taken, sleep(SUMMON_MS)]);
    this.summoned = this.event = undefined;
    // The submission still goes through, and the status line tells of it.
    const headers: HeadersInit = target.byHtmx ? { "hx-request": "true" } : {};
    return submit ?? { ...target, headers, finish() {} };
  }
}

function isForHtmx(response: Response): boolean {
  return [...response.headers.keys()].some((name) => name.startsWith("hx-"));
}

/** The guard of the form that an element belongs to. */
export function guardOf(element: EventTarget | null): Guard | undefined {
  const control = element as HTMLInputElement;
  return guards.get(element) ?? guards.get(control?.form ?? control?.closest?.("form"));
}
