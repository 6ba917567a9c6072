// Hooks into htmx 2 and htmx 4. Each has events of its own.
import { follow, textOf } from "./answer";
import { guardOf } from "./guard";
import { relay } from "./relay";

type Htmx2Request = {
  xhr: XMLHttpRequest;
  pathInfo: { finalRequestPath: string };
  requestConfig: { verb: string; headers: Record<string, unknown> };
};
type Htmx4Context = {
  confirm?: string | null;
  fetch(url: string, init: RequestInit): Promise<Response>;
  request: { action: string; method: string };
};

export function hookHtmx(): void {
  on("htmx:beforeSend", beforeSend2);
  // A request that the guard itself asked for was confirmed when the person made it.
  on("htmx:confirm", (event: CustomEvent<{ ctx?: unknown; issueRequest(sure: boolean): void }>) => {
    if (guardOf(event.target)?.summoned) {
      event.preventDefault();
      event.stopImmediatePropagation();
      event.detail.issueRequest(true);
    }
  });
  on("htmx:before:request", ({ target, detail: { ctx } }: CustomEvent<{ ctx: Htmx4Context }>) => {
    const guard = guardOf(target);
    if (guard?.owns(ctx.request.method, ctx.request.action)) {
      guard.noteButton(target);
      ctx.fetch = (url, init) => relay(guard, url, init);
    } else if (guard) {
      const send = ctx.fetch;
      ctx.fetch = async (url, init) => {
        const response = await send(url, init);
        if (response.ok || !guard.showRefusal(await response.clone().text())) return response;
        throw new DOMException("The form tells why.", "AbortError");
      };
    }
  });
}

/** htmx 2 has opened an XMLHttpRequest. It is never sent, and gets the answer's properties. */
function beforeSend2({ target, detail }: CustomEvent<Htmx2Request>): void {
  const guard = guardOf(target);
  // An extension of htmx 4 fires the old events too, with no request in them.
  if (!detail.xhr) return;
  const { xhr, requestConfig, pathInfo } = detail;
  const [method, url] = [requestConfig.verb, pathInfo.finalRequestPath];
  if (!guard?.owns(method, url)) {
    if (guard) xhr.addEventListener("load", () => guard.showRefusal(`${xhr.response}`));
    return;
  }
  guard.noteButton(target);
  const headers = new Headers();
  const setHeader = (name: string, value: unknown): void => {
    if (value === null || value === undefined) return;
    try {
      headers.set(name, `${value}`);
    } catch {
      // As htmx does with text that a header can't hold.
      headers.set(name, encodeURIComponent(`${value}`));
      headers.set(`${name}-URI-AutoEncoded`, "true");
    }
  };
  for (const [name, value] of Object.entries(requestConfig.headers)) setHeader(name, value);
  xhr.setRequestHeader = setHeader;
  xhr.send = (body = null) =>
    guard.take({
      url,
      method,
      headers,
      body,
      async finish(answer): Promise<void> {
        const response = answer && (await follow(answer, headers));
        if (response) await fillIn(xhr, response);
        for (const name of [response ? "load" : "abort", "loadend"]) {
          xhr.dispatchEvent(new ProgressEvent(name));
        }
      },
    });
}

async function fillIn(xhr: XMLHttpRequest, response: Response): Promise<void> {
  const text = await textOf(response);
  const members = {
    readyState: XMLHttpRequest.DONE,
    status: response.status,
    response: text,
    responseText: text,
    responseURL: response.url,
    getResponseHeader: (name: string) => response.headers.get(name),
    getAllResponseHeaders: () => [...response.headers].map((it) => `${it.join(": ")}\r\n`).join(""),
  };
  for (const [name, value] of Object.entries(members)) Object.defineProperty(xhr, name, { value });
}

function on<Detail>(name: string, listener: (event: CustomEvent<Detail>) => void): void {
  addEventListener(name, listener as EventListener, true);
}
