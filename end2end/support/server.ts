import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { freePort, launch, Service, type Settings } from "./service";

export const SECRET = "a secret for tests that is over 32 bytes long";

/** A path under cargo's target folder. */
export function built(...path: string[]): string {
  const root = fileURLToPath(new URL("../..", import.meta.url));
  return resolve(root, process.env.CARGO_TARGET_DIR ?? "target", ...path);
}

/** A server binary that takes its address from `LEPTOS_SITE_ADDR`. */
export class Server extends Service {
  readonly url: string = `http://127.0.0.1:${this.port}`;

  static async launch(binary: string, settings: Settings = {}): Promise<Server> {
    const port = await freePort();
    const defaults = { LEPTOS_SITE_ADDR: `127.0.0.1:${port}`, ONCEFORM_SECRET: SECRET };
    return launch(new Server(port, [binary], { ...defaults, ...settings }));
  }
}
