// Showing new mail to the hooks that have seen the prompt. Their nodes have run by the time it is
// taken, so each is called once more, on a short conversation that ends with one block.

import { type BaseMessage, HumanMessage } from "@langchain/core/messages";
import { getInteropZodObjectShape, interopParse } from "@langchain/core/utils/types";
import { getConfig, getCurrentTaskInput, messagesStateReducer } from "@langchain/langgraph";
import type { AgentMiddleware, Runtime } from "langchain";
import type { Block } from "../index.js";
import { isRedaction } from "./changes.js";
import { type Messages, messagesIn, textsOf, unanswered, withContent } from "./messages.js";
import type { Step } from "./step.js";

type Hook = NonNullable<AgentMiddleware["beforeModel"]>;

export interface Guard {
  hook: Hook;
  contextSchema: AgentMiddleware["contextSchema"];
  readsOnlyPrompts: boolean;
}

/** A guard has turned the mail away, perhaps with an answer for the user. */
export interface Refusal {
  answer: BaseMessage | undefined;
}

/** In the order in which LangChain runs them. */
export function guardsIn(middleware: readonly AgentMiddleware[]): Guard[] {
  // A `beforeAgent` hook that cannot end the run sets something up, which must happen only once.
  const ofPrompts = middleware.flatMap(({ beforeAgent: hook, contextSchema }) =>
    typeof hook === "object" && hook.canJumpTo?.includes("end")
      ? [{ hook, contextSchema, readsOnlyPrompts: true }]
      : [],
  );
  // The summariser is no guard, and could cost a model call.
  const ofRequests = middleware.flatMap(({ name, beforeModel: hook, contextSchema }) =>
    hook && name !== "SummarizationMiddleware"
      ? [{ hook, contextSchema, readsOnlyPrompts: false }]
      : [],
  );
  return [...ofPrompts, ...ofRequests];
}

/** Lets the guards rewrite each of the step's blocks, or refuse it. */
export async function screen(
  step: Step,
  guards: Guard[],
  runtime: Runtime,
): Promise<Refusal | undefined> {
  for (const block of guards.length > 0 ? step.blocks : []) {
    let messages = shown(block, step.history);
    const type = messages.at(-1)?.type;
    for (const guard of guards.filter((it) => type === "human" || !it.readsOnlyPrompts)) {
      const update = await call(guard, messages, runtime);
      const before = messages;
      messages = messagesStateReducer(messages, messagesIn(update));
      if (update?.jumpTo === "end") {
        return { answer: messages.findLast((it) => it.type === "ai" && !before.includes(it)) };
      }
    }
    // A hook may have added messages of its own, or rebuilt ours without its id.
    const holder =
      messages.find(({ id }) => id === ID) ?? messages.findLast((m) => m.type === type);
    const text = holder ? textsOf([holder]).join("\n") : "";
    if (type === "human" && !text.trim()) return { answer: undefined };
    // A guard may shorten a prompt at will, but a hook that shortens results is not aimed at mail.
    if (type === "human" || isRedaction(block, text)) step.rewrite(block, text);
  }
  return undefined;
}

const ID = "drift-guard-mail";

/** The user's mail is shown as a prompt. Other mail that joins a result is shown as that result. */
function shown(block: Block, history: Messages): BaseMessage[] {
  const result = unanswered(history).findLast(({ type }) => type === "tool");
  if (block.fromUser || block.site !== "tool_result_appendix" || !result) {
    return [new HumanMessage({ id: ID, content: block.text })];
  }
  const holder = withContent(result, block.text);
  holder._updateId(ID);
  const earlier = ["human", "ai"].flatMap((type) => history.findLast((m) => m.type === type) ?? []);
  return [...earlier, holder];
}

async function call(
  { hook, contextSchema }: Guard,
  messages: BaseMessage[],
  runtime: Runtime,
): Promise<{ jumpTo?: string } | undefined> {
  const given = Object.entries(getConfig().context ?? {});
  const shape = contextSchema ? getInteropZodObjectShape(contextSchema) : {};
  const own = Object.fromEntries(given.filter(([key]) => key in shape));
  const context = contextSchema ? interopParse(contextSchema, own) : {};
  const state = { ...getCurrentTaskInput<object>(), messages };
  const run = typeof hook === "function" ? hook : hook.hook;
  return (await run(state, { ...runtime, context })) ?? undefined;
}
