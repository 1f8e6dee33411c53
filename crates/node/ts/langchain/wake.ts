// An extra turn under `leftover = wake`, which passes from the end of a run to the model's node.

import { randomUUID } from "node:crypto";
import type { BaseMessage } from "@langchain/core/messages";
import type { Block, Delivery } from "../index.js";
import type { Thread } from "./threads.js";

/** That a message is the model's own answer, and the mail of the turn that is to follow it. */
interface Note {
  wake?: { receipt: string; blocks: Block[] };
}

// A note is for the next node, but there may be none that asks for it.
const notes = new Map<string, Note>();
const MOST_NOTES = 4096;
const keyOf = (thread: Thread, answer?: BaseMessage): string => `${thread.key}${answer?.id}`;

function put(key: string, note: Note): void {
  notes.set(key, note);
  const [oldest = ""] = notes.keys();
  if (notes.size > MOST_NOTES) notes.delete(oldest);
}

function pop(key: string): Note | undefined {
  const note = notes.get(key);
  notes.delete(key);
  return note;
}

/** Only the model's own answer can be followed by a wake: not an error's, and not a guard's. */
export function noteAnswer(thread: Thread, answer: BaseMessage): void {
  answer._updateId(answer.id ?? randomUUID());
  put(keyOf(thread, answer), {});
}

/** Ends a run whose last message is `last`, and says whether the model has to take another turn. */
export async function wakes(thread: Thread, last: BaseMessage | undefined): Promise<boolean> {
  const note = pop(keyOf(thread, last));
  const delivery = thread.delivery();
  const { wake: blocks } = await delivery.end({ wake: note !== undefined, handBack: false });
  const receipt = await delivery.detach();
  if (receipt) put(keyOf(thread, last), { wake: { receipt, blocks } });
  return receipt !== undefined;
}

/** The mail of the turn that `wakes` asked for. Another process finds none, and takes it anew. */
export async function resumeWake(
  thread: Thread,
  delivery: Delivery,
  last: BaseMessage | undefined,
): Promise<Block[] | undefined> {
  const wake = pop(keyOf(thread, last))?.wake;
  const isTaken = wake && (await delivery.resume(wake.receipt, wake.blocks)) === "taken";
  return isTaken ? wake.blocks : undefined;
}
