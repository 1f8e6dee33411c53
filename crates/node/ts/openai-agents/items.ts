// The SDK's items, and what mail adds to them.

import type { AgentInputItem } from "@openai/agents";

/** The start of a block, or of an image's label. */
export const MAIL = /\n?(?:<system-reminder>\n)?\[drift-guard[ :]/;

export type Item = AgentInputItem;
export type Part = { type: "input_text"; text: string } | { type: "input_image"; image: string };

/** The mail that came with one item. */
export interface Addition {
  /** Continues the item's text. */
  suffix: string;
  /** Follow its content. */
  parts: Part[];
  /** Follow the item. */
  after: Item[];
}

/** A message's content or a function's result. Other items have no place for mail. */
export function contentOf(item: Item): string | { type: string; text?: string }[] | undefined {
  if ("role" in item) return item.content;
  if (item.type !== "function_call_result") return undefined;
  if (typeof item.output === "string" || Array.isArray(item.output)) return item.output;
  return item.output.type === "text" ? item.output.text : undefined;
}

export function textOf(item: Item): string {
  const content = contentOf(item) ?? "";
  return typeof content === "string" ? content : content.map((it) => it.text ?? "").join("\n");
}

export function isUser(item: Item): boolean {
  return "role" in item && item.role === "user";
}

export function userItem(text: string): Item {
  return { type: "message", role: "user", content: text };
}

export function withContent(item: Item, content: string | object[]): Item {
  if (item.type !== "function_call_result") return { ...item, content } as Item;
  const staysText = typeof content === "string" && typeof item.output !== "string";
  return {
    ...item,
    output: staysText ? { ...(item.output as object), text: content } : content,
  } as Item;
}

export function withAddition(item: Item, { suffix, parts, after }: Addition): Item[] {
  const content = contentOf(item);
  if (content === undefined || (!suffix && !parts.length)) return [item, ...after];
  if (typeof content === "string" && !parts.length) {
    return [withContent(item, content + suffix), ...after];
  }
  const [kept, text] = typeof content === "string" ? [[], content + suffix] : [content, suffix];
  const middle = text.trim() ? [{ type: "input_text", text }] : [];
  return [withContent(item, [...kept, ...middle, ...parts]), ...after];
}

/**
 * Joins each message of mail to a user's message beside it, since some servers refuse two in a row.
 * A failed run or a handoff's filter may have removed what stood between them.
 */
export function withMailJoined(items: Item[], bareWords: string[]): Item[] {
  const isMail = (it: Item): boolean =>
    textOf(it).search(MAIL) === 0 || bareWords.includes(textOf(it));
  const joined: Item[] = [];
  for (const item of items) {
    const last = joined.at(-1);
    if (last && isUser(last) && isUser(item) && [last, item].some(isMail)) {
      const [first = "", second = ""] = [contentOf(last), contentOf(item)];
      const isText = typeof first === "string" && typeof second === "string";
      const content = isText ? `${first}\n${second}` : [first, second].flatMap(asParts);
      joined.splice(-1, 1, withContent(last, content));
    } else {
      joined.push(item);
    }
  }
  return joined;
}

function asParts(content: string | object[]): object[] {
  return typeof content === "string" ? [{ type: "input_text", text: content }] : content;
}
