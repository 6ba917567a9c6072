import { execFileSync } from "node:child_process";
import { freePort, launch, Service } from "./service";

/** A real Redis that keeps nothing, so a restart empties it. */
export class Redis extends Service {
  readonly url: string = `redis://127.0.0.1:${this.port}`;

  static async launch(): Promise<Redis> {
    const port = await freePort();
    const options = ["--port", `${port}`, "--bind", "127.0.0.1", "--save", ""];
    return launch(new Redis(port, ["redis-server", ...options]));
  }

  /** Runs one command, such as `FLUSHALL`, and gives its reply. */
  call(...command: string[]): string {
    return execFileSync("redis-cli", ["-p", `${this.port}`, ...command], {
      encoding: "utf8",
    }).trim();
  }
}
