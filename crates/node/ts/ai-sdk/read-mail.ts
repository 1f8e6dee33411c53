/**
 * The user's mail that the model has read, by the prompt of its run.
 *
 * Put-back knows a block by its step. So the mailbox keeps a second record, whose anchors are turns.
 */

import type { ModelMessage } from "ai";
import type { Block, Delivery, Entry } from "../index.js";
import { isPlaceholder, startOf } from "./opening.js";
import {
  beforeMail,
  digest,
  filesOf,
  indexOfLines,
  type Start,
  startsIn,
  textOf,
} from "./prompts.js";

export type ReadBlock = Pick<Block, "text" | "images">;

/** A prompt, with the mail of every run that began there. */
export interface Turn extends Omit<Start, "index"> {
  files: string;
  /** How many prompts had the same words since the model last spoke. */
  repeats: number;
  /** Whether its words and the last answer name it, in a history whose beginning was cut off. */
  isUnique: boolean;
  blocks: ReadBlock[];
}

/** A turn as it is stored. Its prompt may be long or private, so that is only a length and a digest. */
type StoredTurn = Omit<Turn, "prompt" | "blocks"> & { prompt?: [number, string] | undefined };

export class ReadMail {
  readonly #delivery: Delivery;
  readonly #record: string;
  /** Every anchor, with its turn if the history has that prompt. */
  readonly #anchors = new Map<string, Turn | undefined>();
  readonly turns: Turn[] = [];

  /** `starts` are those of a history. */
  static async of(delivery: Delivery, conversation: string, starts: Start[]): Promise<ReadMail> {
    const read = new ReadMail(delivery, `ai-sdk+${conversation}`);
    const turns = new Map<string, Turn | undefined>();
    for (const [anchor, block] of await delivery.recorded(read.#record)) {
      const stored = anchor.slice(anchor.indexOf(" ") + 1);
      if (!turns.has(stored)) turns.set(stored, turnAmong(starts, JSON.parse(stored)));
      const turn = turns.get(stored);
      turn?.blocks.push(asRead(block));
      read.#anchors.set(anchor, turn);
    }
    read.turns.push(...[...turns.values()].filter((it) => it !== undefined));
    return read;
  }

  private constructor(delivery: Delivery, record: string) {
    this.#delivery = delivery;
    this.#record = record;
  }

  keepOnly(turns: Turn[]): void {
    const others = [...this.#anchors].flatMap(([anchor, turn]) =>
      turn && turns.includes(turn) ? [] : anchor,
    );
    if (others.length > 0) this.#delivery.unrecord(this.#record, others);
  }

  /** `block` is the user's in the request under way. Its entry's number tells two alike apart. */
  add(turn: Turn, block: Block, { seq }: Entry): void {
    turn.blocks.push(asRead(block));
    this.#delivery.recordUsersBlock(this.#record, `${seq} ${JSON.stringify(asStored(turn))}`);
  }
}

function asRead({ text, images }: Block): ReadBlock {
  return { text: text.trim(), images };
}

function asStored({ prompt, answers, lastAnswer, files, repeats, isUnique }: Turn): StoredTurn {
  const known = { answers, lastAnswer, files, repeats, isUnique };
  return { ...known, prompt: prompt === undefined ? undefined : [prompt.length, digest(prompt)] };
}

/** The turn with its prompt, if one of `starts` begins with that. */
function turnAmong(starts: Start[], stored: StoredTurn): Turn | undefined {
  if (!stored.prompt) return { ...stored, prompt: undefined, blocks: [] };
  const [length, wanted] = stored.prompt;
  const prompt = starts
    .filter((it) => it.lastAnswer === stored.lastAnswer)
    .map((it) => it.prompt?.slice(0, length))
    .find((it) => it !== undefined && digest(it) === wanted);
  return prompt === undefined ? undefined : { ...stored, prompt, blocks: [] };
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
