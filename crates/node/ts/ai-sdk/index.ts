/**
 * The Vercel AI SDK, 6 and 7: a `prepareStep` that delivers mail.
 *
 * It puts the mail in a step's messages, and gives that one step a model that reports each try. The
 * caller's model is not changed, so a subagent or a title call that shares it takes no mail. The SDK
 * saves none of these edits, so the mailbox puts every block back. If its step is gone, the user's mail
 * is joined to its prompt.
 */

import type { LanguageModel, ModelMessage, PrepareStepFunction, ToolSet } from "ai";
import * as check from "../core/checks.js";
import { Mailbox } from "../index.js";
import { withoutImages } from "./messages.js";
import { pastPlaceholder } from "./opening.js";
import type { Prepare, StepInput } from "./own-step.js";
import { deliveryFor, Run } from "./run.js";
import { UsersMail } from "./users-mail.js";

export interface MailOptions {
  /** If one mailbox serves several conversations, name each. */
  conversation?: string | undefined;
  /** Turn it off for a model that takes no images. */
  images?: boolean | undefined;
}

type Context = Record<string, unknown>;

// biome-ignore lint/suspicious/noTsIgnore: it is an error only in version 6, which never uses it
/** @ts-ignore Version 6 has no second parameter. In this form, the comment reaches the d.ts. */
type InVersion7<Tools extends ToolSet, RunContext extends Context> = PrepareStepFunction<
  Tools,
  RunContext
>;

type PrepareStep<
  Tools extends ToolSet,
  RunContext extends Context,
> = "runtimeContext" extends keyof Parameters<PrepareStepFunction<ToolSet>>[0]
  ? InVersion7<Tools, RunContext>
  : PrepareStepFunction<Tools>;

const MAIL_OPTIONS = { conversation: check.text, images: check.flag };

const aFunction: check.Check<Prepare> = (name, value) => {
  if (typeof value !== "function") throw check.wrongType(name, "a function", value);
  return value as Prepare;
};

/**
 * Returns the `prepareStep` for `generateText`, `streamText` or a `ToolLoopAgent`.
 *
 * A message is delivered at the first output of a request that held it. If the run fails or is
 * aborted before then, the message is pending again.
 */
export function deliverMail<Tools extends ToolSet, RunContext extends Context>(
  mailbox: Mailbox,
  options: MailOptions & {
    /** Your own. It is called once for each step, as it would be without mail. */
    prepareStep: PrepareStep<Tools, RunContext> | undefined;
  },
): PrepareStep<Tools, RunContext>;
export function deliverMail(
  mailbox: Mailbox,
  options?: MailOptions,
): (step: {
  model: LanguageModel;
  messages: ModelMessage[];
}) => Promise<{ model: LanguageModel; messages: ModelMessage[] }>;
export function deliverMail(mailbox: Mailbox, options?: MailOptions): unknown {
  // `streamText` would only log a mistake that is found at the first step.
  Mailbox.nativeOf(mailbox);
  const given = check.options(options, { ...MAIL_OPTIONS, prepareStep: aFunction });
  const { conversation = "", images = true, prepareStep: own } = given;
  // An agent shares this function among its runs. Each run has one list of steps, which grows.
  const runs = new WeakMap<object, Run>();
  return (step: StepInput) => {
    const run = runs.get(step.steps) ?? new Run(mailbox, conversation, images, own);
    runs.set(step.steps, run);
    return run.prepare(step);
  };
}

/**
 * Returns a saved history with the mail that the model has read in it. Use it before you prune,
 * summarise or export a history between runs. It takes no mail.
 */
export async function restoreMail(
  mailbox: Mailbox,
  messages: ModelMessage[],
  options: MailOptions = {},
): Promise<ModelMessage[]> {
  const { conversation = "", images = true } = check.options(options, MAIL_OPTIONS);
  const delivery = deliveryFor(mailbox, conversation);
  if (!Array.isArray(messages)) throw check.wrongType("messages", "an array", messages);
  const usersMail = await UsersMail.of(delivery, conversation, messages);
  const atSteps = await pastPlaceholder(usersMail.unjoin(messages), (it) => delivery.restore(it));
  const restored = usersMail.join(atSteps);
  return images ? restored : withoutImages(restored);
}
