// The real SDK, against the scripted model of crates/testkit.

import assert from "node:assert/strict";
import {
  Agent,
  OpenAIChatCompletionsModel,
  OpenAIResponsesModel,
  setTracingDisabled,
  tool,
} from "@openai/agents";
import { Mailbox } from "drift-guard";
import { DriftGuardRunner } from "drift-guard/openai-agents";
import OpenAI from "openai";
import { z } from "zod";
import { scriptedModel } from "../scripted-model.mjs";

setTracingDisabled(true);

export const answer = (during, text = "done") => ({ text, during });
export const call = (during, name = "lookup", args = { key: "a" }) => ({
  calls: [{ name, arguments: args }],
  during,
});

export const count = (value, text) => JSON.stringify(value).split(text).length - 1;
export const roles = (request) => request.messages.map((it) => it.role).join(" ");

export async function setup(t, { stream = false, chat = false, policy, config, agent } = {}) {
  const model = await scriptedModel(t);
  const replies = [];
  const { requests } = model.script(replies);
  const mailbox = new Mailbox(policy?.store && "coder", policy);
  const client = new OpenAI({ baseURL: model.url, apiKey: "unused", maxRetries: 0 });
  const llm = new (chat ? OpenAIChatCompletionsModel : OpenAIResponsesModel)(client, "scripted");
  const coder = new Agent({ name: "coder", model: llm, tools: [lookup()], ...agent });
  const runner = new DriftGuardRunner(mailbox, config);
  return {
    client,
    coder,
    llm,
    mailbox,
    runner,
    model,
    requests,
    script: (...more) => replies.push(...more),
    always: (reply) => replies.push(...Array(10).fill(reply)),
    counts: (text) => requests.map((it) => count(it.messages, text)),
    peer: (text = "peer mail", more = {}) => mailbox.send(text, { sender: "pm", ...more }),
    user: (text = "user mail", more = {}) =>
      mailbox.send(text, { sender: "ana", kind: "user", ...more }),
    async run(input = "go", options = {}, by = runner) {
      const result = await by.run(coder, input, { stream, ...options });
      if (stream) await result.completed;
      return result;
    },
  };
}

export function lookup(more) {
  const parameters = z.object({ key: z.string() });
  return tool({ name: "lookup", description: "", parameters, execute: () => "value", ...more });
}

/** Fails unless `later` begins with all of `earlier`, but for the ids that a session drops. */
export function assertGrows(earlier, later) {
  const list = ({ body }) => (body.input ?? body.messages).map(({ id, ...item }) => item);
  assert.deepEqual(list(later).slice(0, list(earlier).length), list(earlier));
}
