import { follow } from "./answer";
import type { Guard } from "./guard";
import { sleep } from "./wait";

/** Turbo takes a moment to show a redirect's page, and a submit in that moment would cancel it. */
const VISIT_MS = 300;

/** A `fetch` that the form's driver makes. With no answer to show it aborts, which is silent. */
export function relay(guard: Guard, url: string | URL, init: RequestInit): Promise<Response> {
  const { method = "POST", headers = {}, body = null } = init;
  return new Promise((resolve, reject) => {
    guard.take({
      url,
      method,
      headers,
      body,
      async finish(answer): Promise<void> {
        const response = answer && (await follow(answer, headers));
        if (response) resolve(response);
        else reject(new DOMException("The form's status line tells why.", "AbortError"));
        if (response?.redirected) await sleep(VISIT_MS);
      },
    });
  });
}
