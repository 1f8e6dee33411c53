/**
 * The user's mail lasts as long as the prompt of its run. If a retry or a window has dropped the step
 * that brought it, it is joined to that prompt.
 */

import type { FilePart, ModelMessage, TextPart } from "ai";
import type { Block, Delivery, Entry, Image } from "../index.js";
import { blocksIn, HEADING, textsOf, withoutImages } from "./messages.js";
import { isPlaceholder, startOf } from "./opening.js";
import { beforeMail, indexOfLines, type Start, spliced, startsIn, textOf } from "./prompts.js";
import { isMail, type ReadBlock, ReadMail, startOfTurn, type Turn, turnOf } from "./read-mail.js";

/** One run's. */
export class UsersMail {
  readonly #read: ReadMail;
  readonly #history: ModelMessage[];
  readonly #starts: Start[];
  readonly #turn: Turn;
  /** The turns that the history has, with where. */
  readonly #turns = new Map<Turn, Start>();
  /** The run's prompt as the caller's `prepareStep` left it. */
  #prepared: string | undefined;
  readonly #joined = new Set<ReadBlock>();
  readonly #changed = new Set<ReadBlock>();

  static async of(delivery: Delivery, conversation: string, history: ModelMessage[]) {
    const starts = startsIn(history);
    return new UsersMail(await ReadMail.of(delivery, conversation, starts), history, starts);
  }

  private constructor(read: ReadMail, history: ModelMessage[], starts: Start[]) {
    this.#read = read;
    this.#history = [...history];
    this.#starts = starts;
    this.#turn = turnOf(history, read.turns);
    for (const turn of new Set([...read.turns, this.#turn])) {
      const start = startOfTurn(turn, history, this.#starts);
      if (start) this.#turns.set(turn, start);
    }
  }

  /** The history has no answer yet, so any turn that it lacks is of another conversation. */
  forgetOthers(): void {
    this.#read.keepOnly([...this.#turns.keys()]);
  }

  answered(block: Block, entry: Entry): void {
    if (block.fromUser) this.#read.add(this.#turn, block, entry);
  }

  /**
   * Joins to each prompt the mail that is no longer after it. If `messages` have been through the
   * caller's `prepareStep`, mail that it has changed is not given back as it was. `unread` are the
   * new blocks in them, which may read the same as an earlier one.
   */
  join(
    messages: ModelMessage[],
    unread: readonly Block[] = [],
    arePrepared = false,
  ): ModelMessage[] {
    let all = messages;
    for (const turn of this.#turns.keys()) {
      const index = this.#find(turn, all);
      if (index === undefined) continue;
      const lost = this.#missing(turn, all, index, turn === this.#turn ? unread : []);
      for (const block of lost.filter((it) => !(arePrepared && this.#changed.has(it)))) {
        this.#joined.add(block);
        all = this.#with(all, index, turn, block);
      }
    }
    return all;
  }

  /** Undoes `join`, also that of `restoreMail`: the mailbox knows a step by the prompts before it. */
  unjoin(messages: ModelMessage[]): ModelMessage[] {
    let all = messages;
    for (const turn of this.#turns.keys()) {
      // Where mail began a run, a later prompt can have the same words.
      const isOurs = (block: ReadBlock) => turn.prompt !== undefined || this.#joined.has(block);
      for (const block of turn.blocks.filter(isOurs)) {
        const index = this.#find(turn, all);
        const message = index === undefined ? undefined : all[index];
        if (index === undefined || message?.role !== "user") continue;
        const text = textOf(message);
        const at = indexOfLines(text, block.text, this.#endOfPrompt(turn, text));
        if (at < 0) continue;
        const rest = spliced(message, Math.max(at - 1, 0), block.text.length + 1);
        const left = withoutImages([rest], (it) => block.images.some(({ label }) => label === it));
        all = all.toSpliced(index, 1, ...left.filter(({ content }) => content.length > 0));
      }
    }
    return all;
  }

  /** Notes what the caller's `prepareStep` has made of the prompt, and of the mail that it saw. */
  prepared(shown: ModelMessage[], kept: ModelMessage[]): void {
    this.#prepared ??= this.#promptIn(shown, kept);
    const [before, after] = [shown, kept].map((it) => it.flatMap(textsOf)) as [string[], string[]];
    const newBlocks = blocksIn(after).filter((it) => !before.some((text) => text.includes(it)));
    const known = new Set([...before, this.#prepared].flatMap((it) => it.split("\n")));
    for (const turn of this.#turns.keys()) {
      const index = this.#find(turn, kept);
      if (index === undefined) continue;
      const said = kept.slice(index).filter(({ role }) => role === "user");
      const lines = said.flatMap((it) => textOf(it).split("\n"));
      for (const block of this.#missing(turn, kept, index)) {
        // Bare words have no heading to know them by, so any new line of the user's may be theirs.
        const heading = HEADING.test(block.text) && blocksIn([block.text])[0]?.split("]")[0];
        const isChanged = heading
          ? newBlocks.some((it) => it.startsWith(heading))
          : lines.some((it) => it && !known.has(it));
        if (isChanged) this.#changed.add(block);
      }
    }
  }

  /** The run's prompt in what is `kept` of its first step, or "" if it cannot be told from its mail. */
  #promptIn(shown: ModelMessage[], kept: ModelMessage[]): string {
    const isUsers = ({ role }: ModelMessage) => role === "user";
    const { prompt } = this.#turn;
    if (!prompt || this.#find(this.#turn, shown) !== shown.findLastIndex(isUsers)) return "";
    const [before, after] = [textOf(shown.findLast(isUsers)), textOf(kept.findLast(isUsers))];
    if (before === prompt) return after;
    const lines = after.split("\n");
    const isInStep = lines.length === before.split("\n").length;
    return isInStep ? lines.slice(0, prompt.split("\n").length).join("\n") : "";
  }

  /** The index of a turn's prompt in messages that may have mail in them, or be a window. */
  #find(turn: Turn, messages: ModelMessage[]): number | undefined {
    const start = this.#turns.get(turn);
    if (!start || (turn.blocks.length === 0 && this.#prepared !== undefined)) return undefined;
    const all = this.#alike(turn, this.#history, this.#starts);
    const found = this.#alike(turn, messages, startsIn(messages));
    if (found.length === all.length) return found[all.indexOf(start)]?.index;
    if (found.length > all.length) {
      return found.filter((it) => it.answers === start.answers)[turn.repeats]?.index;
    }
    // A window has dropped some prompts that read the same. It may have kept only the very first.
    const last = found.at(-1);
    const mayBeFirst = last?.index === startOf(messages) && all[0]?.answers === "";
    return turn === this.#turn && !mayBeFirst ? last?.index : undefined;
  }

  #alike(turn: Turn, messages: ModelMessage[], starts: Start[]): Start[] {
    return starts.filter(({ index, prompt, lastAnswer }) => {
      if (turn.prompt === undefined) return prompt === undefined && lastAnswer === turn.lastAnswer;
      if (prompt === undefined || this.#endOfPrompt(turn, prompt) < 0) return false;
      // A step's mail may have the same words. A prompt follows results only if a run ended on them.
      const followsResults = (all: ModelMessage[], at = 0) => all[at - 1]?.role === "tool";
      const isStepsMail = followsResults(messages, index) && this.#isMail(prompt);
      return !isStepsMail || followsResults(this.#history, this.#turns.get(turn)?.index);
    });
  }

  #isMail(text: string): boolean {
    return isMail(text, [...this.#turns.keys()]);
  }

  /** Where the prompt's own words end in its message's text, or -1. */
  #endOfPrompt(turn: Turn, text: string): number {
    if (turn.prompt === undefined) return 0;
    if (turn.prompt === "") return text === "" || this.#isMail(text) ? 0 : -1;
    for (const words of [turn.prompt, turn === this.#turn ? this.#prepared : ""]) {
      const at = words ? indexOfLines(text, words) : -1;
      if (words && at >= 0) return at + words.length;
    }
    return -1;
  }

  /** The turn's blocks that are not between its prompt and the next. Each copy counts for one. */
  #missing(
    turn: Turn,
    messages: ModelMessage[],
    index: number,
    unread: readonly Block[] = [],
  ): ReadBlock[] {
    const later = this.#laterPrompts(turn);
    const texts: [text: string, isUsers: boolean][] = [];
    for (const [offset, message] of messages.slice(index).entries()) {
      const [text, isUsers] = [textOf(message), message.role === "user"];
      if (offset === 0 && isUsers) {
        texts.push([text.slice(this.#endOfPrompt(turn, text)), true]);
        continue;
      }
      const isStepsMail = messages[index + offset - 1]?.role !== "assistant" && this.#isMail(text);
      if (isUsers && !isStepsMail && later.some((it) => indexOfLines(text, it) >= 0)) break;
      if (message.role !== "assistant") texts.push([text, isUsers]);
    }
    const isMissing = (text: string) => {
      const holder = texts.findLast(([it, isUsers]) =>
        HEADING.test(text) ? it.includes(text) : isUsers && indexOfLines(it, text) >= 0,
      );
      if (holder) holder[0] = holder[0].replace(text, "");
      return !holder;
    };
    for (const { text, fromUser } of unread) if (fromUser) isMissing(text.trim());
    return turn.blocks
      .toReversed()
      .filter(({ text }) => isMissing(text))
      .reverse();
  }

  #laterPrompts(turn: Turn): string[] {
    const after = this.#turns.get(turn)?.index ?? 0;
    return this.#starts.flatMap(({ index, prompt }) =>
      index > after && prompt && beforeMail(prompt) ? [prompt] : [],
    );
  }

  /** Right after the prompt's own words and its earlier mail, so that later mail never moves it. */
  #with(messages: ModelMessage[], index: number, turn: Turn, block: ReadBlock): ModelMessage[] {
    const old = messages[index];
    let message: ModelMessage = { role: "user", content: block.text };
    if (old?.role === "user" && !isPlaceholder(old)) {
      const text = textOf(old);
      let end = this.#endOfPrompt(turn, text);
      for (const earlier of turn.blocks.slice(0, turn.blocks.indexOf(block))) {
        const at = indexOfLines(text, earlier.text, end);
        if (at >= 0) end = at + earlier.text.length;
      }
      message = spliced(old, end, 0, end > 0 ? `\n${block.text}` : `${block.text}\n`);
    }
    if (message.role === "user" && block.images.length > 0) {
      const { content } = message;
      const parts = typeof content === "string" ? [textPart(content)] : content;
      message = { ...message, content: [...parts, ...block.images.flatMap(imageParts)] };
    }
    return messages.toSpliced(index, old?.role === "user" ? 1 : 0, message);
  }
}

function textPart(text: string): TextPart {
  return { type: "text", text };
}

function imageParts({ label, mediaType, content }: Image): (TextPart | FilePart)[] {
  return [textPart(label), { type: "file", mediaType, data: content }];
}
