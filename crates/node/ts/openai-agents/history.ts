// The SDK builds its history from its own items, which have no mail. Once the model has answered,
// this puts the mail into them, where and as the model read it.

import { isDeepStrictEqual } from "node:util";
import { copiesOf } from "../core/tracked.js";
import type { Block } from "../index.js";
import {
  type Addition,
  contentOf,
  type Item,
  isUser,
  textOf,
  withAddition,
  withContent,
} from "./items.js";
import type { Placed } from "./wire.js";

const PROMPT = "prompt";

/** One run's, across its pauses. */
export class History {
  /** By `#keyOf` the item that the mail came with. */
  readonly #additions = new Map<string, Addition>();
  readonly #read: Pick<Block, "text" | "fromUser" | "bare">[] = [];
  /** The prompt's text, before the caller's filter and after it. */
  #prompt: string[] | undefined;
  /** The turn that opened a run with no prompt. */
  #opening: Item[] = [];
  #openingAt = 0;

  get isNew(): boolean {
    return this.#prompt === undefined;
  }

  /** The turn that opened an empty conversation. The mailbox has no item to put it back after. */
  get firstTurn(): Item[] {
    return this.#openingAt === 0 ? this.#opening : [];
  }

  /** Returns `firstTurn`, which from now on is in the SDK's own items. */
  takeFirstTurn(): Item[] {
    const turn = this.firstTurn;
    if (turn.length) this.#opening = [];
    return turn;
  }

  begin(items: Item[], filtered: Item[]): void {
    this.#prompt = [items, filtered].flatMap((it) => it.filter(isUser).slice(-1).map(textOf));
    this.#openingAt = items.length;
  }

  /** Returns the messages of mail that followed the last of `items`. */
  answered(items: Item[], { additions }: Placed, blocks: readonly Block[]): Item[] {
    for (const [key, index] of this.#places(items)) {
      const addition = additions.get(index);
      if (addition) this.#additions.set(key, addition);
    }
    const last = items.at(-1);
    const after = additions.get(items.length - 1)?.after ?? [];
    if (after.length && !this.#read.length && !(last && this.#keyOf(last))) {
      this.#opening = after;
      this.#prompt = after.map(textOf);
    }
    this.#read.push(...blocks.map((block) => ({ ...block, images: [], text: block.text.trim() })));
    return after;
  }

  /** The user's bare words among the mail that was read, and in the `unanswered` blocks. */
  bareWords(unanswered: readonly Block[]): string[] {
    return [...this.#read, ...unanswered].filter((it) => it.bare).map((it) => it.text);
  }

  /** A whole conversation with its mail. The run's own items begin at `start`. */
  whole(items: Item[], start = this.#openingAt): Item[] {
    return this.part(items.toSpliced(start, 0, ...this.#opening));
  }

  /** Some of the run's items, of which those that are `among` the others get their mail. */
  part(items: Item[], among = items): Item[] {
    const wanted = this.#places(among);
    const additions = new Map<number, Addition | undefined>();
    for (const [key, index] of this.#places(items)) {
      if (wanted.has(key)) additions.set(index, this.#additions.get(key));
    }
    const withMail = items.flatMap((item, index) => {
      const addition = additions.get(index);
      return addition && !has(item, items[index + 1], addition)
        ? withAddition(item, addition)
        : [item];
    });
    return this.withDroppedMail(withMail);
  }

  /** A filter that keeps the prompt and drops tool results must not drop the user's correction. */
  withDroppedMail(items: Item[], unanswered: readonly Block[] = []): Item[] {
    const at = items.findLastIndex(
      (item) =>
        isUser(item) && this.#prompt?.some((it) => `${textOf(item)}\n`.startsWith(`${it}\n`)),
    );
    let prompt = items[at];
    if (!prompt || !this.#read.some((it) => it.fromUser)) return items;
    const texts = items.slice(at).map(textOf);
    const said = items.slice(at).filter(isUser).map(textOf);
    for (const [index, { text, fromUser, bare }] of this.#read.entries()) {
      const isThere = bare ? copiesOf(text, said) > 0 : texts.some((it) => it.includes(text));
      if (!fromUser || isThere) continue;
      const later = [...this.#read.slice(index + 1), ...unanswered].map((it) => it.text.trim());
      prompt = withBlock(prompt, text, later);
    }
    return items.with(at, prompt);
  }

  /** The last index of each key, since an earlier run may have had the same prompt. */
  #places(items: Item[]): Map<string, number> {
    const keys = items.map((item, index) => [this.#keyOf(item), index] as const);
    return new Map(keys.filter(([key]) => key));
  }

  /** What a prompt or a result is known by, also after a filter has rewritten it. */
  #keyOf(item: Item): string {
    if (isUser(item)) return this.#prompt?.includes(textOf(item)) ? PROMPT : "";
    const isResult = /_(result|output)$/.test(item.type ?? "");
    return isResult && "callId" in item ? `${item.type} ${item.callId}` : "";
  }
}

function has(item: Item, next: Item | undefined, { suffix, parts, after }: Addition): boolean {
  const text = suffix || parts.find((it) => it.type === "input_text")?.text;
  return text ? textOf(item).includes(text) : isDeepStrictEqual(next, after[0]);
}

/** Puts `block` into a prompt, before any of the `later` blocks that it has. */
function withBlock(prompt: Item, block: string, later: string[]): Item {
  const content = contentOf(prompt) ?? "";
  if (typeof content === "string") {
    const places = later.map((it) => content.indexOf(`\n${it}`)).filter((it) => it >= 0);
    const at = Math.min(content.length, ...places);
    return withContent(prompt, `${content.slice(0, at)}\n${block}${content.slice(at)}`);
  }
  const at = content.findIndex(({ text = "" }) => later.some((it) => text.startsWith(it)));
  const part = { type: "input_text", text: block };
  return withContent(prompt, content.toSpliced(at < 0 ? content.length : at, 0, part));
}
