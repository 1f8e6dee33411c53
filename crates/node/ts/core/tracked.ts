// Following mail through other people's code, on its way from the mailbox to the model.
//
// A guard that redacts a block must be obeyed, while a block that was clipped must go in again. The
// changed text alone does not say which has happened, so a block is shown between two marker lines.

import { randomBytes } from "node:crypto";

const WORDS = /\S+/g;
const MANY_WORDS = 5;
const SAYS_IT_CLIPPED = /truncated|clipped|(?:characters|chars|lines|tokens) omitted/gi;

export class TrackedBlock {
  readonly text: string;
  readonly #fromUser: boolean;
  // Without digits, which a guard might take for a phone number.
  readonly #name = String.fromCharCode(...randomBytes(11).map((byte) => 97 + (byte % 26)));

  constructor(block: { text: string; fromUser: boolean }) {
    this.text = block.text;
    this.#fromUser = block.fromUser;
  }

  /** What to show to a guard. */
  get marked(): string {
    return `[mail ${this.#name}]\n${this.text}\n[/mail ${this.#name}]`;
  }

  /** Whether anything is left of it. */
  isIn(text: string): boolean {
    return text.includes(`mail ${this.#name}]`);
  }

  /** The block with the guards' changes, if it is whole in `text`. */
  foundIn(text: string): string | undefined {
    // A guard may join all lines into one.
    const between = `\\[mail ${this.#name}\\](?:\\n([^]*?)\\n| (.*?) )\\[/mail ${this.#name}\\]`;
    const match = new RegExp(between).exec(text);
    const found = match?.[1] ?? match?.[2];
    return found && !this.wasClippedTo(found) ? found : undefined;
  }

  /** `text` without the markers, what is between them, and the line break before them. */
  removedFrom(text: string): string {
    const end = `\\[/mail ${this.#name}\\]`;
    return text.replace(
      new RegExp(`\\s?(\\[mail ${this.#name}\\][^]*?(${end}|$)|${end})`, "g"),
      "",
    );
  }

  /** Whether `text`, which is what became of the block, was clipped rather than redacted. */
  wasClippedTo(text: string): boolean {
    const count = (it: string, pattern: RegExp): number => it.match(pattern)?.length ?? 0;
    const gained = (pattern: RegExp): number => count(text, pattern) - count(this.text, pattern);
    if (gained(/- from \S/g) < 0 || gained(SAYS_IT_CLIPPED) > 0) return true;
    if (gained(WORDS) > -MANY_WORDS) return false;
    if (gained(/\.\.\.|…/g) > 0) return true;
    // The user's mail shares the fate of a prompt, which a guard may shorten at will.
    return !this.#fromUser && gained(/redact|mask|\*\*\*/gi) <= 0;
  }
}

/** How often `words` stand in `texts` as whole lines. Bare words may be as short as "yes". */
export function copiesOf(words: string, texts: readonly string[]): number {
  const doubled = (text: string): string => `\n${text.replaceAll("\n", "\n\n")}\n`;
  return texts.reduce((sum, text) => sum + doubled(text).split(doubled(words)).length - 1, 0);
}

/** What has become of bare `words` that ended the text `given`, which is now `sent`. */
export function bareWordsIn(sent: string, given: string, words: string): string {
  const ownLines = given.split("\n").length - words.split("\n").length;
  return sent.split("\n").slice(ownLines).join("\n");
}
