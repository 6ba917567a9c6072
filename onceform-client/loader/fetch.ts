// `once.fetch`. A key needs no token and no form, so none of this needs the WASM.
import type { Once, OnceRequestInit } from "./client";
import { sleep } from "./wait";

const KEY = "Idempotency-Key";
/** These say nothing of whether the handler ran. */
const OPEN_STATUSES = [408, 425, 429, 502, 503, 504];
/** A server that asks for a longer wait is not waited for, and the caller gets its response. */
const LONGEST_WAIT_MS = 300_000;

export const once: Once = { fetch: fetchOnce, key };

function key(): string {
  // `randomUUID` is missing on pages that came over http.
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

async function fetchOnce(input: RequestInfo | URL, init: OnceRequestInit = {}): Promise<Response> {
  // Each attempt is a clone of this, so all have the same bytes.
  const request = new Request(input, init);
  const { headers, signal } = request;
  if (/^(GET|HEAD|OPTIONS)$/.test(request.method)) return fetch(request);
  headers.set(KEY, init.key ?? headers.get(KEY) ?? key());
  for (let failures = 0; ; ) {
    const isLast = failures >= (init.retries ?? 8);
    let wait = Math.min(500 * 2 ** failures, 15_000);
    try {
      const [response, code] = await attempt(request, init.timeout);
      const isRunning = code === "in-progress";
      const isOpen = OPEN_STATUSES.includes(response.status) && !isLast;
      const asked = retryAfter(response.headers);
      const isKept = response.headers.has("Idempotent-Replayed");
      if (isKept || !(isRunning || isOpen) || asked > LONGEST_WAIT_MS) return response;
      // A first request that is still running is no failure.
      failures = isRunning ? 0 : failures + 1;
      wait = Math.max(wait, asked);
    } catch (error) {
      if (isLast || signal.aborted) throw error;
      failures += 1;
    }
    await sleep(wait * (1 + Math.random() / 5), signal);
  }
}

/** Gives the response and, for a conflict, its refusal's code. */
async function attempt(request: Request, timeout?: number): Promise<[Response, string?]> {
  const { signal, referrer, referrerPolicy } = request;
  const late = new AbortController();
  const timer =
    timeout && setTimeout(() => late.abort(new DOMException("", "TimeoutError")), timeout);
  try {
    // Passing any option resets the referrer.
    const options = timeout
      ? { signal: AbortSignal.any([signal, late.signal]), referrer, referrerPolicy }
      : undefined;
    const response = await fetch(request.clone(), options);
    // A body that breaks off is a lost response too.
    const body = await response.clone().blob();
    const isRefusal = response.status === 409 && body.type.includes("problem+json");
    return [response, isRefusal && (await new Response(body).json().catch(() => {}))?.code];
  } finally {
    clearTimeout(timer);
  }
}

/** In milliseconds. A date counts from the server's own, since clocks differ. */
function retryAfter(headers: Headers): number {
  const value = headers.get("Retry-After") ?? "";
  const now = Date.parse(headers.get("Date") ?? "") || Date.now();
  return /^\d+$/.test(value) ? Number(value) * 1000 : Date.parse(value) - now || 0;
}
