/**
 * What a model's own middleware has made of the mail.
 *
 * It runs after this adapter, and may redact a block or cut it. Only the request's body, which a
 * provider returns with its answer, shows that.
 */

import { bareWordsIn, copiesOf, TrackedBlock } from "../core/tracked.js";
import type { Block } from "../index.js";
import { blocksIn, HEADING } from "./messages.js";

/** The blocks that `body` has neither whole nor redacted. `given` are the texts that went in. */
export function cutFrom(body: unknown, blocks: readonly Block[], given: string[]): Block[] {
  const [before, after] = [blocksIn(given), stringsIn(body)];
  const changed = blocksIn(after).filter((text) => !before.includes(text));
  const cut = blocks.filter((block) => {
    if (block.bare) return lacksWords(body, block, given);
    const [text = block.text] = blocksIn([block.text]);
    const holds = (it: string) => it.includes(text);
    if (after.some(holds) || !given.some(holds)) return false;
    const rest = changed.findLast((it) => it.startsWith(text.slice(0, text.indexOf("]"))));
    return (
      !rest || text.startsWith(rest) || new TrackedBlock({ ...block, text }).wasClippedTo(rest)
    );
  });
  // A provider that does not show the messages is trusted to have sent them.
  const isShown = (text: string) => text && after.some((it) => it.startsWith(text.slice(0, 20)));
  return cut.length > 0 && given.some(isShown) ? cut : [];
}

/** Bare words have no heading. They end the last thing that the user says. */
function lacksWords(body: unknown, block: Block, given: string[]): boolean {
  const host = given.findLast((text) => copiesOf(block.text, [text]) > 0);
  const said = saidIn(typeof body === "string" ? parsed(body) : body);
  const sent = said.findLast((text) => !text.startsWith("[drift-guard: attachment "));
  if (host === undefined || sent === undefined) return false;
  if (copiesOf(block.text, said) >= copiesOf(block.text, [host])) return false;
  const rest = bareWordsIn(sent, host, block.text);
  return block.text.startsWith(rest) || new TrackedBlock(block).wasClippedTo(rest);
}

/** The texts of the user's messages that end a request, in any provider's form. */
function saidIn(body: unknown): string[] {
  const lists = Object.values(Object(body)).filter(Array.isArray);
  const messages = lists.find((list) => list.some((it) => it?.role === "user")) ?? [];
  const isOthers = (it: { role?: string }) =>
    !["user", "system", "developer"].includes(it?.role ?? "");
  const last = messages
    .slice(messages.findLastIndex(isOthers) + 1)
    .filter((it) => it.role === "user");
  const parts = last.flatMap((it) => it.content ?? it.parts ?? []);
  const texts = parts.map((it) => it?.text ?? it).filter((it) => typeof it === "string");
  return messages.length > 0 && texts.length === 0 ? [""] : texts;
}

/** A provider writes some results, or the whole body, as JSON in a string. */
function stringsIn(value: unknown): string[] {
  if (typeof value === "string") {
    const json = HEADING.test(value) ? parsed(value) : undefined;
    return json === undefined ? [value] : stringsIn(json);
  }
  const hasMembers = typeof value === "object" && value !== null && !ArrayBuffer.isView(value);
  return hasMembers ? Object.values(value).flatMap(stringsIn) : [];
}

function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
