import { copyFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type { Locator, Page } from "@playwright/test";
import { test as base, expect, type Trial } from "../form/harness";

export {
  aim,
  button,
  dropNextResponse,
  expectState,
  note,
  sendAgain,
  stall,
  TOKEN,
  WASM,
} from "../form/harness";
export { expect };

export const DO = "**/do/**";
export const LIBRARIES = ["htmx 2", "htmx 4", "Turbo"] as const;
export type Kind = "a plain form" | (typeof LIBRARIES)[number];

const FILES: Record<string, string> = {
  "htmx 2": "htmx2/dist/htmx.min.js",
  "htmx 4": "htmx4/dist/htmx.min.js",
  Turbo: "@hotwired/turbo/dist/turbo.es2017-umd.js",
};

export type Run = {
  row: string;
  method: string;
  query: string | null;
  headers: Record<string, string>;
  body: string;
};
export type Answer = {
  status?: number;
  headers?: Record<string, string>;
  body?: string;
  didNothing?: boolean;
  errors?: Record<string, string>;
};
type FormParts = { row?: string | number; attributes?: string; fields?: string };

/** One test's pages and answers, for one way of sending forms. */
export class Stage {
  kind: Kind = "a plain form";

  constructor(
    readonly trial: Trial,
    readonly page: Page,
  ) {}

  action(row: string | number = "a"): string {
    return `/do/${this.trial.name}/${row}`;
  }

  /** An htmx form swaps its answer into `#out`, unless its attributes come to say otherwise. */
  form({ row, attributes = "", fields = NOTE }: FormParts = {}): string {
    const target = this.kind.startsWith("htmx")
      ? `hx-post="${this.action(row)}" hx-target="#out"`
      : `method="post" action="${this.action(row)}"`;
    return `<form data-onceform ${attributes} ${target}>${fields}<button>Place order</button></form>`;
  }

  document(body: string): string {
    const library = FILES[this.kind];
    let tag = "";
    if (library) {
      const name = `${this.trial.name}.js`;
      const source = fileURLToPath(new URL(`../../node_modules/${library}`, import.meta.url));
      copyFileSync(source, join(this.trial.site.server.folder, name));
      tag = `<script src="/files/${name}"></script>`;
    }
    return `<!DOCTYPE html><html lang="en"><head><meta charset="utf-8"><title>Test</title>
      <link rel="icon" href="data:,">${tag}<script type="module" src="/onceform/client.js"></script>
      </head><body>${body}</body></html>`;
  }

  /** Writes a page, and gives its path. */
  publish(name: string, body: string): string {
    const file = `${this.trial.name}-${name}.html`;
    writeFileSync(join(this.trial.site.server.folder, file), this.document(body));
    return `/files/${file}`;
  }

  /** Opens a page, without waiting for its forms. */
  async visit(body: string = this.form()): Promise<void> {
    const path = this.publish("page", `<h1>Shop</h1>${body}<div id="out"></div>`);
    await this.page.goto(this.trial.site.url + path);
  }

  /** Opens a page, and waits until its first form has a token. */
  async open(body?: string): Promise<void> {
    await this.visit(body);
    await expect(this.page.locator("[name=onceform_token]").first()).toHaveValue(/./);
  }

  answer({ status = 200, headers = {}, body = "", didNothing = false, errors = {} }: Answer): void {
    const pairs = Object.entries({ "content-type": "text/html", ...headers });
    const file = join(this.trial.site.server.folder, `${this.trial.name}.answer`);
    const rest = { did_nothing: didNothing, errors: Object.entries(errors) };
    writeFileSync(file, JSON.stringify({ status, headers: pairs, body, ...rest }));
  }

  /** Answers in this kind's usual way, which leaves the form in place and `out` saying "Order N". */
  answerInPlace(): void {
    if (this.kind === "Turbo") this.answer(stream("update", "out", "Order {run}"));
    else if (this.kind.startsWith("htmx")) this.answer({ body: "Order {run}" });
    else this.answer({ headers: { "content-type": "text/plain" }, body: "Order {run}" });
  }

  get out(): Locator {
    return this.page.locator(this.kind === "a plain form" ? ".onceform-answer" : "#out");
  }

  runs(): Run[] {
    return this.trial.runs() as Run[];
  }
}

export const NOTE = '<label>Note <input name="note" value="tea"></label>';

export function stream(action: string, target: string, html: string): Answer {
  return {
    headers: { "content-type": "text/vnd.turbo-stream.html" },
    body: `<turbo-stream action="${action}" target="${target}"><template>${html}</template></turbo-stream>`,
  };
}

export const test = base.extend<{ kind: Kind; stage: Stage }>({
  kind: ["a plain form", { option: true }],
  stage: async ({ trial, page, kind }, use) => {
    const stage = new Stage(trial, page);
    stage.kind = kind;
    stage.answerInPlace();
    await use(stage);
  },
});

/** Declares the same tests for each way of sending forms. */
export function forEach(kinds: readonly Kind[], declare: (kind: Kind) => void): void {
  for (const kind of kinds) {
    test.describe(`with ${kind}`, () => {
      test.use({ kind });
      declare(kind);
    });
  }
}

/** Answers the next submit as the guard refuses one. */
export async function refuseNext(page: Page, status: number, code: string): Promise<void> {
  const json = { code, status, detail: `Refused: ${code}.` };
  const contentType = "application/problem+json";
  await page.route(DO, (route) => route.fulfill({ status, json, contentType }), { times: 1 });
}
