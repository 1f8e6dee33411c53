// What other code has made of a block. A redaction is obeyed, while a clipped block goes in again.
// A node sends its own request, so there is no moment at which to take marker lines out of it.

import { TrackedBlock } from "../core/tracked.js";
import type { Block } from "../index.js";

// The renderer escapes this in a message's text, so it starts a block or a look-alike.
const HEADING = /(?:<system-reminder>\n)?\[drift-guard site=\w*/g;

/** The parts of `text` that begin as a block does. */
export function blocksIn(text: string): string[] {
  const starts = [...text.matchAll(HEADING)].map(({ index }) => index);
  return starts.map((start, n) => text.slice(start, starts[n + 1]).trimEnd());
}

/** Whether `changed` is the whole of `block`, with some of its words replaced. */
export function isRedaction({ text, site, fromUser }: Block, changed: string): boolean {
  const isThatBlock = changed.match(HEADING)?.[0] === text.match(HEADING)?.[0];
  const lostItsEnd = text.startsWith(changed.replace(/[\s.…[\]()]{1,20}$/, ""));
  const block = new TrackedBlock({ text, fromUser: fromUser && site !== "tool_result_appendix" });
  return isThatBlock && !lostItsEnd && !block.wasClippedTo(changed);
}
