/** One step's mail, from `prepareStep` through each try at the model. */

import type { ModelMessage } from "ai";
import type { Block, Delivery } from "../index.js";
import { type AnyMessage, textsOf, withoutBlocks } from "./messages.js";
import { cutFrom } from "./request-body.js";
import type { UsersMail } from "./users-mail.js";

/** The SDK tells no hook of an error between `prepareStep` and the model, such as a bad download. */
const MODEL_IS_CALLED_WITHIN_MS = 1000;

export class Step {
  /** The new blocks that no model has read. */
  unread: readonly Block[];
  resultWasClipped = false;

  #delivery: Delivery;
  readonly #another: () => Delivery;
  readonly #usersMail: UsersMail;
  readonly #messages: ModelMessage[];
  readonly #receipt: string | undefined;
  readonly #entries: Delivery["entries"];
  readonly #watchdog: NodeJS.Timeout | undefined;
  #state: "prepared" | "sent" | "failed" | "over" = "prepared";
  /** The blocks in the try under way, and those of them that did not reach the provider whole. */
  #blocks: readonly Block[];
  #cut: readonly Block[] = [];
  /** Holds the mail during a retry. The step's own would forget its images in resuming it. */
  #holder: Delivery | undefined;

  constructor(
    delivery: Delivery,
    another: () => Delivery,
    usersMail: UsersMail,
    messages: ModelMessage[],
  ) {
    this.#usersMail = usersMail;
    this.#delivery = delivery;
    this.#another = another;
    this.#messages = messages;
    this.#receipt = delivery.receipt;
    this.#entries = delivery.entries;
    this.unread = this.#blocks = delivery.blocks;
    if (this.#receipt) {
      this.#watchdog = setTimeout(() => this.failed(), MODEL_IS_CALLED_WITHIN_MS).unref();
    }
  }

  /** Returns the prompt for one try. */
  async sending<Message extends AnyMessage>(prompt: Message[]): Promise<Message[]> {
    clearTimeout(this.#watchdog);
    if (this.#state === "failed") {
      await this.#takeAgain();
    }
    if (this.#state !== "over") {
      this.#state = "sent";
    }
    return this.#blocks.length > 0 ? prompt : withoutBlocks(prompt, this.unread);
  }

  /** Since the last try, a sender may have cancelled or edited the mail. */
  async #takeAgain(): Promise<void> {
    if (this.#receipt && this.#blocks.length > 0) {
      const holder = this.#another();
      if ((await holder.resume(this.#receipt, [...this.#blocks])) === "unread") {
        this.#blocks = [];
        this.#delivery = holder;
        return;
      }
      this.#holder = holder;
    }
    await this.#delivery.sent(this.#forSent(this.#messages));
  }

  /** `body` is what the provider says that it sent, after the model's own middleware. */
  async sent(body: unknown): Promise<void> {
    if (this.#state !== "sent" || this.#blocks.length === 0) return;
    this.#cut = cutFrom(body, this.#blocks, this.#messages.flatMap(textsOf));
    if (this.#cut.length > 0) {
      await this.#delivery.sent(this.#forSent(withoutBlocks(this.#messages, this.#cut)));
    }
  }

  /** Bare words are found by their role. */
  #forSent(messages: ModelMessage[]): unknown {
    if (!this.#blocks.some(({ bare }) => bare)) return messages.flatMap(textsOf);
    return messages.map((it) => ({ role: it.role, content: textsOf(it) }));
  }

  answered(): void {
    if (this.#state !== "sent") return;
    this.resultWasClipped = this.#cut.some(({ site }) => site === "tool_result_appendix");
    if (this.#blocks.length > 0) {
      this.unread = this.#cut;
    }
    for (const [index, block] of this.#blocks.entries()) {
      const entry = this.#entries[index]?.[0];
      if (entry && !this.#cut.includes(block)) this.#usersMail.answered(block, entry);
    }
    this.#report("over", () => this.#delivery.answered());
  }

  /** With no `error`, the request was never sent. */
  failed(error?: unknown): void {
    this.#report("failed", () => this.#delivery.failed(error));
  }

  refused(reason: string): void {
    this.#report("failed", () => this.#delivery.refused(reason));
  }

  /**
   * The model's turn is over. `stopWhen` may end the run here unseen, so each turn counts as its end:
   * that only marks the mail that is still waiting at the next prompt.
   */
  finished(): void {
    this.#another().stop();
  }

  /** The next step has begun. A late report of this one must not pass for its. */
  close(): void {
    clearTimeout(this.#watchdog);
    this.#report("over", () => this.#delivery.failed(new Error("the step was interrupted")));
  }

  #report(state: "failed" | "over", report: () => void): void {
    if (this.#state === "prepared" || this.#state === "sent") {
      report();
      void this.#holder?.detach();
      this.#holder = undefined;
    }
    if (this.#state !== "over") {
      this.#state = state;
    }
  }
}
