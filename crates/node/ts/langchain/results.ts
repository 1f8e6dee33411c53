// What a hand-built node returns: an update, a Command, or a list of those.

import type { BaseMessage } from "@langchain/core/messages";
import { Command, isCommand } from "@langchain/langgraph";
import { type Messages, messagesIn } from "./messages.js";

/** An update or a Command, and the messages that it writes. */
interface Part {
  value: unknown;
  messages: BaseMessage[];
}

interface Histories {
  /** The state's. */
  old: Messages;
  /** With all the mail, as the node got it. */
  given: Messages;
  /** With the mail that the model has read. */
  saved: Messages;
}

const updateOf = (value: unknown): unknown => (isCommand(value) ? value.update : value);

export function partOf(value: unknown): Part {
  return { value, messages: messagesIn(updateOf(value)) };
}

/** The parts, with the edits that turn `old` into `saved` before their own. */
export function saving(parts: Part[], { old, given, saved }: Histories): unknown[] {
  return parts.map(({ value, messages }, index) => {
    // A node may return all that it was given, with mail that the model has not read.
    const theirs = messages.flatMap((it) =>
      given.includes(it) && !old.includes(it) ? saved.filter(({ id }) => id === it.id) : it,
    );
    const mail = saved.filter((it) => index === 0 && !old.includes(it) && !theirs.includes(it));
    const update = withMessages(updateOf(value), mail, theirs);
    if (!isCommand(value)) return update;
    return new Command({ graph: value.graph, goto: value.goto, resume: value.resume, update });
  });
}

function withMessages(update: unknown, mail: Messages, theirs: Messages): Command["update"] {
  const messages = [...mail, ...theirs];
  if (Array.isArray(update)) {
    return [...update.filter(([key]) => key !== "messages"), ["messages", messages]];
  }
  // An `Overwrite` replaces the history with the node's own list.
  const overwrites = "__overwrite__" in Object(Object(update).messages);
  return { ...Object(update), messages: overwrites ? { __overwrite__: theirs } : messages };
}
