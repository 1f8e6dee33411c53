/**
 * A chat whose first turn is mail. The SDK refuses an empty history, so the caller gives it one empty
 * user message. The mailbox is never shown that, so it does not matter whether the caller saves it.
 */

import type { ModelMessage } from "ai";

/** Where the conversation begins, after its instructions. */
export function startOf(messages: ModelMessage[]): number {
  const start = messages.findIndex(({ role }) => role !== "system");
  return start < 0 ? messages.length : start;
}

export function isPlaceholder(message: ModelMessage | undefined): boolean {
  if (message?.role !== "user") return false;
  const { content } = message;
  return typeof content === "string"
    ? content === ""
    : content.every((part) => part.type === "text" && part.text === "");
}

/** Calls `edit` without the placeholder, which stays only if no mail takes its place. */
export async function pastPlaceholder(
  messages: ModelMessage[],
  edit: (messages: ModelMessage[]) => Promise<ModelMessage[]>,
): Promise<ModelMessage[]> {
  const start = startOf(messages);
  if (start < messages.length && !isPlaceholder(messages[start])) return edit(messages);
  const edited = await edit(messages.slice(start + 1));
  return [...messages.slice(0, edited[0]?.role === "user" ? start : start + 1), ...edited];
}
