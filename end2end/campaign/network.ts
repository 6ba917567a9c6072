// A proxy between loopback ports that delays and loses what passes through it.
import { once } from "node:events";
import { createServer, type IncomingMessage, request, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

export type Fault =
  | "lost request"
  | "lost response"
  /** The server answers, and the browser gets a 504 from the proxy. */
  | "gateway timeout"
  /** It is delivered even if its sender has left. */
  | "slow request"
  | "slow response"
  /** The submit gets through, and the page or data that is fetched next doesn't. */
  | "lost follow-up"
  /** Nothing gets through for a while. */
  | "outage";

export type Conditions = {
  latencyMs: number;
  keepsUpstream: boolean;
  /** How long each page waits for its WASM. */
  wasmDelayMs: number;
  /** Changes each page on its way to the browser. */
  rewrite?: (html: string) => string;
};

/** A page that the proxy serves itself, where a tab waits between histories. */
export const BLANK = "/campaign-blank";

const CLEAR: Conditions = { latencyMs: 0, keepsUpstream: true, wasmDelayMs: 0 };
const STATIC_FILE = /\.(css|js|svg|png|ico)$/;

type Reply = { status: number; headers: IncomingMessage["headers"]; body: Buffer };

export class Network {
  conditions: Conditions = CLEAR;
  log: (line: string) => void = () => {};
  private fault?: { kind: Fault; times: number; ms: number; since: number };
  private readonly exchanges = new Set<Promise<void>>();
  private wasmDelay = new AbortController();
  private readonly server = createServer({ keepAliveTimeout: 0 }, (incoming, outgoing) => {
    const exchange = this.serve(incoming, outgoing)
      .catch(() => void outgoing.destroy())
      .finally(() => this.exchanges.delete(exchange));
    this.exchanges.add(exchange);
  });

  private constructor(private readonly upstreamPort: number) {}

  static async launch(upstreamPort: number): Promise<Network> {
    const network = new Network(upstreamPort);
    await once(network.server.listen(0, "127.0.0.1"), "listening");
    return network;
  }

  get url(): string {
    return `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  /** Whether every request, abandoned or not, has been dealt with. */
  get idle(): boolean {
    return this.exchanges.size === 0;
  }

  /** Hits the next `times` requests of its kind. `ms` is the length of a delay or an outage. */
  inject(kind: Fault, times: number, ms: number): void {
    this.fault = { kind, times, ms, since: performance.now() };
  }

  heal(): void {
    this.fault = undefined;
  }

  /** Lets through the WASM that pages are waiting for now. */
  releaseWasm(): void {
    this.wasmDelay.abort();
    this.wasmDelay = new AbortController();
  }

  async reset(): Promise<void> {
    this.conditions = CLEAR;
    this.log = () => {};
    this.heal();
    this.releaseWasm();
    await Promise.all(this.exchanges);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.server.close();
    this.server.closeAllConnections();
  }

  private async serve(incoming: IncomingMessage, outgoing: ServerResponse): Promise<void> {
    const [path] = (incoming.url ?? "").split("?");
    if (path === BLANK) {
      outgoing.writeHead(200, { "content-type": "text/html", "cache-control": "no-store" });
      outgoing.end('<link rel="icon" href="data:,">');
    } else if (STATIC_FILE.test(path)) {
      // As behind a CDN. Asking for each again would cost more than the rest of a page load.
      const reply = await this.forward(incoming);
      send(outgoing, { ...reply, headers: { ...reply.headers, "cache-control": "max-age=86400" } });
    } else if (path.endsWith(".wasm")) {
      const { signal } = this.wasmDelay;
      await sleep(this.conditions.wasmDelayMs, null, { signal }).catch(() => {});
      send(outgoing, await this.forward(incoming));
    } else {
      await this.relay(incoming, outgoing, `${incoming.method} ${path}`);
    }
  }

  private async relay(
    incoming: IncomingMessage,
    outgoing: ServerResponse,
    name: string,
  ): Promise<void> {
    const { latencyMs, keepsUpstream, rewrite } = this.conditions;
    const { kind, ms = 0 } = this.takeFault(incoming.method === "POST") ?? {};
    const closed = new AbortController();
    if (!keepsUpstream) outgoing.on("close", () => closed.abort());
    const body = await buffer(incoming);

    await sleep(latencyMs / 2 + (kind === "slow request" ? ms : 0));
    if (kind === "lost request" || kind === "lost follow-up" || kind === "outage") {
      this.log(`${name}: ${kind}`);
      return this.hangUp(outgoing);
    }
    const reply = await this.forward(incoming, body, kind ? undefined : closed.signal);
    const replayed = reply.headers["idempotent-replayed"] ? ", replayed" : "";
    this.log(`${name}: ${reply.status}${replayed}${kind ? `, ${kind}` : ""}`);

    await sleep(latencyMs / 2 + (kind === "slow response" ? ms : 0));
    if (kind === "lost response") return this.hangUp(outgoing);
    if (kind === "gateway timeout") return send(outgoing, GATEWAY_TIMEOUT);
    if (rewrite && reply.headers["content-type"]?.startsWith("text/html")) {
      reply.body = Buffer.from(rewrite(reply.body.toString()));
    }
    send(outgoing, reply);
  }

  private takeFault(isSubmit: boolean): { kind: Fault; ms: number } | undefined {
    const { fault } = this;
    if (!fault) return undefined;
    if (fault.kind === "outage") {
      return performance.now() - fault.since < fault.ms ? fault : undefined;
    }
    const isTarget = fault.kind === "lost follow-up" ? !isSubmit : isSubmit;
    return isTarget && fault.times-- > 0 ? fault : undefined;
  }

  private hangUp(outgoing: ServerResponse): void {
    // Otherwise the browser hides the fault, by trying again on each connection that it has.
    this.server.closeIdleConnections();
    outgoing.destroy();
  }

  private async forward(
    { method, url: path, headers }: IncomingMessage,
    body?: Buffer,
    signal?: AbortSignal,
  ): Promise<Reply> {
    const { "accept-encoding": _, ...uncompressed } = headers;
    const target = { host: "127.0.0.1", port: this.upstreamPort, path };
    const upstream = request({ ...target, method, headers: uncompressed, signal });
    // An error after the response has begun is reported by the response too.
    upstream.on("error", () => {});
    const [reply] = (await once(upstream.end(body), "response")) as [IncomingMessage];
    return { status: reply.statusCode ?? 502, headers: reply.headers, body: await buffer(reply) };
  }
}

const GATEWAY_TIMEOUT: Reply = {
  status: 504,
  headers: { "content-type": "text/html" },
  body: Buffer.from('<link rel="icon" href="data:,"><h1>504 Gateway Timeout</h1>'),
};

function send(outgoing: ServerResponse, { status, headers, body }: Reply): void {
  const { "content-length": _length, "transfer-encoding": _framing, ...rest } = headers;
  outgoing.writeHead(status, rest).end(body);
}
