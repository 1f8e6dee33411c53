/** A model for one step, which tells that step how each try goes. */

import type { LanguageModel } from "ai";
import type { AnyMessage } from "./messages.js";
import type { Step } from "./step.js";

// What every version of the provider specification has in common.

interface Model {
  specificationVersion: string;
  provider: string;
  modelId: string;
  supportedUrls: unknown;
  doGenerate(call: Call): PromiseLike<Sent & { content: Part[]; finishReason: FinishReason }>;
  doStream(call: Call): PromiseLike<Sent & { stream: ReadableStream<Part> }>;
}

interface Call {
  prompt: AnyMessage[];
}

interface Sent {
  request?: { body?: unknown };
}

interface Part {
  type: string;
  text?: string;
  delta?: string;
  error?: unknown;
  finishReason?: FinishReason;
}

type FinishReason = string | { unified: string };

const OUTPUTS = new Set(["tool-input-start", "tool-call", "file", "reasoning-file"]);

/** Not `wrapLanguageModel`, which takes only the newest specification in version 6. */
export async function watched(given: LanguageModel, step: Step): Promise<LanguageModel> {
  const model = (typeof given === "string" ? await named(given) : given) as unknown as Model;

  async function send<Result extends Sent>(call: Call, to: (call: Call) => PromiseLike<Result>) {
    try {
      const result = await to({ ...call, prompt: await step.sending(call.prompt) });
      await step.sent(result.request?.body);
      return result;
    } catch (error) {
      step.failed(error ?? new Error("the request failed"));
      throw error;
    }
  }

  const wrapper: Model = {
    specificationVersion: model.specificationVersion,
    provider: model.provider,
    modelId: model.modelId,
    get supportedUrls() {
      return model.supportedUrls;
    },
    async doGenerate(call) {
      const result = await send(call, (it) => model.doGenerate(it));
      if (result.content.some(isOutput)) step.answered();
      finish(step, result.finishReason);
      return result;
    },
    async doStream(call) {
      const result = await send(call, (it) => model.doStream(it));
      return { ...result, stream: watchedStream(result.stream, step) };
    },
  };
  return wrapper as unknown as LanguageModel;
}

/** The model that the SDK would use for a name that the caller's `prepareStep` returns. */
async function named(id: string): Promise<LanguageModel> {
  return (globalThis.AI_SDK_DEFAULT_PROVIDER ?? (await import("ai")).gateway).languageModel(id);
}

function isOutput(part: Part): boolean {
  return OUTPUTS.has(part.type) || Boolean(part.text || part.delta);
}

/** If there was output, the step has had its answer, and takes no notice of a failure. */
function finish(step: Step, reason: FinishReason | undefined): void {
  if ((typeof reason === "string" ? reason : reason?.unified) === "content-filter") {
    step.refused("the provider's content filter stopped the request");
  } else {
    step.failed(new Error("the model's answer was empty"));
  }
  step.finished();
}

function watchedStream(stream: ReadableStream<Part>, step: Step): ReadableStream<Part> {
  const reader = stream.getReader();
  // After the first output or an error, the step may be in another try.
  let isDecided = false;
  const decide = (report: () => void) => {
    if (!isDecided) report();
    isDecided = true;
  };

  function note(part: Part): void {
    if (isOutput(part)) {
      decide(() => step.answered());
    } else if (part.type === "error") {
      decide(() => step.failed(part.error ?? new Error("the stream failed")));
    } else if (part.type === "finish") {
      if (isDecided) step.finished();
      decide(() => finish(step, part.finishReason));
    }
  }

  return new ReadableStream<Part>({
    async pull(controller) {
      try {
        // It reads ahead to the first output, or a stream that nobody reads would keep the mail.
        do {
          const { done, value } = await reader.read();
          if (done) {
            decide(() => step.failed(new Error("the stream ended with no answer")));
            controller.close();
            return;
          }
          note(value);
          controller.enqueue(value);
        } while (!isDecided);
      } catch (error) {
        decide(() => step.failed(error ?? new Error("the stream failed")));
        throw error;
      }
    },
    cancel(reason) {
      decide(() => step.failed(new Error("the stream was cancelled")));
      return reader.cancel(reason);
    },
  });
}
