/** One call of `generateText` or `streamText`: the mail for each of its steps. */

import type { ModelMessage } from "ai";
import type { TrackedBlock } from "../core/tracked.js";
import { Delivery, type Mailbox } from "../index.js";
import { withoutBlocks, withoutImages } from "./messages.js";
import { watched } from "./model.js";
import { pastPlaceholder } from "./opening.js";
import { type Prepare, prepareOwn, type StepInput, type StepSettings } from "./own-step.js";
import { Step } from "./step.js";
import { UsersMail } from "./users-mail.js";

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
  readonly #conversation: string;
  readonly #images: boolean;
  readonly #own: Prepare | undefined;
  readonly #shown: TrackedBlock[] = [];
  #usersMail: UsersMail | undefined;
  #last: { step: Step; number: number } | undefined;
  #resultsGetClipped = false;

  constructor(mailbox: Mailbox, conversation: string, images: boolean, own: Prepare | undefined) {
    this.#another = () => deliveryFor(mailbox, conversation);
    this.#delivery = this.#another();
    this.#conversation = conversation;
    this.#images = images;
    this.#own = own;
  }

  async prepare(given: StepInput): Promise<StepSettings> {
    const usersMail = this.#usersMail ?? (await this.#begin(given.messages));
    const input = { ...given, messages: this.#afterLastStep(given) };
    try {
      const settings = await this.#withMail(input, usersMail);
      const messages = this.#images ? settings.messages : withoutImages(settings.messages);
      const step = new Step(this.#delivery, this.#another, usersMail, messages);
      this.#last = { step, number: input.stepNumber };
      return { ...settings, messages, model: await watched(settings.model ?? input.model, step) };
    } catch (error) {
      this.#delivery.failed();
      throw error;
    }
  }

  async #begin(messages: ModelMessage[]): Promise<UsersMail> {
    this.#usersMail = await UsersMail.of(this.#delivery, this.#conversation, messages);
    // A new conversation must not get an old one's mail. Only the user's stays, under the same prompt.
    if (!messages.some(({ role }) => role === "assistant" || role === "tool")) {
      this.#usersMail.forgetOthers();
      await this.#delivery.forget();
    }
    return this.#usersMail;
  }

  /** Closes the step before this one, and returns the messages to go on with. */
  #afterLastStep({ messages, stepNumber, initialMessages }: StepInput) {
    if (!this.#last) return messages;
    const { step, number } = this.#last;
    step.close();
    this.#resultsGetClipped ||= step.resultWasClipped;
    // Version 7 builds on the messages of the last step, unless it is doing that step again.
    const buildsOnIt = initialMessages !== undefined && number < stepNumber;
    return buildsOnIt ? withoutBlocks(messages, step.unread) : messages;
  }

  async #withMail(
    input: StepInput,
    usersMail: UsersMail,
  ): Promise<StepSettings & { messages: ModelMessage[] }> {
    if (!this.#own) {
      const messages = await this.#take(usersMail.unjoin(input.messages));
      return { messages: usersMail.join(messages, this.#delivery.blocks) };
    }
    // Mail is recorded at its place in the whole history, since that is what the next run has.
    await this.#take(usersMail.unjoin(wholeHistory(input)));
    return prepareOwn(this.#own, input, this.#delivery, usersMail, this.#shown);
  }

  async #take(messages: ModelMessage[]): Promise<ModelMessage[]> {
    // `before` would take a run that goes on from a denied tool for one with a new prompt.
    const goesOn = !this.#last && messages.at(-1)?.role === "tool";
    if (!goesOn && !this.#resultsGetClipped) {
      return pastPlaceholder(messages, (it) => this.#delivery.before(it));
    }
    await this.#delivery.take(goesOn ? "tools" : "no_result");
    return pastPlaceholder(messages, (it) => this.#delivery.check(it));
  }
}

/** In version 7, `messages` are what an earlier `prepareStep` has left of it. */
function wholeHistory(input: StepInput): ModelMessage[] {
  const { initialMessages, responseMessages = [], experimental_steeringMessages = [] } = input;
  return initialMessages
    ? [...initialMessages, ...responseMessages, ...experimental_steeringMessages]
    : input.messages;
}
