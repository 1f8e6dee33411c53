/** `Delivery`: the native life cycle, with JavaScript's requests, errors and promises. */

import { borrow, call, commit, despiteAnOutage, now, report } from "./calls.js";
import * as check from "./checks.js";
import { statuses } from "./failures.js";
import { Mailbox } from "./mailbox.js";
import type * as native from "./native.js";
import { addon } from "./native.js";
import { edited, forAddon, toJson } from "./requests.js";
import type { At, Block, CallOptions, Entry, Format, Message, Site } from "./types.js";

export interface DeliveryOptions {
  /** One that is named, and resumed after a crash, gets its mail without waiting for the lease. */
  conversation?: string | undefined;
  /** For a runtime that forgets an edit after one request. */
  putBack?: boolean | undefined;
  /** By default, it is detected in each request. */
  format?: Format | undefined;
  /** Overrides the policy's. */
  site?: Site | undefined;
  /** Lowers `boundaryBytes`. */
  budget?: number | undefined;
  /** @internal For a runtime that drops an image in a tool's result. */
  imagesBesideResults?: boolean | undefined;
  /** @internal For one that does that, and also saves mail in its results. */
  keepsMailInResults?: boolean | undefined;
}

/** What became of the mail that was pending when a run had its answer. */
export interface Ending {
  /** How many messages wait for the next run. */
  readonly held: number;
  /** Under `leftover: "return"`: the messages that are now the caller's. */
  readonly returned: Message[];
  /** Under `leftover: "wake"`: the blocks for one more turn. The next `take` or `before` has them. */
  readonly wake: Block[];
}

interface EditOptions extends CallOptions {
  format?: Format | undefined;
}

const NOTHING: native.UnderWay = { blocks: [], entries: [] };

const savedBlock: check.Check<[string, string]> = (name, value) => {
  const { site, text } = check.record(name, value);
  return [check.text(`${name}.site`, site), check.text(`${name}.text`, text)];
};

/**
 * One conversation's mail, from before each model request until the model has answered it.
 *
 * Call `before` (or `take`) for each request, and then `answered` or `failed`, also when it has no
 * mail. While the store is down, a run goes on without new mail. After an abort, the mail is pending.
 *
 * The reports return at once. Each takes effect before any later call on the mailbox, and before the
 * process exits.
 */
export class Delivery {
  readonly mailbox: Mailbox;
  readonly #native: native.Delivery;
  readonly #format: string | undefined;
  #underWay = NOTHING;
  /** How many reports have ended a request. A call from before the last one has stale news. */
  #ended = 0;

  constructor(mailbox: Mailbox, options?: DeliveryOptions) {
    const inner = Mailbox.nativeOf(mailbox);
    const given = check.options(options, {
      conversation: check.text,
      putBack: check.flag,
      format: check.text,
      site: check.text,
      budget: check.count,
      imagesBesideResults: check.flag,
      keepsMailInResults: check.flag,
    });
    this.mailbox = mailbox;
    this.#native = now(() => new addon.Delivery(inner, given));
    this.#format = given.format;
  }

  /** The new blocks of the request under way. */
  get blocks(): readonly Block[] {
    return this.#underWay.blocks;
  }

  /**
   * For each of those blocks, its messages as they were sent, for a chat UI to show in its place.
   * Their attachments have no content. After `resume`, each list is empty.
   */
  get entries(): readonly (readonly Entry[])[] {
    return this.#underWay.entries;
  }

  /** The receipt of those blocks. */
  get receipt(): string | undefined {
    return this.#underWay.receipt;
  }

  /**
   * Returns a copy of a model request, or of its array of messages, with pending mail in it. With
   * nothing to change, that is the request itself.
   *
   * Without `putBack`, keep it: mail has to be in every later request. The blocks of a request that
   * failed are taken out again. A request that ends with the model's own turn gets a new user turn,
   * so leave this call out for a prefill.
   */
  before<Request extends object | string>(
    request: Request,
    options?: EditOptions,
  ): Promise<Request> {
    return this.#edit("before", request, options);
  }

  /** Returns a copy of the request that is really going out, with any mail that was cut put back. */
  check<Request extends object | string>(
    request: Request,
    options?: EditOptions,
  ): Promise<Request> {
    return this.#edit("check", request, options);
  }

  /**
   * Returns a copy of a side request, such as one for a summary, with earlier blocks put back. It
   * takes no mail, and is not reported.
   */
  restore<Request extends object | string>(
    request: Request,
    options?: EditOptions,
  ): Promise<Request> {
    return this.#edit("restore", request, options);
  }

  async #edit<Request>(name: string, request: Request, options: unknown): Promise<Request> {
    const checks = { format: check.text, signal: check.signal };
    const { format = this.#format, signal } = check.options(options, checks);
    // Its mail was taken by an earlier call.
    if (name === "check" && signal?.aborted) this.failed();
    const json = forAddon(request);
    const start = () => this.#native.edit(name, ...json, format);
    return edited(request, await this.#call(start, signal, name !== "restore"));
  }

  /**
   * Takes the mail for a request whose messages you edit yourself. Place every block.
   *
   * `at` is what the request ends with: a new "prompt", the results of "tools", "no_result" that can
   * hold text, or the model's "answer" in a run that was started only for mail.
   */
  async take(at: At, options?: CallOptions): Promise<Block[]> {
    check.text("at", at);
    return this.#call(() => this.#native.take(at), check.signalOf(options), true);
  }

  /**
   * Returns the blocks that are not whole in `texts`, which is what follows the model's last turn in
   * the request that is really going out. Unless you put them in and call this again, that request
   * does not deliver them.
   *
   * Give a tool's result as `{ role: "tool", content }`, so that it cannot pass for the user's bare
   * words.
   */
  async sent(texts: unknown): Promise<Block[]> {
    const json = toJson(texts);
    return this.#call(() => this.#native.sent(json));
  }

  /**
   * Under `lookAlikes: "remove"`, returns a tool's `output` without whatever looks like a block of
   * mail, and logs and counts each. If there is none, that is `output` itself.
   *
   * `output` is a string, or any JSON value. Call it after `take` on each result that the model has
   * yet to see, and keep what it returns. `before` does this itself.
   */
  async removeLookAlikes<Output>(output: Output): Promise<Output> {
    if (this.#underWay.removesLookAlikes === false) return output;
    const text = typeof output === "string" ? output : toJson(output ?? null);
    const cleaned = await this.#call(() => this.#native.removeLookAlikes(text));
    if (!cleaned) return output;
    return typeof output === "string" ? (cleaned as Output) : JSON.parse(cleaned);
  }

  /** Says that a guard, such as a redaction, rewrote a block. The new text counts as its mail. */
  rewritten(oldText: string, newText: string): void {
    const old = check.text("oldText", oldText).trim();
    const text = check.text("newText", newText);
    const blocks = this.blocks.map((it) => (it.text.trim() === old ? { ...it, text } : it));
    this.#underWay = { ...this.#underWay, blocks };
    report(() => this.#native.rewritten(oldText, newText));
  }

  /** Says that the working model has begun to answer. The mail is delivered. */
  answered(): void {
    this.#endRequest(() => this.#native.answered());
  }

  /**
   * Says that the request got no answer, or with no `error` that it was never sent. The mail is
   * pending again. The error's HTTP status tells a refusal from an outage.
   */
  failed(error?: unknown): void {
    const found = error === undefined ? undefined : statuses(error);
    this.#endRequest(() => (found ? this.#native.failed(found) : this.#native.unread()));
  }

  /** Says that one of the runtime's guards stopped the request. That counts as a refusal. */
  refused(reason: string): void {
    check.text("reason", reason);
    this.#endRequest(() => this.#native.refused(reason));
  }

  /**
   * Applies `leftover`, once the model has given its answer. Turn off `wake` if the run cannot take
   * another turn, and `handBack` if there is nobody to return mail to.
   */
  async end(
    options?: { wake?: boolean | undefined; handBack?: boolean | undefined } & CallOptions,
  ): Promise<Ending> {
    const checks = { wake: check.flag, handBack: check.flag, signal: check.signal };
    const { wake = true, handBack = true, signal } = check.options(options, checks);
    const take = (loan: native.Loan) =>
      this.#call(() => this.#native.end(loan, wake, handBack), signal, true);
    return borrow(Mailbox.nativeOf(this.mailbox), signal, take, commit);
  }

  /** Says that the run is over and cannot go on. All mail waits for the next. */
  stop(): void {
    this.#endRequest(() => this.#native.stop());
  }

  /** Says that the next request brings a new prompt, if the last run's end was not seen. */
  beginRun(): void {
    report(() => this.#native.beginRun());
  }

  /** Says that the conversation was cleared. Mail that is waiting says that it is from before. */
  reset(): void {
    this.#endRequest(() => this.#native.reset());
  }

  /** Drops the conversation's blocks to put back. */
  async forget(): Promise<void> {
    const forgotten = this.#call(() => this.#native.forget());
    await despiteAnOutage(this.mailbox.name, forgotten);
  }

  /** @internal The blocks in a record that an adapter keeps itself. None while the store is down. */
  async recorded(record: string): Promise<[anchor: string, block: Block][]> {
    const read = this.#call(() => this.#native.recorded(record));
    return (await despiteAnOutage(this.mailbox.name, read)) ?? [];
  }

  /** @internal Adds the user's block of the request under way. Call it just before `answered`. */
  recordUsersBlock(record: string, anchor: string): void {
    report(() => this.#native.recordUsersBlock(record, anchor));
  }

  /** @internal */
  unrecord(record: string, anchors: string[]): void {
    report(() => this.#native.unrecord(record, anchors));
  }

  /**
   * For a runtime that saves its transcript in one step and sends it in a later one. Save the receipt
   * with the blocks, and `resume` it when the request goes out. With `guarded`, a batch that is never
   * resumed counts as refused by a guard in between.
   */
  async detach(options?: { guarded?: boolean | undefined }): Promise<string | undefined> {
    const { guarded = false } = check.options(options, { guarded: check.flag });
    return (await this.#call(() => this.#native.detach(guarded))) ?? undefined;
  }

  /**
   * Says that a request with these saved blocks is about to be sent, perhaps again. If the answer is
   * "unread", take them out of it.
   */
  async resume(
    receipt: string,
    blocks: readonly Pick<Block, "site" | "text">[],
    options?: CallOptions,
  ): Promise<"taken" | "read" | "unread"> {
    check.text("receipt", receipt);
    const saved = check.list(savedBlock)("blocks", blocks);
    return this.#call(() => this.#native.resume(receipt, saved), check.signalOf(options), true);
  }

  /**
   * Whether the blocks of a saved receipt belong in the transcript. If not, take them out before the
   * next `take`. There is no answer while the store is down.
   */
  async wasRead(receipt: string, options?: CallOptions): Promise<boolean | undefined> {
    check.text("receipt", receipt);
    const read = this.#call(() => this.#native.wasRead(receipt), check.signalOf(options));
    return despiteAnOutage(this.mailbox.name, read);
  }

  /** If the call `takes` mail, an abort says that its request was never sent. */
  async #call<T>(start: () => native.Step<T>, signal?: AbortSignal, takes = false): Promise<T> {
    const ended = this.#ended;
    const [value, underWay] = await call(signal, start, takes ? () => this.failed() : undefined);
    if (ended === this.#ended) this.#underWay = underWay;
    return value;
  }

  #endRequest(start: () => Promise<void>): void {
    this.#ended += 1;
    this.#underWay = NOTHING;
    report(start);
  }
}
