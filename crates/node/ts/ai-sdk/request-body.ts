/**
 * What a model's own middleware has made of the mail.
 *
 * It runs after this adapter, and may redact a block or cut it. Only the request's body, which a
 * provider returns with its answer, shows that.
 */

import { TrackedBlock } from "../core/tracked.js";
import type { Block } from "../index.js";
import { blocksIn, HEADING } from "./messages.js";

/** The blocks that `body` has neither whole nor redacted. `given` are the texts that went in. */
export function cutFrom(body: unknown, blocks: readonly Block[], given: string[]): Block[] {
  const [before, after] = [blocksIn(given), stringsIn(body)];
  const changed = blocksIn(after).filter((text) => !before.includes(text));
  const cut = blocks.filter((block) => {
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
