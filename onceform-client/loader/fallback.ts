// Submits a form once when the WASM is blocked or late. It makes one attempt for each press, under
// one token, so the server decides whether a press runs, and its own pages ask any question.
import { type Answer, FIELD_ERRORS, pairsOf, type Submit, toResponse } from "./answer";
import { append, attribute, furnish, option, PREFIX, TAKEN, word } from "./markup";

/** Presses within this many pixels of one another are at one place. */
const NEAR = 24;
const ENGLISH = {
  ready: "",
  sending: "Sending…",
  done: "Done.",
  failed: "That didn't work.",
  blocked: "You had just sent something, so this extra press was not sent.",
  unconfirmed: "We couldn't confirm that this went through. Sending it again won't do it twice.",
};

/** The person's latest `pointerdown` or `keydown`. */
export let lastPress: Event | undefined;
/** The press that sent a submission from here, until the person does something else. */
let sentBy: Event | undefined;

/** The form that last took effect. */
let latest: Fallback | undefined;

export function notePress(event: Event): void {
  lastPress = event;
  const [now, then] = [event, sentBy] as (PointerEvent & KeyboardEvent)[];
  const isNear = Math.hypot(now.screenX - then?.screenX, now.screenY - then?.screenY) <= NEAR;
  if (!isNear && now.key !== "Enter" && now.key !== " ") sentBy = undefined;
}

/** Text can be pasted or dictated with no key. */
export function noteText({ data }: InputEvent): void {
  if (data?.trim()) sentBy = undefined;
}

/** Whether a submit comes of pressing on, at whatever a swap has put under the pointer. */
export function isBlind(): boolean {
  return sentBy !== undefined;
}

export class Fallback {
  #token?: string;
  #isSpent = false;

  constructor(
    private readonly form: HTMLFormElement,
    private readonly show: (state: string, busy: boolean) => unknown,
  ) {}

  say(state: keyof typeof ENGLISH, text: string = word(this.form, state) ?? ENGLISH[state]): void {
    const line = furnish(this.form)[1];
    this.show(state, state === "sending");
    line.setAttribute("data-state", state);
    for (const message of line.querySelectorAll("[role=status]")) message.textContent = text;
  }

  /** Says that it is sending, and disables the buttons until the function it gives is called. */
  hold(): () => void {
    const controls = document.querySelectorAll<HTMLInputElement>("button:enabled,input:enabled");
    const buttons = [...controls].filter(
      ({ form, type }) => form === this.form && (type === "submit" || type === "image"),
    );
    for (const button of buttons) button.setAttribute("disabled", "onceform");
    this.say("sending");
    return () => {
      for (const button of buttons) button.removeAttribute("disabled");
    };
  }

  /** Gives the answer to show, if there is a new one. */
  async send(submit: Submit, submitter?: HTMLElement | null): Promise<Answer | undefined> {
    const release = this.hold();
    const url = new URL(submit.url, document.baseURI);
    try {
      await this.#getToken(url);
      if (submit.body !== undefined) return await this.#fetch(submit, url);
    } catch {
      this.say("unconfirmed");
    } finally {
      release();
    }
    // Even with no token, the server's page keeps what was typed and sends it once.
    if (submit.body === undefined) this.#submitNatively(url, new FormData(this.form, submitter));
  }

  async #getToken(url: URL): Promise<void> {
    const [field] = furnish(this.form);
    this.#token ??= field.hasAttribute(TAKEN) ? "" : field.value;
    field.setAttribute(TAKEN, "");
    const query = new URLSearchParams({ action: url.pathname, n: `${Math.random()}` });
    const response = await fetch(`${url.origin}${PREFIX}/onceform/token?${query}`, {
      credentials: "include",
      headers: { "onceform-token": this.#token },
    });
    // A token that was refused is kept, so that the submit gets the same refusal.
    this.#token = (await response.json()).token ?? this.#token;
  }

  async #fetch(submit: Submit, url: URL): Promise<Answer | undefined> {
    const [headers, press] = [new Headers(submit.headers), lastPress];
    const isRepeatable = option(this.form, "repeatable") !== null;
    headers.set("onceform-token", this.#token ?? "");
    headers.set("onceform-script", "1");
    if (isRepeatable) headers.set("onceform-again", "1");
    const [method, body] = [submit.method, submit.body as BodyInit];
    const reply = await fetch(url, { method, headers, body, credentials: "include" });
    const header = (name: string): string | null => reply.headers.get(`onceform-${name}`);
    if (!header("answer")) {
      const { code, detail } = await reply.json();
      this.say(code ? "failed" : "unconfirmed", code && detail);
      // Only the person can settle these.
      if (/^(content-changed|outcome-unknown|token-lost|token-invalid)$/.test(code)) {
        this.#askOnServersPage(submit, url);
      }
      return;
    }
    const [bytes, errors] = [await reply.blob(), reply.headers.get(FIELD_ERRORS)];
    if (errors) {
      // With no driver to put them beside their fields, they go on the status line.
      const messages = new URLSearchParams(await bytes.slice(0, Number(errors)).text());
      this.say("failed", [...messages.values()].join(" "));
      return;
    }
    const wasShown = this.#isSpent;
    this.say(reply.status >= 400 ? "failed" : "done");
    if (header("answer") !== "did-nothing") {
      this.#isSpent = true;
      // After another form's effect, the same content is a new submission.
      if (latest && latest !== this && !wasShown) latest.#renew();
      if (!wasShown) latest = this;
      if (isRepeatable) this.#renew();
      else sentBy = press;
      this.form.addEventListener("input", this.#renew);
    }
    if (header("repeat")) this.#askOnServersPage(submit, url);
    else if (!wasShown) {
      return {
        response: toResponse(reply.status, reply.headers, bytes, url),
        replayed: reply.headers.has("idempotent-replayed"),
        location: header("location") ?? undefined,
      };
    }
  }

  #renew = (): void => {
    if (this.#isSpent) this.#token = "";
    this.#isSpent = false;
  };

  #askOnServersPage(submit: Submit, url: URL): void {
    const pairs = pairsOf(submit);
    if (pairs && submit.method.toUpperCase() === "POST") this.#submitNatively(url, pairs);
  }

  /** A form of its own fires no `submit`, so no library or handler takes it a second time. */
  #submitNatively(url: URL, pairs: Iterable<[string, FormDataEntryValue]>): void {
    const attributes: Record<string, string> = { method: "post", action: url.href, hidden: "" };
    for (const name of ["enctype", "accept-charset"]) {
      attributes[name] = attribute(this.form, name) ?? "";
    }
    const entries = [...pairs];
    if (entries.some(([, value]) => value instanceof File && value.name)) {
      attributes.enctype = "multipart/form-data";
    }
    const copy = append(document.body, "form", attributes) as HTMLFormElement;
    copy.addEventListener("formdata", ({ formData }) => {
      for (const [name, value] of entries) formData.append(name, value);
      formData.set("onceform_token", this.#token ?? "");
      if (option(this.form, "repeatable") !== null) formData.set("onceform_repeatable", "1");
    });
    copy.submit();
    // The answer may be a download, or the person may come back.
    this.say("ready");
  }
}
