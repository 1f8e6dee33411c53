/** The texts of the SDK's messages, as a caller writes them and as a provider gets them. */

import { copiesOf } from "../core/tracked.js";
import type { Block } from "../index.js";

export interface AnyMessage {
  role: string;
  content: string | readonly Part[];
}

interface Part {
  type: string;
  text?: string;
  output?: { type: string; value?: unknown; reason?: string | undefined };
}

/** It starts each block, and is escaped in a message's text. */
export const HEADING = /\[drift-guard site=/;
const BEFORE_HEADING = new RegExp(`(?=${HEADING.source})`);
const IMAGE_LABEL = /^\[drift-guard: attachment [^\n\]]*\]$/;

export function textsOf(message: AnyMessage): string[] {
  const texts: string[] = [];
  mapTexts(message, (text) => {
    texts.push(text);
    return text;
  });
  return texts;
}

/** Each from its heading to the next, or to the end of its text. */
export function blocksIn(texts: string[]): string[] {
  const pieces = texts.flatMap((text) => text.split(BEFORE_HEADING));
  return pieces.filter((piece) => HEADING.test(piece)).map((piece) => piece.trim());
}

/** A copy with each text changed. A text part that `change` empties is left out. */
export function mapTexts<Message extends AnyMessage>(
  message: Message,
  change: (text: string) => string,
): Message {
  const { content } = message;
  const changed = typeof content === "string" ? change(content) : mapParts(content, change);
  return { ...message, content: changed };
}

function mapParts(parts: readonly Part[], change: (text: string) => string): Part[] {
  return parts.flatMap((part) => {
    const { text, output } = part;
    if (part.type === "text" && text) {
      const changed = change(text);
      return changed ? { ...part, text: changed } : [];
    }
    if (output?.type === "content") {
      return { ...part, output: { ...output, value: mapParts(output.value as Part[], change) } };
    }
    if (!output) return part;
    const key = "reason" in output ? "reason" : "value";
    return { ...part, output: { ...output, [key]: mapJson(output[key], change) } };
  });
}

/** In a result that is an object or a list, a block is a member of its own. */
function mapJson(value: unknown, change: (text: string) => string): unknown {
  if (typeof value === "string") return change(value);
  if (!Array.isArray(value) && value?.constructor !== Object) return value;
  const members = Object.entries(value).flatMap(([key, old]) => {
    const changed = mapJson(old, change);
    return changed === "" && old !== "" ? [] : [[key, changed] as const];
  });
  return Array.isArray(value) ? members.map(([, it]) => it) : Object.fromEntries(members);
}

/** Takes out the newest copy of each block, and its images. */
export function withoutBlocks<Message extends AnyMessage>(
  messages: Message[],
  blocks: readonly Block[],
): Message[] {
  return blocks.reduce((left, block) => {
    const labels = block.images.map(({ label }) => label);
    return withoutImages(withoutText(left, block), (text) => labels.includes(text));
  }, messages);
}

function withoutText<Message extends AnyMessage>(messages: Message[], block: Block): Message[] {
  const gone = block.text.trim();
  const holds = (text: string) => (block.bare ? copiesOf(gone, [text]) > 0 : text.includes(gone));
  const index = messages.findLastIndex(
    (it) => (!block.bare || it.role === "user") && textsOf(it).some(holds),
  );
  const holder = messages[index];
  if (!holder) return messages;
  let toLast = textsOf(holder).findLastIndex(holds);
  const rest = mapTexts(holder, (text) => {
    if (toLast-- !== 0) return text;
    const start = text.lastIndexOf(gone);
    return text.slice(0, start).replace(/\n$/, "") + text.slice(start + gone.length);
  });
  return messages.toSpliced(index, 1, ...(rest.content.length > 0 ? [rest] : []));
}

/** The mail's images are in user messages, each after a text part that labels it. */
export function withoutImages<Message extends AnyMessage>(
  messages: Message[],
  isLabel = (text: string) => IMAGE_LABEL.test(text),
): Message[] {
  const labels = (part: Part | undefined) => part?.type === "text" && isLabel(part.text ?? "");
  return messages.flatMap((message) => {
    const parts = message.content;
    if (message.role !== "user" || typeof parts === "string" || !parts.some(labels)) return message;
    const content = parts.filter((it, n) => !labels(it.type === "text" ? it : parts[n - 1]));
    return content.length > 0 ? { ...message, content } : [];
  });
}
