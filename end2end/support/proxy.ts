import { once } from "node:events";
import { createServer, type IncomingMessage, request } from "node:http";
import type { AddressInfo } from "node:net";

/** Where a request goes, and whether its reply is lost on the way back. */
export type Route = { port: number; path?: string; dropReply?: boolean };

export type LoopbackProxy = AsyncDisposable & { port: number; url: string };

/** An HTTP proxy between loopback ports. */
export async function launchProxy(
  route: (incoming: IncomingMessage) => Route,
): Promise<LoopbackProxy> {
  const server = createServer((incoming, outgoing) => {
    const { port, path = incoming.url, dropReply } = route(incoming);
    const { method, headers } = incoming;
    const upstream = request({ host: "127.0.0.1", port, path, method, headers, agent: false });
    upstream.on("error", () => outgoing.destroy());
    upstream.on("response", (reply) => {
      if (dropReply) reply.resume().on("end", () => outgoing.destroy());
      else reply.pipe(outgoing.writeHead(reply.statusCode ?? 502, reply.rawHeaders));
    });
    incoming.pipe(upstream);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as AddressInfo;
  return {
    port,
    url: `http://127.0.0.1:${port}`,
    async [Symbol.asyncDispose](): Promise<void> {
      server.close();
      server.closeAllConnections();
    },
  };
}
