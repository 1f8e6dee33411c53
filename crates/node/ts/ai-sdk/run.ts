/** One call of `generateText` or `streamText`: the mail for each of its steps. */

import type { ModelMessage } from "ai";
import type { TrackedBlock } from "../core/tracked.js";
import { Delivery, type Mailbox } from "../index.js";
import { withoutBlocks, withoutImages } from "./messages.js";
import { watched } from "./model.js";
import { type Prepare, prepareOwn, type StepInput, type StepSettings } from "./own-step.js";
import { Step } from "./step.js";

export function deliveryFor(mailbox: Mailbox, conversation: string): Delivery {
  return new Delivery(mailbox, {
    conversation: `ai-sdk:${conversation}`,
    putBack: true,
    format: "ai-sdk",
  });
}

export class Run {
  readonly #another: () => Delivery;
  readonly #delivery: Delivery;
  readonly #images: boolean;
  readonly #own: Prepare | undefined;
  readonly #shown: TrackedBlock[] = [];
  #last: { step: Step; number: number } | undefined;
  #resultsGetClipped = false;

  constructor(mailbox: Mailbox, conversation: string, images: boolean, own: Prepare | undefined) {
    this.#another = () => deliveryFor(mailbox, conversation);
    this.#delivery = this.#another();
    this.#images = images;
    this.#own = own;
  }

  async prepare(given: StepInput): Promise<StepSettings> {
    const input = { ...given, messages: await this.#afterLastStep(given) };
    try {
      const settings = await this.#withMail(input);
      const messages = this.#images ? settings.messages : withoutImages(settings.messages);
      const step = new Step(this.#delivery, this.#another, messages);
      this.#last = { step, number: input.stepNumber };
      return { ...settings, messages, model: await watched(settings.model ?? input.model, step) };
    } catch (error) {
      this.#delivery.failed();
      throw error;
    }
  }

  /** Closes the step before this one, and returns the messages to go on with. */
  async #afterLastStep({ messages, stepNumber, initialMessages }: StepInput) {
    if (!this.#last) {
      // A new conversation must not get an old one's mail for having its prompt.
      if (!messages.some(({ role }) => role === "assistant" || role === "tool")) {
        await this.#delivery.forget();
      }
      return messages;
    }
    const { step, number } = this.#last;
    step.close();
    this.#resultsGetClipped ||= step.resultWasClipped;
    // Version 7 builds on the messages of the last step, unless it is doing that step again.
    const buildsOnIt = initialMessages !== undefined && number < stepNumber;
    return buildsOnIt ? withoutBlocks(messages, step.unread) : messages;
  }

  async #withMail(input: StepInput): Promise<StepSettings & { messages: ModelMessage[] }> {
    if (!this.#own) {
      return { messages: await this.#take(input.messages) };
    }
    // Mail is recorded at its place in the whole history, since that is what the next run has.
    await this.#take(wholeHistory(input));
    return prepareOwn(this.#own, input, this.#delivery, this.#shown);
  }

  async #take(messages: ModelMessage[]): Promise<ModelMessage[]> {
    // `before` would take a run that goes on from a denied tool for one with a new prompt.
    const goesOn = !this.#last && messages.at(-1)?.role === "tool";
    if (!goesOn && !this.#resultsGetClipped) {
      return this.#delivery.before(messages);
    }
    await this.#delivery.take(goesOn ? "tools" : "no_result");
    return this.#delivery.check(messages);
  }
}

/** In version 7, `messages` are what an earlier `prepareStep` has left of it. */
function wholeHistory(input: StepInput): ModelMessage[] {
  const { initialMessages, responseMessages = [], experimental_steeringMessages = [] } = input;
  return initialMessages
    ? [...initialMessages, ...responseMessages, ...experimental_steeringMessages]
    : input.messages;
}
