// drift-guard/langgraph: mail for a `StateGraph`. Nothing here may import "langchain".

import { type BaseMessage, coerceMessageLikeToMessage } from "@langchain/core/messages";
import { mergeConfigs } from "@langchain/core/runnables";
import { AsyncLocalStorageProviderSingleton } from "@langchain/core/singletons";
import { END, type LangGraphRunnableConfig } from "@langchain/langgraph";
import * as check from "../core/checks.js";
import type { Mailbox, Mailboxes } from "../index.js";
import { Calls } from "./calls.js";
import { toolCallsOf } from "./messages.js";
import { partOf, saving } from "./results.js";
import { Step } from "./step.js";
import { MAIL_OPTIONS, type MailOptions, threadsOf } from "./threads.js";
import { noteAnswer, wakes } from "./wake.js";

export type { MailOptions };

/**
 * Wraps the node that calls the model. The node finds the mail in `state.messages`, and the mail is
 * saved with its answer. With `Mailboxes`, each `thread_id` has its own mailbox.
 *
 * ```ts
 * graph.addNode("model", withMail(callModel, boxes));
 * ```
 */
export function withMail<
  State extends { messages: unknown[] } = { messages: BaseMessage[] },
  Config extends LangGraphRunnableConfig = LangGraphRunnableConfig,
  Update = unknown,
>(
  node: (state: State, config: Config) => Update | Promise<Update>,
  mail: Mailbox | Mailboxes,
  options: MailOptions = {},
): (state: State, config: Config) => Promise<Update> {
  if (typeof node !== "function") {
    throw check.wrongType("the first argument", "the function of the model's node", node);
  }
  const threads = threadsOf(mail, check.options(options, MAIL_OPTIONS));
  return async (state, config) => {
    const thread = threads(config);
    if (!thread) return node(state, config);
    const step = await Step.begin(thread, messagesOf(state), config.signal);
    const given = step.with(step.blocks);
    const calls = new Calls(given);
    const watched = {
      ...config,
      ...mergeConfigs({ callbacks: config.callbacks }, { callbacks: [calls] }),
    };
    let result: Update;
    try {
      result = await AsyncLocalStorageProviderSingleton.runWithConfig(watched, () =>
        node(given === step.history ? state : { ...state, messages: given }, watched),
      );
    } catch (error) {
      calls.report(step, []);
      step.fail(error);
      throw error;
    }
    const parts = [result].flat().map(partOf);
    const returned = parts.flatMap(({ messages }) => messages);
    calls.report(step, returned);
    const saved = await step.finish();
    const last = returned.at(-1);
    const isFinal = saved && last?.type === "ai" && toolCallsOf(last).length === 0;
    // An answer that has no id gets one here, which has to reach the state.
    const isAsItWas = given === step.history && !(isFinal && !last.id);
    if (isFinal) noteAnswer(thread, last);
    if (isAsItWas) return result;
    const edited = saving(parts, { old: step.history, given, saved: saved ?? step.history });
    return (Array.isArray(result) ? edited : edited[0]) as Update;
  };
}

/**
 * Wraps the function that routes after the model, for `leftover: "wake"`. Where that says `END` and
 * mail is waiting, the graph goes back to `modelNode`.
 *
 * ```ts
 * graph.addConditionalEdges("model", orWake(toolsCondition, boxes, "model"));
 * ```
 */
export function orWake<State, Config extends LangGraphRunnableConfig, Route, Node extends string>(
  route: (state: State, config: Config) => Route | Promise<Route>,
  mail: Mailbox | Mailboxes,
  modelNode: Node,
  options: Pick<MailOptions, "inSubgraph"> = {},
): (state: State, config: Config) => Promise<Route | Node> {
  if (typeof route !== "function") {
    throw check.wrongType("the first argument", "the function that routes after the model", route);
  }
  if (typeof modelNode !== "string") {
    throw check.wrongType("the third argument", "the name of the model's node", modelNode);
  }
  const threads = threadsOf(mail, check.options(options, MAIL_OPTIONS));
  return async (state, config) => {
    const next = await route(state, config);
    const thread = next === END ? threads(config) : undefined;
    return thread && (await wakes(thread, messagesOf(state).at(-1))) ? modelNode : next;
  };
}

function messagesOf(state: unknown): BaseMessage[] {
  const { messages } = state as { messages?: BaseMessage[] };
  if (!Array.isArray(messages)) {
    throw new TypeError("drift-guard: the graph's state needs a list of `messages`");
  }
  return messages.map(coerceMessageLikeToMessage);
}
