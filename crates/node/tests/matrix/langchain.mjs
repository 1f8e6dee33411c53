// LangChain.js and LangGraph.js in the fault matrix. Its other side is drivers/langchain_js.py.

import { AIMessage, ToolMessage } from "@langchain/core/messages";
import {
  Command,
  END,
  MemorySaver,
  MessagesAnnotation,
  START,
  StateGraph,
} from "@langchain/langgraph";
import { ToolNode, toolsCondition } from "@langchain/langgraph/prebuilt";
import { ChatOpenAI } from "@langchain/openai";
import { withMail } from "drift-guard/langchain";
import * as nodes from "drift-guard/langgraph";
import * as stock from "langchain";
import { z } from "zod";
import { openMailbox, saved } from "./cell.mjs";

const schema = z.object({ key: z.string() });
const lookup = stock.tool(({ key }) => `value of ${key}`, { name: "lookup", schema });
const finish = stock.tool(() => "finished", { name: "finish", schema, returnDirect: true });

const cleared = (messages) =>
  messages.map((it) =>
    it.type === "tool" ? new ToolMessage("[cleared]", it.tool_call_id, it.name) : it,
  );

/** Tries a request that is too large again, without its tool results. */
const shrinking = stock.createMiddleware({
  name: "Shrinking",
  wrapModelCall: (request, handler) =>
    handler(request).catch(() => handler({ ...request, messages: cleared(request.messages) })),
});

/** A checkpointer that outlives a kill. */
class FileSaver extends MemorySaver {
  constructor(cell) {
    super();
    this.file = saved(cell, "{}", "checkpoints");
    const revive = (_, it) => (it?.bytes === undefined ? it : Buffer.from(it.bytes));
    Object.assign(this, JSON.parse(this.file.read(), revive));
  }

  async put(...checkpoint) {
    const config = await super.put(...checkpoint);
    const replace = function (key, value) {
      return this[key] instanceof Uint8Array ? { bytes: Buffer.from(this[key]).toString() } : value;
    };
    this.file.write(JSON.stringify({ storage: this.storage, writes: this.writes }, replace));
    return config;
  }
}

function middlewareFor({ fault, variant }, model) {
  const retry = { initialDelayMs: 0, jitter: false, retryOn: () => true };
  if (variant.startsWith("crowded")) {
    // For a strict server the user's mail is in results too, and once read is cleared with them.
    const keep = { messages: fault === "strict_order" ? 50 : 0 };
    const all = [
      stock.piiMiddleware("email", { applyToToolResults: true }),
      stock.contextEditingMiddleware({
        edits: [new stock.ClearToolUsesEdit({ trigger: { tokens: 1 }, keep })],
      }),
      stock.modelCallLimitMiddleware({ runLimit: 50 }),
      stock.toolCallLimitMiddleware({ runLimit: 50 }),
      stock.toolRetryMiddleware(),
      stock.humanInTheLoopMiddleware({ interruptOn: { finish: true } }),
      ...(fault === "retried" ? [stock.modelFallbackMiddleware(model)] : []),
    ];
    return variant === "crowded" ? all : all.reverse();
  }
  // With a checkpointer, this one carries its count into the next run.
  if (fault === "ends_on_limit" && variant === "unsaved") {
    return [stock.modelCallLimitMiddleware({ runLimit: 2 })];
  }
  const one = {
    retried: () => stock.modelRetryMiddleware(retry),
    error_as_answer: () => stock.modelRetryMiddleware({ ...retry, maxRetries: 0 }),
    shrunken_retry: () => shrinking,
    compaction: () =>
      stock.summarizationMiddleware({ model, trigger: { messages: 6 }, keep: { messages: 1 } }),
  }[fault];
  return one ? [one()] : [];
}

function agent(cell, model, mailbox) {
  const verdict = stock.toolStrategy({ ...z.toJSONSchema(schema), title: "Verdict" });
  const parameters = {
    model,
    tools: [lookup, finish],
    middleware: middlewareFor(cell, model),
    responseFormat: cell.fault === "structured_output" ? verdict : undefined,
  };
  return withMail(stock.createAgent(parameters), mailbox);
}

/** Two agents that are nodes of one graph, and share a mailbox. */
function handoff({ fault }, model, mailbox) {
  const transfer = stock.tool(
    (_, { state, toolCallId }) => {
      const all = [...state.messages, new ToolMessage("over to you", toolCallId)];
      const messages = all.filter(({ type }) => fault === "handoff" || type === "human");
      return new Command({ goto: "second", graph: Command.PARENT, update: { messages } });
    },
    { name: "transfer", schema },
  );
  const member = () =>
    withMail(stock.createAgent({ model, tools: [lookup, transfer] }), mailbox, {
      inSubgraph: true,
    });
  return new StateGraph(MessagesAnnotation)
    .addNode("first", member().graph, { ends: ["second"] })
    .addNode("second", member().graph)
    .addEdge(START, "first")
    .compile();
}

function graph({ fault }, chat, mailbox) {
  const model = chat.bindTools([lookup, finish]);
  async function callModel({ messages }) {
    const answer = await model.invoke(messages).catch((error) => {
      if (fault === "shrunken_retry") return model.invoke(cleared(messages));
      if (fault === "error_as_answer") return new AIMessage(`The model failed: ${error}`);
      throw error;
    });
    return { messages: [answer] };
  }
  const retry = { initialInterval: 0, jitter: false, retryOn: () => true, logWarning: false };
  return new StateGraph(MessagesAnnotation)
    .addNode("model", nodes.withMail(callModel, mailbox), {
      retryPolicy: fault === "retried" ? retry : undefined,
    })
    .addNode("tools", new ToolNode([lookup, finish]))
    .addEdge(START, "model")
    .addConditionalEdges("model", nodes.orWake(toolsCondition, mailbox, "model"))
    .addConditionalEdges("tools", ({ messages }) =>
      messages.at(-1).name === "finish" ? END : "model",
    )
    .compile();
}

export async function start(cell) {
  const { fault, variant, streamed } = cell;
  const configuration = { baseURL: cell.url };
  const model = new ChatOpenAI({ model: "scripted", maxRetries: 0, configuration });
  const runnable = ({ graph, handoff }[variant] ?? agent)(cell, model, await openMailbox(cell));
  if (variant !== "unsaved") {
    runnable.checkpointer = fault.startsWith("kill") ? new FileSaver(cell) : new MemorySaver();
  }
  async function run(messages, signal) {
    const stream = await runnable.stream(
      { messages },
      {
        configurable: { thread_id: "one" },
        streamMode: streamed ? "messages" : "values",
        durability: "sync",
        recursionLimit: fault === "ends_on_limit" && variant !== "unsaved" ? 4 : 99,
        signal,
      },
    );
    for await (const _ of stream);
  }
  return {
    run: (prompt, signal) => run([prompt], signal),
    runForMail: (signal) => run([], signal),
  };
}
