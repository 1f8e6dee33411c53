// Our middleware, which stands on both sides of the agent's own. It all runs in the model's node,
// since a node of our own would use up the steps of `recursionLimit`.

import { AIMessage, type BaseMessage, RemoveMessage } from "@langchain/core/messages";
import {
  Command,
  isCommand,
  messagesStateReducer,
  REMOVE_ALL_MESSAGES,
} from "@langchain/langgraph";
import { type AgentMiddleware, createMiddleware, type ModelRequest } from "langchain";
import { guardsIn, screen } from "./guards.js";
import { type Messages, messagesIn, toolCallsOf } from "./messages.js";
import { Step } from "./step.js";
import type { Threads } from "./threads.js";
import { noteAnswer, wakes } from "./wake.js";

/** What LangChain's handler gives for structured output. Its messages end the state's. */
interface Structured {
  structuredResponse: unknown;
  messages: BaseMessage[];
}

/** One pass through the model's node. */
interface Pass {
  step: Step;
  /** The history with the mail. */
  messages: BaseMessage[];
  /** What the agent's own middleware has returned, to be applied after the answer. */
  commands: Set<Command>;
}

export interface Surroundings {
  middleware: readonly AgentMiddleware[];
  /** The name that LangChain gives to the model's messages. */
  name: string;
  threads: Threads;
  wake: boolean;
}

/** The agent's middleware, with ours around it. */
export function surrounded({ middleware, name, threads, wake }: Surroundings): AgentMiddleware[] {
  const guards = guardsIn(middleware);
  // By `configurable`, which is one object for all the middleware of one pass.
  const passes = new WeakMap<object, Pass>();
  const keyOf = (request: ModelRequest): object => request.runtime.configurable ?? {};

  const outer = createMiddleware({
    name: "DriftGuard",
    async wrapModelCall(request, handler) {
      const thread = threads(request.runtime);
      if (!thread) return handler(request);
      const step = await Step.begin(thread, request.messages, request.runtime.signal);
      try {
        const refusal = await screen(step, guards, request.runtime);
        if (refusal) {
          step.fail();
          return (refusal.answer as AIMessage | undefined) ?? new Command({});
        }
        const messages = step.with(step.blocks) as BaseMessage[];
        const pass: Pass = { step, messages, commands: new Set() };
        passes.set(keyOf(request), pass);
        const response = await handler({ ...request, messages });
        const history = await step.finish();
        if (!history) return response;
        const answer = isStructured(response) ? response.messages.at(-1) : response;
        if (wake && answer && toolCallsOf(answer).length === 0) noteAnswer(thread, answer);
        return history === step.history ? response : saving(history, response, pass, name);
      } catch (error) {
        step.fail(error);
        throw error;
      }
    },
  });

  const watched = (theirs: AgentMiddleware): AgentMiddleware => {
    if (!theirs.wrapModelCall) return theirs;
    const wrapModelCall: AgentMiddleware["wrapModelCall"] = async (request, handler) => {
      const pass = passes.get(keyOf(request));
      // Some middleware builds its request from the state.
      const state = { ...request.state, messages: pass?.messages ?? request.state.messages };
      const response = await theirs.wrapModelCall?.({ ...request, state }, handler);
      if (isCommand(response)) pass?.commands.add(response);
      return response as AIMessage | Command;
    };
    return Object.assign(Object.create(Object.getPrototypeOf(theirs)), theirs, { wrapModelCall });
  };

  const inner = createMiddleware({
    name: "DriftGuardModel",
    async wrapModelCall(request, handler) {
      const step = passes.get(keyOf(request))?.step;
      if (!step) return handler(request);
      const messages = step.repaired(request.messages) as BaseMessage[];
      try {
        const response = await handler({ ...request, messages });
        if (isTriedAgain(request, response)) step.errors.push(new Error("it is tried again"));
        else step.answered(messages, isStructured(response) ? undefined : response);
        return response;
      } catch (error) {
        step.errors.push(error);
        throw error;
      }
    },
    afterAgent: wake
      ? {
          canJumpTo: ["model"],
          async hook({ messages }, runtime) {
            const thread = threads(runtime);
            return thread && (await wakes(thread, messages.at(-1)))
              ? { jumpTo: "model" }
              : undefined;
          },
        }
      : undefined,
  });

  return [outer, ...middleware.map(watched), inner];
}

function isStructured(response: object): response is Structured {
  return "structuredResponse" in response && "messages" in response;
}

/**
 * Whether the model gave structured output that is not valid. LangChain then adds messages that we
 * cannot see, so the mail has no place to be saved in. It comes again with the next try.
 */
function isTriedAgain(request: ModelRequest, response: AIMessage): boolean {
  const tools = request.tools.map((tool) => tool.name);
  const callsNoTool = toolCallsOf(response).some(({ name }) => !tools.includes(name));
  return request.responseFormat !== undefined && callsNoTool;
}

/** The response that puts `history`, which has the mail, in the state before the model's answer. */
function saving(
  history: Messages,
  response: AIMessage,
  { step, commands }: Pass,
  name: string,
): AIMessage | Command {
  const mail = history.filter((message) => !step.history.includes(message));
  if (isStructured(response)) {
    return { ...response, messages: [...mail, ...response.messages] } as unknown as AIMessage;
  }
  if (!AIMessage.isInstance(response)) return response;
  if (commands.size === 0) {
    // With a Command the node would stream a list of updates, where its callers expect one.
    response.name = response.lc_kwargs.name = name;
    return { structuredResponse: undefined, messages: [...mail, response] } as unknown as AIMessage;
  }
  // LangChain would drop their commands for that form. It applies this one last.
  const all = [...commands]
    .map(({ update }) => messagesIn(update))
    .reduce((old, update) => messagesStateReducer(old, update), [...history, response]);
  const removal = new RemoveMessage({ id: REMOVE_ALL_MESSAGES });
  return new Command({ update: [["messages", [removal, ...all]]] });
}
