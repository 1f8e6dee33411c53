/**
 * The user's mail that the model has read, by the prompt of its run.
 *
 * A mailbox records a block at one place only, its step. So this is kept in the process.
 */

import type { ModelMessage } from "ai";
import { despiteAnOutage } from "../core/calls.js";
import { forget, recall, remember } from "../core/memory.js";
import type { Block, Entry, Image, Mailbox } from "../index.js";
import { isPlaceholder, startOf } from "./opening.js";
import { beforeMail, filesOf, indexOfLines, type Start, startsIn, textOf } from "./prompts.js";

const MOST_BYTES = 4 << 20;
const OVERHEAD_BYTES = 512;

export interface ReadBlock {
  text: string;
  images: Pick<Image, "seq" | "index" | "label">[];
  /** The number of one of its messages, and when that was sent. */
  seq: number;
  at: number | undefined;
}

/** A prompt, with the mail of every run that began there. */
export interface Turn extends Omit<Start, "index"> {
  files: string;
  /** How many prompts had the same words since the model last spoke. */
  repeats: number;
  /** Whether its words and the last answer name it, in a history whose beginning was cut off. */
  isUnique: boolean;
  blocks: ReadBlock[];
}

export class ReadMail {
  readonly #mailbox: Mailbox;
  readonly #key: string;

  constructor(mailbox: Mailbox, conversation: string) {
    this.#mailbox = mailbox;
    this.#key = JSON.stringify(["ai-sdk", mailbox.identity(), conversation]);
  }

  get turns(): Turn[] {
    return (recall(this.#key) as Turn[] | undefined) ?? [];
  }

  /** A mailbox that was removed and made again under its name has had none of this mail. */
  async forgetIfRemoved(): Promise<void> {
    const newest = this.turns.at(-1)?.blocks.at(-1);
    if (!newest) return;
    const isThere = async () => {
      const mailbox = this.#mailbox;
      if ((await mailbox.fate(newest.seq)) === undefined) {
        return (await mailbox.status()).queued >= newest.seq;
      }
      return (await mailbox.show(newest.seq)).at === newest.at;
    };
    if ((await despiteAnOutage(this.#mailbox.name, isThere())) === false) forget(this.#key);
  }

  keepOnly(turns: Turn[]): void {
    this.#save(this.turns.filter((it) => turns.includes(it)));
  }

  add(turn: Turn, { text, images }: Block, { seq, at }: Entry): void {
    const named = images.map(({ seq, index, label }) => ({ seq, index, label }));
    turn.blocks.push({ text: text.trim(), images: named, seq, at });
    this.#save([...this.turns.filter((it) => it !== turn), turn]);
  }

  #save(turns: Turn[]): void {
    let bytes = turns.reduce((sum, it) => sum + sizeOf(it), 0);
    for (let oldest = turns[0]; oldest && bytes > MOST_BYTES; oldest = turns[0]) {
      bytes -= sizeOf(oldest);
      oldest.blocks.shift();
      if (oldest.blocks.length > 0) bytes += sizeOf(oldest);
      else turns.shift();
    }
    if (turns.length > 0) remember(this.#key, turns, bytes + 2 * this.#key.length);
    else forget(this.#key);
  }
}

function sizeOf({ prompt = "", blocks }: Turn): number {
  const texts = blocks.flatMap((it) => [it.text, ...it.images.map(({ label }) => label)]);
  return [prompt, ...texts].reduce((sum, it) => sum + OVERHEAD_BYTES + 2 * it.length, 0);
}

/** The turn of a run that begins with `history`: one of those `known`, or else a new one. */
export function turnOf(history: ModelMessage[], known: Turn[]): Turn {
  const starts = startsIn(history);
  const hasNoPrompt = history.at(-1)?.role === "assistant";
  const prompt = hasNoPrompt ? undefined : starts.findLast((it) => it.prompt !== undefined);
  const start = prompt ?? (starts.findLast((it) => it.prompt === undefined) as Start);
  const same = starts.filter((it) => it.prompt === start.prompt);
  return (
    known.find((it) => startOfTurn(it, history, starts) === start) ?? {
      ...start,
      files: prompt ? filesOf(history[start.index]) : "",
      repeats: same.filter((it) => it.answers === start.answers).indexOf(start),
      isUnique: same.filter((it) => it.lastAnswer === start.lastAnswer).length === 1,
      blocks: [],
    }
  );
}

/** Where a turn is in a saved history, unless its prompt is gone or was edited. */
export function startOfTurn(
  turn: Turn,
  history: ModelMessage[],
  starts: Start[],
): Start | undefined {
  const same = starts.filter((it) => it.lastAnswer === turn.lastAnswer && isOf(turn, it, history));
  const exact = same.filter((it) => it.answers === turn.answers)[turn.repeats];
  return exact ?? (turn.isUnique && turn.lastAnswer && same.length === 1 ? same[0] : undefined);
}

/** A history from `restoreMail` has mail in its prompts. */
function isOf(turn: Turn, { index, prompt }: Start, history: ModelMessage[]): boolean {
  const message = history[index];
  if (turn.prompt === undefined) {
    const isPrompt = message?.role === "user" && !isPlaceholder(message);
    const isEdited = index === startOf(history) && isPrompt && !isMail(textOf(message), [turn]);
    return prompt === undefined && !isEdited;
  }
  if (prompt === undefined || indexOfLines(prompt, turn.prompt) !== 0) return false;
  const rest = prompt.slice(turn.prompt.length + 1);
  return (!rest || isMail(rest, [turn])) && filesOf(message) === turn.files;
}

/** Whether `text` begins with mail. */
export function isMail(text: string, turns: Turn[]): boolean {
  const beginsIt = (block: ReadBlock) => indexOfLines(text, block.text) === 0;
  return (text !== "" && beforeMail(text) === "") || turns.some((it) => it.blocks.some(beginsIt));
}
