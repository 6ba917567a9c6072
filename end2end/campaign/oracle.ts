// Judges a history by the database, which it reads past the faulty network.
import type { Intent, Site, Summary } from "./site";

export type Kind =
  /** The database holds something that the person didn't mean, or holds it once too often. */
  | "ExtraEffect"
  | "MissingEffect"
  /** The page says something that the database contradicts. */
  | "Untrue"
  /** Stored text was overwritten by a person who hadn't been shown it. */
  | "OverwroteUnseen"
  /** On a sound network, the person couldn't finish. */
  | "Stuck"
  | "Crashed"
  /** The campaign itself failed, so the history proves nothing. */
  | "Unjudged";

export class Violation extends Error {
  constructor(
    readonly kind: Kind,
    message: string,
  ) {
    super(message);
  }
}

export class Oracle<Records> {
  /** What must be true once the current intent is done. */
  private expected: string[] = [];
  /** What was true before it. */
  private before: string[] = [];

  constructor(
    private readonly site: Site<Records>,
    private readonly url: string,
    private readonly cookies: () => Promise<string>,
  ) {}

  async read(): Promise<Records> {
    const headers = { cookie: await this.cookies() };
    return this.site.read(async (path) => {
      const response = await fetch(this.url + path, { headers });
      if (!response.ok) throw new Error(`GET ${path} gave ${response.status}.`);
      return response.json();
    });
  }

  /** Takes a new visitor's records as the start. From here on, only intents may change them. */
  async open(): Promise<Records> {
    const records = await this.read();
    this.expected = this.site.facts(records);
    return records;
  }

  intend(intent: Intent): void {
    this.before = this.expected;
    this.expected = intent.apply(this.before);
  }

  /** Whether the current intent has taken effect. Anything but that or nothing is a violation. */
  async isDone(): Promise<boolean> {
    const facts = this.site.facts(await this.read());
    if (same(facts, this.expected)) return true;
    if (same(facts, this.before)) return false;
    // Records take more than one read, and the effect may have come between two.
    const again = this.site.facts(await this.read());
    if (!same(again, facts)) return this.isDone();
    throw this.mismatch(facts);
  }

  /** Checks that the effects equal the intents, and gives the records. Nothing may be in flight. */
  async audit(): Promise<Records> {
    const records = await this.read();
    const facts = this.site.facts(records);
    if (!same(facts, this.expected)) throw this.mismatch(facts);
    return records;
  }

  agrees(page: Summary, records: Records): boolean {
    return page.admitsStale || same(page.facts, this.site.summary(records));
  }

  private mismatch(facts: string[]): Violation {
    const extra = without(facts, this.expected);
    const missing = without(this.expected, facts);
    return new Violation(
      without(extra, without(this.before, this.expected)).length ? "ExtraEffect" : "MissingEffect",
      `The database has ${JSON.stringify(extra)} and should have ${JSON.stringify(missing)}.`,
    );
  }
}

function same(some: string[], others: string[]): boolean {
  return some.length === others.length && without(some, others).length === 0;
}

/** Takes away one copy for each that is in `others`. */
function without(some: string[], others: string[]): string[] {
  const rest = [...some];
  for (const other of others) {
    if (rest.includes(other)) rest.splice(rest.indexOf(other), 1);
  }
  return rest;
}
