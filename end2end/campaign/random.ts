import { createHash } from "node:crypto";

/** Random choices that follow from a name. */
export class Random {
  private drawn = 0;

  constructor(private readonly name: string) {}

  /** An independent series, so that an extra draw in one step doesn't change the later steps. */
  fork(name: string | number): Random {
    return new Random(`${this.name}/${name}`);
  }

  /** From 0 up to, but not including, 1. */
  fraction(): number {
    const digest = createHash("sha256")
      .update(`${this.name}#${this.drawn++}`)
      .digest();
    return digest.readUInt32BE() / 2 ** 32;
  }

  chance(probability: number): boolean {
    return this.fraction() < probability;
  }

  /** A whole number, with both ends included. */
  between(least: number, most: number): number {
    return least + Math.floor(this.fraction() * (most - least + 1));
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.between(0, choices.length - 1)];
  }

  /** One of the keys, each as likely as its weight. */
  weighted<K extends string>(weights: Partial<Record<K, number>>): K {
    const entries = Object.entries(weights) as [K, number][];
    return this.pick(entries.flatMap(([key, weight]) => Array<K>(weight).fill(key)));
  }
}
