// The types of /onceform/client.js. The forms layer serves this file as /onceform/client.d.ts.

export interface OnceRequestInit extends RequestInit {
  /** The `Idempotency-Key`. Calls that share one take effect once. A new one by default. */
  key?: string;
  /** How often a failed attempt is retried. Eight by default, which take about a minute. */
  retries?: number;
  /** Milliseconds after which an attempt is given up and retried. None by default. */
  timeout?: number;
}

export interface Once {
  /**
   * A `fetch` that keeps one `Idempotency-Key` through its retries. When they run out it gives the
   * last response, or rejects with the last error. The call may then have run, and repeating it
   * under the same `key` is safe.
   */
  fetch(input: RequestInfo | URL, init?: OnceRequestInit): Promise<Response>;
  /** A new random key. */
  key(): string;
}

export declare const once: Once;

/** A form's `data-state`. */
export type FormState =
  | "ready"
  | "sending"
  | "slow"
  | "retrying"
  | "offline"
  | "done"
  | "replayed"
  | "edited"
  | "failed"
  | "not-kept"
  | "unconfirmed"
  | "incomplete"
  | "lost"
  | "changed"
  | "unknown"
  | "blocked"
  | "not-sent"
  | "too-large"
  | "cookies-blocked"
  | "embedded"
  | "origin-refused"
  | "misconfigured";

/** The events that bubble from a guarded form. */
export interface FormEvents {
  "onceform:state": CustomEvent<{ state: FormState }>;
  /** This share of an upload has been sent, from 0 to 1. */
  "onceform:progress": CustomEvent<{ share: number }>;
  /** The handler answered. Cancel it to keep the answer from being swapped, shown or followed. */
  "onceform:answer": CustomEvent<{ response: Response; replayed: boolean }>;
}

declare global {
  interface GlobalEventHandlersEventMap extends FormEvents {}
}
