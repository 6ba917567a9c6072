import { follow } from "./answer";
import type { Guard } from "./guard";
import { sleep } from "./wait";

/**
 * A `fetch` that the form's driver makes. With no answer to show it aborts, which is silent.
 * After a redirect, the form takes no submit for `visitMs`.
 */
export function relay(
  guard: Guard,
  url: string | URL,
  init: RequestInit,
  visitMs = 0,
): Promise<Response> {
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
        if (visitMs && response?.redirected) await sleep(visitMs);
      },
    });
  });
}
