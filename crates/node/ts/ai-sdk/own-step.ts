/**
 * The caller's own `prepareStep`, which may prune, summarise or redact the messages.
 *
 * It sees mail that was read earlier at its place. New mail is shown at the end of the last user
 * message, and is put at its place afterwards. So what rewrites a prompt rewrites the mail, what
 * shortens tool results cannot cut it, and "the last two messages" are still a call and its result.
 */

import type { LanguageModel, ModelMessage } from "ai";
import { TrackedBlock } from "../core/tracked.js";
import type { Delivery } from "../index.js";
import { HEADING, mapTexts, textsOf } from "./messages.js";
import { pastPlaceholder } from "./opening.js";
import type { UsersMail } from "./users-mail.js";

/** What this adapter reads of the argument of `prepareStep`. Version 6 has the first four. */
export interface StepInput {
  steps: object;
  stepNumber: number;
  model: LanguageModel;
  messages: ModelMessage[];
  initialMessages?: ModelMessage[];
  responseMessages?: ModelMessage[];
  experimental_steeringMessages?: ModelMessage[];
}

/** What it reads of the result. */
export type StepSettings = object & { model?: LanguageModel; messages?: ModelMessage[] };

export type Prepare = (
  step: StepInput,
) => StepSettings | undefined | PromiseLike<StepSettings | undefined>;

/**
 * Calls `own`, and returns its settings with the mail that `delivery` has taken. `everShown` is the
 * mail of the whole run, since `own` may return a message that it has kept from an earlier step.
 */
export async function prepareOwn(
  own: Prepare,
  input: StepInput,
  delivery: Delivery,
  usersMail: UsersMail,
  everShown: TrackedBlock[],
): Promise<StepSettings & { messages: ModelMessage[] }> {
  const mail = delivery.blocks.map((block) => new TrackedBlock(block));
  everShown.push(...mail);
  const shown = await asShown(input, delivery, usersMail, mail);
  const history = [...shown.messages];
  let settings: StepSettings | undefined;
  try {
    settings = await own(shown);
  } catch (error) {
    reportThrown(error, delivery);
    throw error;
  }
  const kept = withCalls(settings?.messages ?? shown.messages, history);
  const end = endOfHistory(kept, history, mail);
  reportRewritten(kept, mail, delivery);
  const left = takeBack(kept.slice(0, end), everShown);
  usersMail.prepared(takeBack(history, everShown), left);
  const checked = await pastPlaceholder(usersMail.unjoin(left), (it) => delivery.check(it));
  const messages = usersMail.join(checked, delivery.blocks, true);
  return { ...settings, messages: [...messages, ...takeBack(kept.slice(end), everShown)] };
}

async function asShown(
  input: StepInput,
  delivery: Delivery,
  usersMail: UsersMail,
  mail: TrackedBlock[],
): Promise<StepInput> {
  const show = async (messages: ModelMessage[], arePrepared = false) => {
    const restored = await pastPlaceholder(usersMail.unjoin(messages), (it) =>
      delivery.restore(it),
    );
    return joined(usersMail.join(restored, [], arePrepared), mail);
  };
  const { initialMessages, responseMessages } = input;
  const shown = { ...input, messages: await show(input.messages, initialMessages !== undefined) };
  if (!initialMessages || !responseMessages) return shown;
  // Version 7 offers these two to build the messages from.
  const whole = await show([...initialMessages, ...responseMessages]);
  const turn = initialMessages.filter(({ role }) => role === responseMessages[0]?.role).length;
  const first = whole.filter(({ role }) => role === responseMessages[0]?.role)[turn];
  const start = first ? whole.lastIndexOf(first) : whole.length;
  return { ...shown, initialMessages: whole.slice(0, start), responseMessages: whole.slice(start) };
}

function joined(messages: ModelMessage[], mail: TrackedBlock[]): ModelMessage[] {
  const index = messages.findLastIndex(({ role }) => role === "user");
  const prompt = messages[index];
  if (prompt?.role !== "user" || mail.length === 0) return [...messages];
  const text = mail.map(({ marked }) => `\n${marked}`).join("");
  const { content } = prompt;
  return messages.with(index, {
    ...prompt,
    content: typeof content === "string" ? content + text : [...content, { type: "text", text }],
  });
}

/** An error with a status is a summariser's, and an abort is the caller's. Any other is a guard's. */
function reportThrown(error: unknown, delivery: Delivery): void {
  const name = error instanceof Error ? error.name : "";
  if (!/^(AbortError|TimeoutError|AI_APICallError|AI_RetryError|Gateway\w*Error)$/.test(name)) {
    delivery.refused(
      `prepareStep threw: ${error instanceof Error ? error.message : String(error)}`,
    );
  }
}

function reportRewritten(kept: ModelMessage[], mail: TrackedBlock[], delivery: Delivery): void {
  for (const block of mail) {
    const texts = kept.flatMap(textsOf).filter((text) => block.isIn(text));
    const found = block.foundIn(texts.join("\n"));
    if (found && found !== block.text) delivery.rewritten(block.text, found);
  }
}

function takeBack(messages: ModelMessage[], mail: TrackedBlock[]): ModelMessage[] {
  return messages.flatMap((message) => {
    const texts = mail.length > 0 ? textsOf(message) : [];
    const held = mail.filter((block) => texts.some((text) => block.isIn(text)));
    if (held.length === 0) return message;
    const rest = mapTexts(message, (text) => held.reduce((left, it) => it.removedFrom(left), text));
    return rest.content.length > 0 ? rest : [];
  });
}

/** Mail goes where it will be put back: before what `own` has added, such as a reminder. */
function endOfHistory(kept: ModelMessage[], history: ModelMessage[], mail: TrackedBlock[]): number {
  const last = history.at(-1);
  const id = callIds(last, "tool-result").at(-1);
  const isLast = (it: ModelMessage) =>
    it === last ||
    (id !== undefined && callIds(it, "tool-result").includes(id)) ||
    (last?.role === "user" && mail.some((block) => holds(it, block)));
  return kept.findLastIndex(isLast) + 1 || kept.length;
}

/** A message of mail shifts a window of the last few messages, which can part a result from its call. */
function withCalls(kept: ModelMessage[], history: ModelMessage[]): ModelMessage[] {
  const lastMail = kept.findLastIndex(
    // Bare words have no heading, but no prompt follows a result.
    (it, n) =>
      it.role === "user" &&
      (kept[n - 1]?.role === "tool" || textsOf(it).some((text) => HEADING.test(text))),
  );
  const called = new Set(kept.flatMap((it) => callIds(it, "tool-call")));
  return kept.flatMap((message, index) => {
    const id = callIds(message, "tool-result").find((it) => !called.has(it));
    if (index > lastMail || id === undefined) return message;
    const call = history.findLast((it) => callIds(it, "tool-call").includes(id));
    return call ? [call, message] : message;
  });
}

function holds(message: ModelMessage, block: TrackedBlock): boolean {
  return textsOf(message).some((text) => block.isIn(text));
}

function callIds(message: ModelMessage | undefined, type: "tool-call" | "tool-result"): string[] {
  if (!message || typeof message.content === "string") return [];
  return message.content.flatMap((it) => (it.type === type ? it.toolCallId : []));
}
