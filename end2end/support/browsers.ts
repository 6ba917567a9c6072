import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

/** Flags that keep Chromium from calling anything but the test's servers. */
export const quietChromium: string[] = [
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-quic",
  "--disable-sync",
];

export function chromiumPath(): string {
  return find("CHROMIUM", ["chromium", "chromium-browser", "google-chrome"]);
}

/** Chromium without its window and toolbar, which loads a page for less CPU time. */
export function headlessShellPath(): string {
  return find("HEADLESS_SHELL", ["chromium-headless-shell", "chrome-headless-shell"]);
}

export function webKitDriverPath(): string {
  return find("WEBKIT_DRIVER", ["WebKitWebDriver"]);
}

export function firefoxPath(): string {
  return find("FIREFOX", ["firefox-esr", "firefox"]);
}

function find(setting: string, names: string[]): string {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const candidates = names.flatMap((name) => folders.map((folder) => join(folder, name)));
  const path = process.env[setting] ?? candidates.find(existsSync);
  if (!path) throw new Error(`No ${names[0]} on PATH. Run scripts/test, or set ${setting}.`);
  return path;
}
