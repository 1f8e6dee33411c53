// drift-guard/langchain: mail for an agent that `createAgent` has made.

import { type AgentMiddleware, createAgent, type ReactAgent } from "langchain";
import * as check from "../core/checks.js";
import type { Mailbox, Mailboxes } from "../index.js";
import { surrounded } from "./middleware.js";
import { MAIL_OPTIONS, type MailOptions, threadsOf } from "./threads.js";

export interface AgentMailOptions extends MailOptions {
  /**
   * Whether a run can take an extra turn for late mail. By default it can if `mail` was made with
   * `leftover: "wake"`. Set this if only the policy in the store says so.
   */
  wake?: boolean;
}

/**
 * Returns a copy of `agent` that reads its mail before each model call. With `Mailboxes`, each
 * `thread_id` has its own mailbox.
 *
 * ```ts
 * const agent = withMail(createAgent({ model, tools, middleware }), boxes);
 * ```
 */
// biome-ignore lint/suspicious/noExplicitAny: each agent's type differs, and is passed through.
export function withMail<Agent extends ReactAgent<any>>(
  agent: Agent,
  mail: Mailbox | Mailboxes,
  options: AgentMailOptions = {},
): Agent {
  if (!agent?.options || !agent.graph) {
    throw new TypeError(
      "the first argument must be an agent from createAgent. " +
        'For a graph that you build yourself, use "drift-guard/langgraph"',
    );
  }
  const given = check.options(options, { ...MAIL_OPTIONS, wake: check.flag });
  const threads = threadsOf(mail, given);
  const { name = "model", middleware = [] } = agent.options;
  if (middleware.some((it) => it.name === "DriftGuard")) {
    throw new TypeError("this agent already has mail. Call withMail on it only once");
  }
  const wake = given.wake ?? mail.leftover === "wake";
  const copy = createAgent({
    ...agent.options,
    middleware: surrounded({ middleware: middleware as AgentMiddleware[], name, threads, wake }),
    // These two can be set after an agent was made.
    checkpointer: agent.graph.checkpointer,
    store: agent.graph.store,
  } as Parameters<typeof createAgent>[0]);
  return copy.withConfig(agent.graph.config ?? {}) as unknown as Agent;
}
