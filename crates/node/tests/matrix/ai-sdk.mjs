// The Vercel AI SDK's side of tests/matrix/drivers/ai_sdk.py.

import { deliverMail } from "drift-guard/ai-sdk";
import { z } from "zod";
import { load } from "../ai-sdk/sdk.mjs";
import { openMailbox, saved } from "./cell.mjs";

export async function start(cell) {
  const { fault, streamed, variant } = cell;
  const ai = await load(variant.version);
  const [mailbox, history] = [await openMailbox(cell), saved(cell)];
  const inputSchema = z.object({ key: z.string() });
  const tools = {
    lookup: ai.tool({ inputSchema, execute: ({ key }) => ({ key, rows: 3 }) }),
    finish: ai.tool({ inputSchema }),
  };
  let [runs, seen, onText] = [0, "", () => {}];

  const prune = ({ messages }) => ({
    messages: ai.pruneMessages({ messages, toolCalls: "before-last-message" }),
  });
  const prunes = fault === "compaction" || variant.prunes;
  const prepareStep = deliverMail(mailbox, { prepareStep: prunes ? prune : undefined });

  // The SDK would only retry the same request.
  const shrinkIfFull = async ({ params, model }, method) => {
    try {
      return await model[method](params);
    } catch {
      return model[method]({ ...params, prompt: params.prompt.toSpliced(1, 2) });
    }
  };
  const middleware = {
    wrapGenerate: (call) => shrinkIfFull(call, "doGenerate"),
    wrapStream: (call) => shrinkIfFull(call, "doStream"),
  };
  const plain = ai.openaiAt(cell.url)[variant.api]("scripted");
  const model =
    fault === "shrunken_retry" ? ai.wrapLanguageModel({ model: plain, middleware }) : plain;

  function call(messages, abortSignal) {
    const first = ++runs === 1 && fault;
    const schema = z.object({ result: z.string() });
    const settings = {
      model,
      tools,
      prepareStep,
      maxRetries: fault === "retried" ? 1 : 0,
      stopWhen: ai.stepCountIs(first === "ends_on_limit" ? 2 : 10),
      output: first === "structured_output" ? ai.Output.object({ schema }) : undefined,
      // Or the SDK would send only the id of each earlier answer.
      providerOptions: { openai: { store: false } },
      onError() {},
    };
    if (variant.agent) {
      const agent = new ai.ToolLoopAgent(settings);
      return agent[streamed ? "stream" : "generate"]({ messages, abortSignal });
    }
    return ai[streamed ? "streamText" : "generateText"]({ ...settings, messages, abortSignal });
  }

  async function turn(prompt, signal) {
    const messages = history.read();
    // A prompt that got no answer is not kept, so that the roles take turns.
    if (prompt) messages.push({ role: "user", content: prompt });
    const result = await call(messages, signal);
    seen = "";
    for await (const part of streamed ? result.fullStream : []) {
      if (part.type === "error") throw part.error;
      if (part.type === "text-delta") seen += part.text;
      onText(seen);
    }
    const added = (await result.responseMessages) ?? (await result.response).messages;
    const open = (await result.toolCalls).filter(({ toolName }) => toolName === "finish");
    history.write([...messages, ...added, ...open.map(resultOf)]);
  }

  async function run(prompt, signal) {
    await turn(prompt, signal);
    while (await mailbox.claimWake()) await turn(undefined, signal);
  }

  return {
    run,
    runForMail: (signal) => run(undefined, signal),
    cancel(output, abort) {
      onText = (text) => {
        if (!text.includes(output ?? "")) return;
        onText = () => {};
        abort();
      };
      onText(seen);
    },
  };
}

function resultOf({ toolCallId, toolName }) {
  const output = { type: "text", value: "ended" };
  return { role: "tool", content: [{ type: "tool-result", toolCallId, toolName, output }] };
}
