// One run's mail, from the filter that announces each step to the model's answer.

import type {
  CallModelInputFilter,
  CallModelInputFilterArgs,
  InputGuardrail,
  InputGuardrailFunctionArgs,
  ModelInputData,
  ModelRequest,
} from "@openai/agents";
import type { Delivery } from "../index.js";
import { checkGuardrails, passesFilter } from "./guards.js";
import type { History } from "./history.js";
import { type Item, withMailJoined } from "./items.js";
import { type Call, type Caller, watchInPlace } from "./models.js";
import type { SessionWrites } from "./session.js";
import { fromWire, type Placed, toWire } from "./wire.js";

export interface Setting {
  delivery: Delivery;
  history: History;
  writes: SessionWrites;
  hasPrompt: boolean;
  streamed: boolean;
  images: boolean;
  filter: CallModelInputFilter | undefined;
  guardrails: InputGuardrail[];
  guardrailArgs: Omit<InputGuardrailFunctionArgs, "input">;
}

/** One turn of the agent's loop, until the model has answered. */
interface Step {
  args: CallModelInputFilterArgs;
  /** What a guard threw. A retry policy must not get around it. */
  stopped?: { error: unknown };
}

export class Run implements Caller {
  readonly #setting: Setting;
  #step: Step | undefined;
  #hasAnswer = false;

  constructor(setting: Setting) {
    this.#setting = setting;
  }

  /** The run's `callModelInputFilter`. An agent that runs as a tool does not inherit it. */
  async filter(args: CallModelInputFilterArgs): Promise<ModelInputData> {
    const { delivery, history, filter } = this.#setting;
    // A filter may edit in place.
    const unfiltered = history.isNew ? structuredClone(args.modelData.input) : undefined;
    const filtered = filter ? await filter(args) : args.modelData;
    // The SDK has its own words for this.
    if (!Array.isArray(filtered?.input)) return filtered;
    if (unfiltered) {
      history.begin(unfiltered, filtered.input);
      // A new conversation must not get an old one's mail for having its prompt.
      if (unfiltered.every((it) => "role" in it && it.role !== "assistant"))
        await delivery.forget();
    }
    if (typeof args.agent.model === "object") watchInPlace(args.agent.model);
    this.#step = { args };
    return filtered;
  }

  async begin(request: ModelRequest, streamed: boolean): Promise<Call | undefined> {
    const { delivery, history } = this.#setting;
    const step = this.#step;
    // After an abort, a streamed run may make a plain call to close its open tool calls.
    if (!step || streamed !== this.#setting.streamed) return undefined;
    if (step.stopped) throw step.stopped.error;

    const { signal, previousResponseId, conversationId } = request;
    const firstTurn = previousResponseId || conversationId ? [] : history.firstTurn;
    // A runner always sends a list.
    const input = [...firstTurn, ...(request.input as Item[])];
    let placed: Placed | undefined;
    try {
      placed = await this.#withMail(step, input, signal);
    } catch (error) {
      step.stopped = signal?.aborted ? undefined : { error };
    }
    if (!placed || signal?.aborted) {
      delivery.failed();
      if (step.stopped) throw step.stopped.error;
      // The model reports the abort, in the form that the SDK expects.
      return undefined;
    }
    const items = withMailJoined(
      history.withDroppedMail(placed.items, delivery.blocks),
      history.bareWords(delivery.blocks),
    );
    return this.#call(items, signal, this.#answered.bind(this, input, placed));
  }

  async #withMail(step: Step, items: Item[], signal: AbortSignal | undefined): Promise<Placed> {
    const { delivery, filter, guardrails, guardrailArgs, images } = this.#setting;
    const outline = items.map(toWire);
    let edited = await delivery.before(outline, { signal });
    await checkGuardrails(delivery, guardrails, guardrailArgs);
    if (filter && delivery.blocks.length) {
      const passes = await passesFilter(delivery, filter, step.args);
      edited = await (passes ? delivery.check(outline) : delivery.restore(outline));
    }
    return fromWire(items, edited, images);
  }

  #call(input: Item[], signal: AbortSignal | undefined, answered: () => void): Call {
    let isOver = false;
    const once = (report: () => void): void => {
      if (isOver) return;
      isOver = true;
      signal?.removeEventListener("abort", aborted);
      report();
    };
    const failed = (error: unknown): void => once(() => this.#setting.delivery.failed(error));
    // At once: an aborted stream ends for its reader, who may start the next run, before the call does.
    const aborted = (): void => failed(signal?.reason);
    signal?.addEventListener("abort", aborted);
    return { input, failed, answered: () => once(answered) };
  }

  #answered(items: Item[], placed: Placed): void {
    const { delivery, history, writes, hasPrompt } = this.#setting;
    const messages = history.answered(items, placed, delivery.blocks);
    if (!hasPrompt && !this.#hasAnswer) writes.beganWith(messages, items.length);
    delivery.answered();
    this.#step = undefined;
    this.#hasAnswer = true;
  }
}
