/** The prompt that a run began with: finding it again, and editing the mail that is joined to it. */

import { createHash } from "node:crypto";
import type { ModelMessage } from "ai";
import { HEADING, mapTexts, textsOf, withoutImages } from "./messages.js";
import { isPlaceholder, startOf } from "./opening.js";

/** Where a run can begin: at a user message, or with mail alone, after an answer or before all. */
export interface Start {
  index: number;
  /** There is none for a run that began with mail. */
  prompt: string | undefined;
  /** Digests of all that the model had said by then, and of its last words. */
  answers: string;
  lastAnswer: string;
}

export function textOf(message: ModelMessage | undefined): string {
  return message ? textsOf(message).join("\n") : "";
}

export function digest(data: string | Uint8Array): string {
  return createHash("sha256").update(data).digest("base64");
}

export function startsIn(messages: ModelMessage[]): Start[] {
  const said = { answers: "", lastAnswer: "" };
  const starts: Start[] = [{ index: startOf(messages), prompt: undefined, ...said }];
  for (const [index, message] of messages.entries()) {
    if (message.role === "user" && !isPlaceholder(message)) {
      starts.push({ index, prompt: textOf(message), ...said });
    } else if (message.role === "assistant") {
      // Some of an answer's parts are not in every form of a saved history.
      const words = textOf(message).replace(/\s/g, "");
      if (!words) continue;
      said.lastAnswer = digest(words);
      said.answers = digest(said.answers + said.lastAnswer);
      starts.push({ index: index + 1, prompt: undefined, ...said });
    }
  }
  return starts;
}

/** A digest of a prompt's own files. */
export function filesOf(message: ModelMessage | undefined): string {
  const content = message?.role === "user" ? withoutImages([message])[0]?.content : undefined;
  const files = (Array.isArray(content) ? content : []).flatMap((part) =>
    part.type === "image" ? [part.image] : part.type === "file" ? [part.data] : [],
  );
  return files.map((it) => digest(it instanceof Uint8Array ? it : JSON.stringify(it))).join();
}

/** Where `lines` stand in `text` as whole lines, or -1. */
export function indexOfLines(text: string, lines: string, from = 0): number {
  return `\n${text}\n`.indexOf(`\n${lines}\n`, from);
}

/** `text` up to the first block with a heading. */
export function beforeMail(text: string): string {
  const end = text.search(new RegExp(`(^|\\n)(<[\\w-]+>\\n)?${HEADING.source}`));
  return end < 0 ? text : text.slice(0, end);
}

/** Replaces `length` characters at an `offset` into the message's `textOf`. */
export function spliced(
  message: ModelMessage,
  offset: number,
  length: number,
  added = "",
): ModelMessage {
  if (message.role === "user" && Array.isArray(message.content) && !textOf(message)) {
    return { ...message, content: [...message.content, { type: "text", text: added.trim() }] };
  }
  let end = -1;
  return mapTexts(message, (text) => {
    const start = end + 1;
    end = start + text.length;
    if (offset + length < start || offset > end) return text;
    const [from, to] = [Math.max(offset - start, 0), offset + length - start];
    return text.slice(0, from) + added + text.slice(to);
  });
}
