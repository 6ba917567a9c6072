// What the campaign needs to know of a site. The person knows only the kit's own markup.
import type { Random } from "./random";

/** Values by field name. A radio group's is that of its chosen button, a clear checkbox's is empty. */
export type Fields = Record<string, string>;

/** One thing that a person means to get done, once. */
export type Intent = {
  /** The fact that it adds to the database. */
  fact: string;
  /** All the facts after it, given those before it. */
  apply(facts: string[]): string[];
  /** A selector for the form. */
  form: string;
  /** A selector for the button that submits it. */
  button: string;
  /** A selector for the text field from which a person with a keyboard goes on to the button. */
  lastField?: string;
  fields: Fields;
  /** A first try that the site must refuse. */
  mistake?: Fields;
  /** Whether the person has done exactly this before, and means to do it again. */
  repeats?: boolean;
  /** Stored text that it overwrites, which the person must be shown first. */
  overwrites?: string;
  /** Whether the page's own summary of the database must follow its success. */
  updatesSummary: boolean;
};

/** What a page says of the database, outside its forms. */
export type Summary = { facts: string[]; admitsStale: boolean };

/** Reads JSON from the site as the person, past the faulty network. */
export type Get = <T>(path: string) => Promise<T>;

/** `Records` is one person's data, in whatever shape suits the site. */
export interface Site<Records> {
  /** The path of the page with the forms. */
  home: string;
  launch(): Promise<AsyncDisposable & { port: number }>;
  read(get: Get): Promise<Records>;
  /** The records as sentences. One appears twice if it is true twice. */
  facts(records: Records): string[];
  /** The facts that an up-to-date page shows. */
  summary(records: Records): string[];
  /** Runs in the page, so it can use nothing outside itself. */
  readSummary: () => Summary;
  /** Chooses what the person wants next, given what they have done. */
  plan(random: Random, records: Records, done: Intent[]): Intent;
}
