// An agent and a hand-built graph on the scripted model, for the tests that both have to pass.

import { tool } from "@langchain/core/tools";
import { MemorySaver, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { ToolNode, toolsCondition } from "@langchain/langgraph/prebuilt";
import { ChatOpenAI } from "@langchain/openai";
import { withMail } from "drift-guard/langchain";
import * as nodes from "drift-guard/langgraph";
import { createAgent } from "langchain";
import { z } from "zod";
import { scriptedModel } from "../scripted-model.mjs";

export const THREAD = { configurable: { thread_id: "one" } };
export const PM = { sender: "pm" };
export const USER = { sender: "ana", kind: "user" };

export const toolOf = (name, run, more) =>
  tool(run, { name, schema: z.object({ key: z.string() }), ...more });
export const lookup = toolOf("lookup", ({ key }) => `value of ${key}`);

/** The scripted server, and a chat model that calls it. */
export async function setUp(t, fields) {
  const server = await scriptedModel(t);
  const configuration = { baseURL: server.url };
  const model = new ChatOpenAI({
    model: "scripted",
    apiKey: "unused",
    maxRetries: 0,
    configuration,
    ...fields,
  });
  return { server, model };
}

export function agentOf(model, mail, { options, ...parameters } = {}) {
  const all = { model, tools: [lookup], checkpointer: new MemorySaver(), ...parameters };
  return withMail(createAgent(all), mail, options);
}

export function graphOf(chat, mail, { options, tools = [lookup], node, state, ...compile } = {}) {
  const model = chat.bindTools(tools);
  const callModel = node ?? (async ({ messages }) => ({ messages: await model.invoke(messages) }));
  return new StateGraph(state ?? MessagesAnnotation)
    .addNode("model", nodes.withMail(callModel, mail, options))
    .addNode("tools", new ToolNode(tools))
    .addEdge(START, "model")
    .addEdge("tools", "model")
    .addConditionalEdges("model", nodes.orWake(toolsCondition, mail, "model", options))
    .compile({ checkpointer: new MemorySaver(), ...compile });
}

export const go = (runnable, prompt = "go", config = THREAD) =>
  runnable.invoke({ messages: [prompt] }, config);
export const typesOf = ({ messages }) => messages.map(({ type }) => type).join(" ");
export const textOf = ({ messages }) => messages.map(({ text }) => text).join("\n");
export const fatesOf = (mailbox, ...sent) => Promise.all(sent.map(({ seq }) => mailbox.fate(seq)));
