// Seeing a run's model calls. The SDK has no hook for a call's outcome, and a filter's edit to a
// prompt would be saved in the session even if no model read it.

import type {
  Model,
  ModelProvider,
  ModelRequest,
  ModelResponse,
  StreamEvent,
} from "@openai/agents";
import type { Item } from "./items.js";
import { overriding } from "./overriding.js";

/** In a request's `modelSettings`, the `Caller` that it comes from. Other runs may share its model. */
export const CALLER = Symbol.for("drift-guard.openai-agents.caller");
const IS_WATCHED = Symbol.for("drift-guard.openai-agents.watched");

export interface Caller {
  /** Nothing for a request that is not the working model's. */
  begin(request: ModelRequest, streamed: boolean): Promise<Call | undefined>;
}

/** One attempt. Only its first report counts. */
export interface Call {
  input: Item[];
  answered(): void;
  failed(error: unknown): void;
}

export function watchedProvider(provider: ModelProvider): ModelProvider {
  return overriding(provider, {
    getModel: async (name?: string): Promise<Model> => watched(await provider.getModel(name)),
  });
}

export function watched(model: Model): Model {
  return overriding(model, watchersOf(model));
}

/** For an agent's own model object, which the SDK calls directly. */
export function watchInPlace(model: Model): void {
  if (Object.hasOwn(model, IS_WATCHED)) return;
  if (!Object.isExtensible(model)) {
    throw new TypeError(
      "an agent's model is frozen, so mail cannot reach it: give it to the runner",
    );
  }
  for (const [name, value] of Object.entries(watchersOf(model))) {
    Object.defineProperty(model, name, { value, writable: true, configurable: true });
  }
  Object.defineProperty(model, IS_WATCHED, { value: true });
}

function watchersOf(model: Model): Pick<Model, "getResponse" | "getStreamedResponse"> {
  const { getResponse, getStreamedResponse } = model;
  return {
    getResponse: (request) => respond(request, (it) => getResponse.call(model, it)),
    getStreamedResponse: (request) => stream(request, (it) => getStreamedResponse.call(model, it)),
  };
}

async function begin(request: ModelRequest, streamed: boolean): Promise<[ModelRequest, Call?]> {
  const { [CALLER]: caller, ...modelSettings } = request.modelSettings as { [CALLER]?: Caller };
  const call = await caller?.begin(request, streamed);
  // Without the caller, or a model that passes it to another would take mail twice.
  return call ? [{ ...request, modelSettings, input: call.input }, call] : [request];
}

async function respond(
  plain: ModelRequest,
  send: (request: ModelRequest) => Promise<ModelResponse>,
): Promise<ModelResponse> {
  const [request, call] = await begin(plain, false);
  try {
    const response = await send(request);
    if (response.output.length) call?.answered();
    return response;
  } catch (error) {
    call?.failed(error);
    throw error;
  } finally {
    call?.failed(new Error("the model's answer was empty"));
  }
}

async function* stream(
  plain: ModelRequest,
  send: (request: ModelRequest) => AsyncIterable<StreamEvent>,
): AsyncIterable<StreamEvent> {
  const [request, call] = await begin(plain, true);
  try {
    for await (const event of send(request)) {
      // Not at the first output: the SDK saves no step of a run whose stream is cut.
      if (event.type === "response_done" && event.response.output.length) call?.answered();
      yield event;
    }
  } catch (error) {
    call?.failed(error);
    throw error;
  } finally {
    call?.failed(new Error("the stream ended with no answer"));
  }
}
