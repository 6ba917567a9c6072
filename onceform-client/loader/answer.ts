// A handler's answer, in the shape that a library would have got it in.

export const FIELD_ERRORS = "onceform-field-errors";

export type Answer = { response: Response; replayed: boolean; location?: string };

/** A submit that is waiting for its answer: a library's request, or the browser's own. */
export type Submit = {
  url: string | URL;
  method: string;
  headers: HeadersInit;
  /** What a library encoded, which is null if all is in the URL. A plain form has none. */
  body?: unknown;
  /** Shows the answer. With none, it ends the request and shows nothing. */
  finish(answer?: Answer): unknown;
};

export function parseHeaders(lines: string): Headers {
  const headers = new Headers();
  for (const [, name, value] of lines.matchAll(/^([^:\r\n]+): ?([^\r\n]*)/gm)) {
    // A receipt's headers are text, and `Headers` takes only bytes.
    headers.append(name, value.replace(/[^\0-\xff]+/g, encodeURI));
  }
  return headers;
}

export function toResponse(
  status: number,
  headers: Headers,
  body: BodyInit | undefined,
  url: URL,
): Response {
  // The driver saves a download, which leaves only its headers for a library.
  const isFile = /^\s*attachment/i.test(headers.get("content-disposition") ?? "");
  const isEmpty = isFile || [204, 205, 304].includes(status);
  const response = new Response(isEmpty ? null : body, { status: isFile ? 204 : status, headers });
  return Object.defineProperty(response, "url", { value: url.href });
}

export function mediaType(response: Response): string {
  return (response.headers.get("content-type") ?? "").split(";")[0].trim().toLowerCase();
}

/** Unlike `Response.text`, it heeds the charset. */
export async function textOf(response: Response): Promise<string> {
  const charset = /charset="?([\w-]+)/i.exec(response.headers.get("content-type") ?? "");
  const bytes = await response.clone().arrayBuffer();
  try {
    return new TextDecoder(charset?.[1]).decode(bytes);
  } catch {
    return new TextDecoder().decode(bytes);
  }
}

export function navigate(url: URL): undefined {
  // A browser doesn't follow a redirect to a script.
  if (url.protocol !== "javascript:") location.href = url.href;
}

/**
 * The response that a library's request would have ended with. The guard holds a redirect back so
 * that the form hears the answer, and this follows it. If it can't, the browser goes there.
 */
export async function follow(answer: Answer, sent: HeadersInit): Promise<Response | undefined> {
  if (answer.location === undefined) return answer.response;
  const url = new URL(answer.location, answer.response.url);
  if (url.origin !== location.origin) return navigate(url);
  const headers = new Headers(sent);
  headers.delete("content-type");
  try {
    const response = await fetch(url, { headers });
    await response.clone().blob();
    return Object.defineProperty(response, "redirected", { value: true });
  } catch {
    return navigate(url);
  }
}

/** The pairs of a library's body, unless it is in an encoding of its own, such as JSON. */
export function pairsOf({ body, headers }: Submit): FormData | URLSearchParams | undefined {
  if (body instanceof FormData || body instanceof URLSearchParams) return body;
  const isEncoded = new Headers(headers).get("content-type")?.includes("x-www-form-urlencoded");
  return typeof body === "string" && isEncoded ? new URLSearchParams(body) : undefined;
}
