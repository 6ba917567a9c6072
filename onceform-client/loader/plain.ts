// Does with the answer to a plain form what the browser would have.
import { type Answer, mediaType, navigate, type Submit, textOf } from "./answer";
import { append, attribute, find, type Target } from "./markup";

const ANSWER = "onceform-answer";

/** Fires on this once an answer has replaced the page, which removes every listener. */
export const rewrites = new EventTarget();

export function plainSubmit(form: HTMLFormElement, { url, method }: Target): Submit {
  return {
    url,
    method,
    headers: { accept: "text/html,*/*;q=0.8" },
    finish: (answer) => answer && show(form, answer),
  };
}

/** The place under the status line for an answer that is no page. */
export function answerBox(form: HTMLFormElement): Element {
  removeAnswer(form);
  const box = append(form, "p", { class: ANSWER });
  find(form, ".onceform-status")?.after(box);
  return box;
}

export function removeAnswer(form: HTMLFormElement): void {
  find(form, `.${ANSWER}`)?.remove();
}

async function show(form: HTMLFormElement, { response, location }: Answer): Promise<void> {
  const url = new URL(response.url);
  if (location !== undefined) return navigate(new URL(location, url));
  const [type, text] = [mediaType(response), await textOf(response)];
  if (!text || !form.isConnected) return;
  if (type === "text/plain") answerBox(form).textContent = text;
  if (type === "text/html") replacePage(text, url);
}

/** The address stays the form's, since the action may have nothing to show on a reload. */
function replacePage(html: string, url: URL): void {
  const here = location.href;
  history.pushState({ onceform: true }, "");
  document.open();
  rewrites.dispatchEvent(new Event("rewrite"));
  addEventListener("popstate", ({ state }) => {
    if (location.href === here && !state?.onceform) location.reload();
  });
  document.write(withOwnUrls(html, url));
  document.close();
  scrollTo(0, 0);
}

/** Has the answer's relative links and its forms with no action lead where they would have. */
function withOwnUrls(html: string, url: URL): string {
  document.addEventListener("DOMContentLoaded", () => {
    for (const form of document.querySelectorAll("form")) {
      if (!attribute(form, "action")) form.setAttribute("action", url.href);
    }
  });
  const folder = (url: URL | string): string => new URL(".", url).href;
  if (folder(url) === folder(location.href) || /<base\s/i.test(html)) return html;
  const base = `<base href="${url.href.replaceAll("&", "&amp;")}">`;
  return html.replace(/^\s*(<!doctype[^>]*>)?/i, (doctype) => doctype + base);
}
