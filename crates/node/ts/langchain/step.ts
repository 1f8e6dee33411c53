// The mail of one pass through the model's node. It enters the state only with the model's answer,
// so a checkpoint never holds unread mail, and there is nothing to take out after a failure.

import { randomUUID } from "node:crypto";
import type { BaseMessage } from "@langchain/core/messages";
import { isGraphBubbleUp } from "@langchain/langgraph";
import { statuses } from "../core/failures.js";
import { bareWordsIn, copiesOf } from "../core/tracked.js";
import type { Block, Delivery } from "../index.js";
import { blocksIn, isRedaction } from "./changes.js";
import {
  boundary,
  isAnAnswer,
  isSame,
  type Messages,
  placed,
  saidIn,
  textsOf,
  unanswered,
  withContent,
  without,
} from "./messages.js";
import type { Thread } from "./threads.js";
import { resumeWake } from "./wake.js";

export class Step {
  readonly history: Messages;
  /** Our own copies, with the changes that guards have made so far. */
  readonly blocks: Block[];
  /** What the calls of the model have thrown. */
  readonly errors: unknown[] = [];
  /** The history without its look-alikes. It is the same array if there were none. */
  #cleaned: Messages;
  readonly #delivery: Delivery;
  readonly #signal: AbortSignal | undefined;
  readonly #id = `drift-guard-${randomUUID()}`;
  #wasRead: Block[] | undefined;

  private constructor(
    history: Messages,
    blocks: Block[],
    delivery: Delivery,
    signal?: AbortSignal,
  ) {
    this.history = this.#cleaned = history;
    this.blocks = blocks;
    this.#delivery = delivery;
    this.#signal = signal;
  }

  static async begin(thread: Thread, history: Messages, signal?: AbortSignal): Promise<Step> {
    const delivery = thread.delivery();
    const at = boundary(history);
    const wake = await resumeWake(thread, delivery, history.at(-1));
    const taken = wake ?? (at ? await delivery.take(at, { signal }) : []);
    const blocks = taken.map((block) => ({ ...block, images: thread.images ? block.images : [] }));
    const step = new Step(history, blocks, delivery, signal);
    for (const result of unanswered(history).filter(({ type }) => type === "tool")) {
      const content = await delivery.removeLookAlikes(result.content);
      if (content === result.content) continue;
      step.#cleaned = step.#cleaned.map((it) => (it === result ? withContent(it, content) : it));
    }
    return step;
  }

  /** The history with these blocks. It is the same array if nothing changes. */
  with(blocks: Block[]): Messages {
    return blocks.reduce((messages, block) => placed(messages, block, this.#id), this.#cleaned);
  }

  rewrite(block: Block, text: string): void {
    this.#delivery.rewritten(block.text, text);
    Object.assign(block, { text });
  }

  /** `request`, with the blocks that were clipped or cleared in it placed again. */
  repaired(request: Messages): Messages {
    const { missing, remnants } = this.#lookIn(request);
    const cleaned = missing.length > 0 ? remnants.reduce(without, request) : request;
    return missing.reduce((messages, block) => placed(messages, block), cleaned);
  }

  /** Notes that the working model's call for `request` has returned. */
  answered(request: Messages, answer: BaseMessage | undefined): void {
    if (answer && !isAnAnswer(answer)) {
      this.errors.push(new Error("the answer was empty"));
      return;
    }
    const { missing } = this.#lookIn(request);
    this.#wasRead = this.blocks.filter((block) => !missing.includes(block));
  }

  /** Takes over the redactions in `request`, and finds the blocks that are not whole in it. */
  #lookIn(request: Messages): { missing: Block[]; remnants: string[] } {
    const texts = textsOf(unanswered(request));
    const remnants = unanswered(request)
      .flatMap((message) => {
        // A look-alike in a tool's output must neither pass for the mail, nor be edited.
        const original = unanswered(this.#cleaned).filter((it) => isSame(it, message));
        const lookAlikes = textsOf(original).flatMap(blocksIn).length;
        return textsOf([message]).flatMap(blocksIn).slice(lookAlikes);
      })
      .filter((found) => !this.blocks.some(({ text }) => found.includes(text.trim())));
    const missing = this.blocks.filter((block) => {
      if (block.bare) return this.#lacksWords(request, block, remnants);
      if (texts.some((text) => text.includes(block.text))) return false;
      const index = remnants.findIndex((found) => isRedaction(block, found));
      for (const text of index < 0 ? [] : remnants.splice(index, 1)) this.rewrite(block, text);
      return index < 0;
    });
    return { missing, remnants };
  }

  /** Bare words have no heading, so they are found by their place: after the prompt's own lines. */
  #lacksWords(request: Messages, block: Block, remnants: string[]): boolean {
    const [sent, given] = [saidIn(request), saidIn(this.with([{ ...block, images: [] }]))];
    if (copiesOf(block.text, [sent]) >= copiesOf(block.text, [given])) return false;
    const rest = bareWordsIn(sent, given, block.text);
    if (rest.trim() && isRedaction(block, rest)) {
      this.rewrite(block, rest);
      return false;
    }
    if (rest) remnants.push(rest);
    return true;
  }

  /** Reports a node that is about to return. Gives the history to save, if the model answered. */
  async finish(): Promise<Messages | undefined> {
    // LangGraph drops the update of a run that was aborted.
    if (!this.#wasRead || this.#signal?.aborted) {
      this.fail();
      return undefined;
    }
    if (this.blocks.length > 0) await this.#delivery.sent(this.#wasRead.map(({ text }) => text));
    this.#delivery.answered();
    // The run may end here, on a tool or a limit too, and no hook of ours would see that.
    this.#delivery.stop();
    return this.with(this.#wasRead);
  }

  /** Reports a node that has thrown, or whose result is not the model's. */
  fail(thrown?: unknown): void {
    if (this.#wasRead) {
      this.#delivery.failed(new Error("the answer was not saved"));
    } else if (this.errors.length > 0) {
      this.#delivery.failed(new AggregateError(this.errors));
    } else if (isGraphBubbleUp(thrown)) {
      this.#delivery.failed();
    } else if (this.#signal?.aborted || statuses(thrown).some(([status]) => status)) {
      // The outage of a summariser is not the mail's fault.
      this.#delivery.failed(thrown ?? this.#signal?.reason);
    } else {
      this.#delivery.refused(thrown ? `a guard threw ${thrown}` : "a guard stopped the request");
    }
  }
}
