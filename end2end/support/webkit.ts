// WebKitGTK's MiniBrowser, over the few WebDriver commands that a Tab needs.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { webKitDriverPath } from "./browsers";
import { freePort, launch, Service } from "./service";
import type { Browser, Point, Tab } from "./tab";

export async function launchWebKit(): Promise<Browser> {
  const screen = await launchScreen();
  const port = await freePort();
  const driver = new Service(port, [webKitDriverPath(), `--port=${port}`, "--host=127.0.0.1"], {
    DISPLAY: screen.display,
    // Relative to the service's scratch folder.
    HOME: ".",
    // There is no GPU, accessibility bus or settings daemon to wait for.
    WEBKIT_DISABLE_COMPOSITING_MODE: "1",
    NO_AT_BRIDGE: "1",
    GSETTINGS_BACKEND: "memory",
  });
  await launch(driver);
  return {
    newTab: () => openSession(`http://127.0.0.1:${port}/session`),
    async [Symbol.asyncDispose](): Promise<void> {
      // First, since a browser that is still open ends with its screen.
      screen.stop();
      await driver[Symbol.asyncDispose]();
    },
  };
}

/** MiniBrowser has no headless mode, so it gets a virtual screen. */
async function launchScreen(): Promise<{ display: string; stop: () => void }> {
  const options = ["-displayfd", "1", "-screen", "0", "1280x1024x24", "-nolisten", "tcp"];
  const xvfb = spawn("Xvfb", [...options, "-noreset"], { stdio: ["ignore", "pipe", "ignore"] });
  const stop = (): void => void xvfb.kill();
  process.once("exit", stop);
  const [number] = await Promise.race([once(xvfb.stdout, "data"), once(xvfb, "exit")]);
  if (!Buffer.isBuffer(number)) throw new Error(`Xvfb ended with ${number}.`);
  return { display: `:${number.toString().trim()}`, stop };
}

/** Each session is a new browser process. */
async function openSession(sessions: string): Promise<Tab> {
  const { sessionId } = await call<{ sessionId: string }>("POST", sessions, { capabilities: {} });
  const session = `${sessions}/${sessionId}`;
  const post = <T>(command: string, body = {}) => call<T>("POST", `${session}/${command}`, body);
  const perform = (type: string, actions: object[]) =>
    post<void>("actions", { actions: [{ id: type, type, actions }] });
  return {
    goto: (url) => post("url", { url }),
    reload: () => post("refresh"),
    evaluate: (expression) => post("execute/sync", { script: `return ${expression}`, args: [] }),
    click: (at, count) => perform("pointer", clicks(at, count)),
    type: (text) => perform("key", [...text].flatMap(keystroke)),
    [Symbol.asyncDispose]: () => call("DELETE", session),
  };
}

function clicks({ x, y }: Point, count: number): object[] {
  const click = ["pointerDown", "pointerUp"].map((type) => ({ type, button: 0 }));
  const move = { type: "pointerMove", x: Math.round(x), y: Math.round(y) };
  return [move, ...Array.from({ length: count }, () => click).flat()];
}

function keystroke(value: string): object[] {
  return ["keyDown", "keyUp"].map((type) => ({ type, value }));
}

async function call<T>(method: string, url: string, body?: object): Promise<T> {
  const response = await fetch(url, { method, body: body && JSON.stringify(body) });
  const { value } = await response.json();
  if (!response.ok) throw new Error(`WebDriver said ${value.error}: ${value.message}`);
  return value;
}
