import {
  Agent,
  handoff,
  OpenAIChatCompletionsModel,
  OpenAIProvider,
  OpenAIResponsesModel,
  setTracingDisabled,
  tool,
} from "@openai/agents";
import { removeAllTools } from "@openai/agents-core/extensions";
import { DriftGuardRunner } from "drift-guard/openai-agents";
import OpenAI from "openai";
import { z } from "zod";
import { openMailbox, saved } from "./cell.mjs";

setTracingDisabled(true);

const parameters = z.object({ key: z.string() });
const tools = ["lookup", "finish"].map((name) =>
  tool({ name, description: name, parameters, execute: ({ key }) => `value of ${key}` }),
);

function savedSession(cell) {
  const file = saved(cell);
  return {
    getSessionId: async () => "one",
    getItems: async () => file.read(),
    addItems: async (items) => file.write([...file.read(), ...items]),
  };
}

/** Keeps the first prompt and the last step. */
function compact({ modelData }) {
  const { input } = modelData;
  return { ...modelData, input: input.at(-1).callId ? [input[0], ...input.slice(-2)] : input };
}

export async function start(cell) {
  const { fault, variant } = cell;
  const mailbox = await openMailbox(cell);
  const client = new OpenAI({ baseURL: cell.url, maxRetries: 0 });
  const models = {
    session: () => "scripted",
    by_hand: () => new OpenAIChatCompletionsModel(client, "scripted"),
    server: () => new OpenAIResponsesModel(client, "scripted"),
  };
  const agentNamed = (name) =>
    new Agent({
      name,
      model: models[variant](),
      tools,
      toolUseBehavior: { stopAtToolNames: ["finish"] },
    });
  const agent = agentNamed("coder");
  if (fault.endsWith("handoff")) {
    const inputFilter = fault === "filtered_handoff" ? removeAllTools : undefined;
    agent.handoffs = [handoff(agentNamed("reviewer"), { inputFilter })];
  }
  const retry = { maxRetries: 1, backoff: { initialDelayMs: 0 }, policy: () => true };
  const runner = new DriftGuardRunner(mailbox, {
    modelProvider: new OpenAIProvider({ openAIClient: client }),
    modelSettings: fault === "retried" ? { retry } : undefined,
    callModelInputFilter: fault === "compaction" ? compact : undefined,
  });

  const session = variant === "session" ? savedSession(cell) : undefined;
  let last;
  let runs = 0;

  async function turn(prompt, signal) {
    const first = ++runs === 1;
    agent.outputType =
      first && fault === "structured_output" ? z.object({ result: z.string() }) : "text";
    const input = variant === "by_hand" ? [...(last?.history ?? [])] : [];
    if (prompt) input.push({ role: "user", content: prompt });
    const result = await runner.run(agent, prompt && session ? prompt : input, {
      stream: cell.streamed,
      signal,
      session,
      maxTurns: first && fault === "ends_on_limit" ? 2 : 10,
      previousResponseId: variant === "server" ? last?.lastResponseId : undefined,
    });
    if (cell.streamed) for await (const _ of result);
    signal.throwIfAborted();
    last = result;
  }

  return {
    async run(prompt, signal) {
      await turn(prompt, signal);
      while (await mailbox.claimWake()) await turn(undefined, signal);
    },
    runForMail: (signal) => turn(undefined, signal),
  };
}
