// A request's query is part of what was sent: a button may have its own, and htmx puts a DELETE's
// fields there. It goes to the driver among the pairs, which the driver compares, saves and resends.
import { pairsOf, type Submit } from "./answer";
import { attribute } from "./markup";

const QUERY = "onceform query";

type Pairs = FormData | URLSearchParams;

/** The pairs for the driver, unless they are the form's own, and whether they go as multipart. */
export function contentOf(
  submit: Submit,
  form: HTMLFormElement,
  submitter: HTMLElement | null,
  action: URL,
): [Pairs | undefined, boolean] {
  const { search, searchParams } = new URL(submit.url, document.baseURI);
  if (submit.body === null) return [searchParams, false];
  const isPlain = submit.body === undefined;
  const [pairs, isMultipart] = [pairsOf(submit), submit.body instanceof FormData];
  if (search === action.search || !(pairs || isPlain)) return [pairs, isMultipart];
  const all = new FormData();
  for (const [name, value] of pairs ?? new FormData(form, submitter)) all.append(name, value);
  all.append(QUERY, search);
  const enctype = submitter?.getAttribute("formenctype") ?? attribute(form, "enctype");
  return [all, isPlain ? /multipart/i.test(enctype ?? "") : isMultipart];
}

/** The URL and the body to send, from the driver's pairs. */
export function requestOf(
  submit: Submit,
  content: FormData | string,
  action: URL,
): [URL, XMLHttpRequestBodyInit | null] {
  const url = new URL(submit.url, document.baseURI);
  if (submit.body === null) {
    url.search = `${content}`;
    return [url, null];
  }
  if (submit.body !== undefined && !pairsOf(submit)) {
    return [url, submit.body as XMLHttpRequestBodyInit];
  }
  const pairs = content instanceof FormData ? content : new URLSearchParams(content);
  url.search = `${pairs.get(QUERY) ?? action.search}`;
  pairs.delete(QUERY);
  return [url, pairs instanceof FormData ? pairs : `${pairs}`];
}
