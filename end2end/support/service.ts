import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { type AddressInfo, connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

export type Settings = Record<string, string | undefined>;

export async function freePort(): Promise<number> {
  const listener = createServer().listen(0, "127.0.0.1");
  await once(listener, "listening");
  const { port } = listener.address() as AddressInfo;
  await once(listener.close(), "close");
  return port;
}

/** A child process that listens on a loopback port and works in a scratch folder of its own. */
export class Service {
  /** All that it has printed, across restarts. */
  log = "";
  readonly folder: string = mkdtempSync(join(tmpdir(), "onceform-"));
  private child?: ChildProcess;

  constructor(
    readonly port: number,
    private readonly command: string[],
    private settings: Settings = {},
  ) {}

  /** Resolves once it accepts connections. Rejects with its output if it ends first. */
  async start(changes: Settings = {}): Promise<this> {
    this.settings = { ...this.settings, ...changes };
    const [program, ...args] = this.command;
    // Only PATH is inherited, so that a developer's own REDIS_URL never reaches a test.
    const env = { PATH: process.env.PATH, ...this.settings };
    const child = spawn(program, args, { cwd: this.folder, env });
    const reap = (): boolean => child.kill("SIGKILL");
    this.child = child;
    process.once("exit", reap);
    for (const stream of [child.stdout, child.stderr]) {
      stream.on("data", (text: Buffer) => (this.log += text));
    }
    child.on("error", (error) => (this.log += `${error}\n`));
    child.on("close", () => {
      process.off("exit", reap);
      this.child = undefined;
    });
    while (!(await accepts(this.port))) {
      if (!this.child) throw new Error(`${program} ended with ${child.exitCode}:\n${this.log}`);
      await sleep(20);
    }
    return this;
  }

  /** Ends it, as a crash by default, and gives its exit code. Its port and files stay its own. */
  async stop(signal: NodeJS.Signals = "SIGKILL"): Promise<number | null> {
    if (!this.child) return null;
    const closed = once(this.child, "close");
    this.child.kill(signal);
    return (await closed)[0];
  }

  async restart(changes: Settings = {}): Promise<void> {
    await this.stop();
    await this.start(changes);
  }

  /** Ends it and deletes its files. */
  async [Symbol.asyncDispose](): Promise<void> {
    await this.stop();
    rmSync(this.folder, { recursive: true, force: true });
  }
}

/** Starts a new service, and leaves nothing behind if it fails to. */
export async function launch<S extends Service>(service: S): Promise<S> {
  try {
    return await service.start();
  } catch (error) {
    await service[Symbol.asyncDispose]();
    throw error;
  }
}

function accepts(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = connect(port, "127.0.0.1");
    socket.on("error", () => resolve(false));
    socket.on("connect", () => {
      socket.destroy();
      resolve(true);
    });
  });
}
