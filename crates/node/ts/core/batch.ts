/// <reference lib="esnext.disposable" preserve="true" />

/** Mail on loan to a boundary, and what is left when a run ends. */

import { call } from "./calls.js";
import type * as native from "./native.js";
import type { Block, Message } from "./types.js";

/** Returns `text` with a block after it. */
export function appendBlock(text: string, block: Pick<Block, "text">): string {
  return `${text}\n${block.text}`;
}

/**
 * The mail for one boundary. Put every block into the transcript, then commit.
 *
 * With `await using`, a batch that was not committed is released at the end of the block.
 */
export class Batch implements AsyncDisposable {
  readonly #loan: native.Loan;
  /** A block for each site that has mail, in the order in which they stand in a request. */
  readonly blocks: readonly Block[];
  /** The messages, in arrival order. */
  readonly messages: readonly Message[];
  /** What `Mailbox.settle` needs to mark this batch delivered. */
  readonly receipt: string;

  /** @internal */
  constructor(batch: native.Batch, loan: native.Loan) {
    this.#loan = loan;
    this.blocks = batch.blocks;
    this.messages = batch.messages;
    this.receipt = batch.receipt;
  }

  /** All the blocks as one text, for a caller that has one place to put them. */
  get text(): string {
    return this.blocks.map((block) => block.text).join("\n");
  }

  /**
   * Marks the messages delivered. It does nothing after a commit or a release.
   *
   * After a `StoreError`, keep the blocks in the transcript: the mailbox's next call finishes the
   * commit.
   */
  commit(): Promise<void> {
    return call(undefined, () => this.#loan.commit());
  }

  /** Returns the mail to the front of its mailbox. It does nothing after a commit or a release. */
  release(): Promise<void> {
    return call(undefined, () => this.#loan.release());
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.release();
  }
}

/** What became of the mail that was pending when a run ended. */
export interface Leftovers {
  /** How many messages wait for the next run. */
  readonly held: number;
  /** Under `leftover: "return"`: the messages that are now the caller's. */
  readonly returned: Message[];
  /** Under `leftover: "wake"`: the batch to put into one more turn, and commit. */
  readonly wake?: Batch;
}
