/// <reference lib="esnext.disposable" preserve="true" />

/** `Mailbox`: one agent's mail, and `RunClaim`: the right to run that agent. */

import { appendBlock, Batch, type Leftovers } from "./batch.js";
import { borrow, call, commit, despiteAnOutage, until } from "./calls.js";
import * as check from "./checks.js";
import { compose } from "./draft.js";
import { Events, type EventsOptions } from "./events.js";
import { LogFollower } from "./follow.js";
import { readLog } from "./log.js";
import type * as native from "./native.js";
import { addon } from "./native.js";
import { edited, forAddon } from "./requests.js";
import { defaultStore, location, policyOf, withSettings } from "./settings.js";
import type {
  Amended,
  CallOptions,
  Entry,
  Fate,
  Format,
  LogFilter,
  Logged,
  Message,
  MessageFields,
  Sent,
  Settings,
  Site,
  Status,
  Undeliverable,
  WaitOptions,
} from "./types.js";

export interface MailboxOptions extends Settings {
  /** A SQLite file, or the URL of Redis or Postgres. By default, the command line's store. */
  store?: string | URL | undefined;
}

/** A mailbox's `Mailboxes`, the handle that claimed it, or the settings that it was opened with. */
type Origin = { readonly leftover?: string | undefined } | undefined;

const SIGNAL = { signal: check.signal };

/**
 * One agent's mail.
 *
 * Its calls run in the order in which they were made, awaited or not, and never on the event loop.
 * Only a wait lets later calls pass.
 */
export class Mailbox {
  readonly #native: native.Mailbox;
  /** Keeps its `Mailboxes` from the garbage collector, since answers travel through that. */
  readonly #origin: Origin;
  readonly name: string;
  /** Whether it lives in a store. */
  readonly isShared: boolean;
  /** @internal The setting as it was given, for an adapter that must know it without I/O. */
  readonly leftover: string | undefined;

  /** A mailbox in memory, with these settings for its policy. */
  constructor(settings?: Settings);
  /** A mailbox in a store, where other processes reach it by its name. This does no I/O. */
  constructor(name: string | undefined, options?: MailboxOptions);
  /** @internal */
  constructor(opened: native.Mailbox, origin: Origin);
  constructor(first?: unknown, second?: unknown) {
    this.#native = first instanceof addon.Mailbox ? first : open(first, second);
    this.name = this.#native.name();
    this.isShared = this.#native.isShared();
    this.#origin = (second ?? first) as Origin;
    this.leftover = this.#origin?.leftover;
  }

  /** @internal Throws if `value` is no mailbox. */
  static nativeOf(value: unknown): native.Mailbox {
    if (typeof value === "object" && value !== null && #native in value) return value.#native;
    throw check.wrongType("the mailbox", "a Mailbox", value);
  }

  /**
   * Queues a message, finds it a duplicate, or rejects with `Refused`. It waits only when the mailbox
   * is full under `overflow: "block"`.
   *
   * After an abort, the message is queued whole or not at all: give it an `id`, and a retry is safe.
   */
  send(text: string, options?: MessageFields & CallOptions): Promise<Sent>;
  /** Sends a whole message as it is. */
  send(message: Message, options?: CallOptions): Promise<Sent>;
  async send(message: string | Message, options?: CallOptions): Promise<Sent> {
    const [draft, { signal }] = compose(message, options, SIGNAL);
    return this.#send(draft, signal);
  }

  async #send(draft: native.Draft, signal: AbortSignal | undefined): Promise<Sent> {
    const offered = await call(signal, () => this.#native.offer(draft));
    return "seq" in offered ? offered : until(signal, offered);
  }

  /**
   * Sends a question to this mailbox, and returns its answer or rejects with `Unanswered`.
   *
   * The answer goes to the mailbox named `sender`, so this one must be in a store or come from
   * `Mailboxes`. After an abort the question stays open, and its answer is ordinary mail. A second
   * call with the same `id` waits for the same answer.
   */
  async ask(
    text: string,
    options: Omit<MessageFields, "question"> & WaitOptions & { sender: string },
  ): Promise<Entry> {
    const [draft, { signal, timeout }] = compose(text, options, check.WAIT);
    if (draft.sender === undefined) {
      throw new TypeError("sender must be the name of the mailbox that gets the answer");
    }
    const { seq } = await this.#send({ ...draft, question: true }, signal);
    return this.#answerTo(seq, draft.sender, timeout, signal);
  }

  /**
   * Returns the first answer to this mailbox's message `seq`, or rejects with `Unanswered`. It takes
   * no other mail. Any process can call it, also after the answer has come.
   */
  async waitForAnswer(seq: number, options?: WaitOptions): Promise<Entry> {
    const { signal, timeout } = check.options(options, check.WAIT);
    return this.#answerTo(check.count("seq", seq), undefined, timeout, signal);
  }

  #answerTo(seq: number, asker?: string, timeout?: number, signal?: AbortSignal): Promise<Entry> {
    const wait = async (loan: native.Loan): Promise<Entry> =>
      until(signal, await call(signal, () => this.#native.question(loan, seq, asker, timeout)));
    // Awaited, since the asker's own calls are in no order with this mailbox's.
    return borrow(this.#native, signal, wait, async (answer, loan) => {
      const committed = call(undefined, () => loan.commit());
      await despiteAnOutage(this.name, committed);
      return answer;
    });
  }

  /**
   * Answers this mailbox's message `seq`: sends `text` to the mailbox of that message's sender.
   * `sender` defaults to this mailbox's name. A full mailbox refuses at once.
   */
  async reply(seq: number, text: string, options?: MessageFields & CallOptions): Promise<Sent> {
    check.count("seq", seq);
    const [draft, { signal }] = compose(text, options, SIGNAL);
    return call(signal, () => this.#native.reply(seq, { sender: this.name, ...draft }));
  }

  /** Takes back a pending message, and erases its text and attachments. */
  async cancel(seq: number, options?: CallOptions): Promise<Amended> {
    check.count("seq", seq);
    return call(check.signalOf(options), () => this.#native.cancel(seq));
  }

  /** Replaces a pending message's text. It keeps its number and its place. */
  async edit(seq: number, text: string, options?: CallOptions): Promise<Amended> {
    check.count("seq", seq);
    check.text("text", text);
    return call(check.signalOf(options), () => this.#native.edit(seq, text));
  }

  /**
   * Says that the agent's user has spoken, so that its next messages count their hops from 1 again.
   * `Delivery` and the adapters do this at each prompt, and so does mail from the user.
   */
  async userSpoke(options?: CallOptions): Promise<void> {
    return call(check.signalOf(options), () => this.#native.userSpoke());
  }

  /**
   * Returns the last result of a tool batch with pending mail after it, and commits that mail as
   * handed over. Keep what it returns. With no mail, or with the store down, that is `result` itself.
   */
  async appendTo(result: string, options?: CallOptions): Promise<string> {
    check.text("result", result);
    const signal = check.signalOf(options);
    const take = (loan: native.Loan) =>
      call(signal, () => this.#native.takeForResult(loan, result));
    const [cleaned, batch] = await borrow(this.#native, signal, take, commit);
    return (batch?.blocks ?? []).reduce(appendBlock, cleaned ?? result);
  }

  /**
   * Returns a copy of a model request with pending mail in it, and commits that mail as handed over.
   * `Delivery` waits for the model's answer instead.
   *
   * `request` is an object, its array of messages, or either as JSON text. Keep what is returned: the
   * mail has to be in every later request.
   */
  async inject<Request extends object | string>(
    request: Request,
    options?: { format?: Format | undefined; site?: Site | undefined } & CallOptions,
  ): Promise<Request> {
    const checks = { format: check.text, site: check.text, ...SIGNAL };
    const { format, site, signal } = check.options(options, checks);
    const json = forAddon(request);
    return borrow(
      this.#native,
      signal,
      (loan) => call(signal, () => this.#native.stage(loan, ...json, format, site)),
      (edits, loan) => commit(edited(request, edits), loan),
    );
  }

  /**
   * Lends the mail for one boundary, unless there is none or another batch is still in flight.
   *
   * `site` overrides the policy's, and `budget` lowers `boundaryBytes`. Pass `toolResult: false` where
   * there is no new tool result, as with the prompt that starts a run.
   */
  async take(
    options?: {
      site?: Site | undefined;
      budget?: number | undefined;
      toolResult?: boolean | undefined;
    } & CallOptions,
  ): Promise<Batch | undefined> {
    const checks = { site: check.text, budget: check.count, toolResult: check.flag, ...SIGNAL };
    const { site, budget, toolResult = true, signal } = check.options(options, checks);
    return borrow(
      this.#native,
      signal,
      (loan) => call(signal, () => this.#native.take(loan, site, budget, toolResult)),
      (batch, loan) => (batch === null ? undefined : new Batch(batch, loan)),
    );
  }

  /**
   * Marks a batch delivered by its receipt, and returns how many messages that changed. It is safe to
   * repeat, and works after a release or the end of the lease.
   */
  async settle(receipt: string, options?: CallOptions): Promise<number> {
    check.text("receipt", receipt);
    return call(check.signalOf(options), () => this.#native.settle(receipt));
  }

  /** Applies the policy's `leftover` setting. Call it when the model has given its answer. */
  async endRun(options?: CallOptions): Promise<Leftovers> {
    const signal = check.signalOf(options);
    return borrow(
      this.#native,
      signal,
      (loan) => call(signal, () => this.#native.endRun(loan)),
      ({ wake, ...left }, loan) =>
        wake ? { ...left, wake: new Batch(wake, loan) } : commit(left, loan),
    );
  }

  /**
   * For a framework that cannot extend a run: whether to start another, under `leftover: "wake"`. It
   * counts the wake and takes nothing, since that run's adapter delivers the mail.
   */
  async claimWake(options?: CallOptions): Promise<boolean> {
    return call(check.signalOf(options), () => this.#native.claimWake());
  }

  /** Hands back all pending mail, oldest first. The mailbox stays open. */
  async drain(options?: CallOptions): Promise<Message[]> {
    const signal = check.signalOf(options);
    const take = (loan: native.Loan) => call(signal, () => this.#native.handBack(loan, false));
    return borrow(this.#native, signal, take, commit);
  }

  /**
   * Refuses all further mail, wakes whoever waits, and hands back what is pending. In a store this
   * holds for every process, until the mailbox is removed. It is not needed to let a process exit.
   */
  close(): Promise<Message[]> {
    return call(undefined, () => this.#native.close());
  }

  /** Makes the caller the one worker that runs this mailbox's agent, unless another is. */
  async claim(options?: CallOptions): Promise<RunClaim | undefined> {
    const signal = check.signalOf(options);
    const take = (loan: native.Loan) => call(signal, () => this.#native.claim(loan));
    return borrow(this.#native, signal, take, (claimed, loan) => RunClaim.of(claimed, loan, this));
  }

  /**
   * Waits until there is mail to take, and takes nothing. Returns false if the time ran out, or if
   * the mailbox is closed and empty.
   */
  async wait(options?: WaitOptions): Promise<boolean> {
    const { signal, timeout } = check.options(options, check.WAIT);
    return until(signal, this.#native.wait(timeout));
  }

  /** Waits until a message's fate is final. If the time runs out, returns the fate so far. */
  async waitForFate(seq: number, options?: WaitOptions): Promise<Fate | undefined> {
    const { signal, timeout } = check.options(options, check.WAIT);
    const wait = this.#native.waitForFate(check.count("seq", seq), timeout);
    return (await until(signal, wait)) ?? undefined;
  }

  /** Subscribes to the changes of its messages' fates, by default from now on. */
  events(options?: EventsOptions): Promise<Events> {
    return Events.of(this.#native, options);
  }

  /** Where the message with this number is, unless there was none or it is forgotten. */
  async fate(seq: number, options?: CallOptions): Promise<Fate | undefined> {
    check.count("seq", seq);
    return (await call(check.signalOf(options), () => this.#native.fate(seq))) ?? undefined;
  }

  /** How many messages wait for a boundary. */
  async pending(options?: CallOptions): Promise<number> {
    return call(check.signalOf(options), () => this.#native.pending());
  }

  /** The oldest `limit` pending messages, or all of them. It takes nothing. */
  async peek(options?: { limit?: number | undefined } & CallOptions): Promise<Entry[]> {
    const { limit, signal } = check.options(options, { limit: check.count, ...SIGNAL });
    return call(signal, () => this.#native.peek(limit));
  }

  /**
   * The message with this number, if it is pending, in flight, or finished and still within
   * `logBytes`. Its attachments have no content: `show` has that.
   */
  async message(seq: number, options?: CallOptions): Promise<Message | undefined> {
    check.count("seq", seq);
    return (await call(check.signalOf(options), () => this.#native.message(seq))) ?? undefined;
  }

  /** One message in full, with the content of its attachments for as long as that is kept. */
  async show(seq: number, options?: CallOptions): Promise<Logged> {
    check.count("seq", seq);
    return call(check.signalOf(options), () => this.#native.show(seq));
  }

  /**
   * Who sent what, and what became of it, oldest first: all that is pending or in flight, and the
   * last `history` messages that have finished.
   */
  log(options?: LogFilter & CallOptions): Promise<Logged[]> {
    return readLog(this.#native, options);
  }

  /** As `log`, and then each change as it comes. */
  followLog(options?: LogFilter & CallOptions): Promise<LogFollower> {
    return LogFollower.of(this.#native, options);
  }

  /** The depth, the counters and the policy, at one moment. */
  async status(options?: CallOptions): Promise<Status> {
    const status = await call(check.signalOf(options), () => this.#native.status());
    return { ...status, policy: policyOf(status.policy) };
  }

  /** A few sentences for the system prompt that tell the model what mail is. */
  async systemNote(options?: CallOptions): Promise<string> {
    return call(check.signalOf(options), () => this.#native.systemNote());
  }

  /** The latest messages that the model's provider would not accept, oldest first. */
  async undeliverable(options?: CallOptions): Promise<Undeliverable[]> {
    return call(check.signalOf(options), () => this.#native.undeliverable());
  }
}

function open(first: unknown, second: unknown): native.Mailbox {
  const hasNoName = typeof first === "object" && second === undefined;
  const name = hasNoName || first === undefined ? undefined : check.text("name", first);
  const { store, ...settings } = check.record("the options", (hasNoName ? first : second) ?? {});
  if (name === undefined && store != null) {
    throw new TypeError('a mailbox in a store needs a name: new Mailbox("coder", { store })');
  }
  const place = name === undefined ? undefined : (location(store) ?? defaultStore());
  return withSettings(settings, (texts) => new addon.Mailbox(name ?? "agent", place, texts));
}

/**
 * The right to run one mailbox's agent, which one worker has at a time.
 *
 * Release it when the run is over, or hold it with `await using`. It is renewed in the background,
 * and lapses one `lease` after its process dies.
 */
export class RunClaim implements AsyncDisposable {
  readonly #loan: native.Loan;
  #isReleased = false;
  readonly mailbox: Mailbox;
  /** Whether the last worker's claim lapsed. Its run may be unfinished, even with no mail left. */
  readonly isTakeover: boolean;

  private constructor(claimed: native.Claimed, loan: native.Loan, origin: Origin) {
    this.#loan = loan;
    this.mailbox = new Mailbox(claimed.mailbox, origin);
    this.isTakeover = claimed.isTakeover;
  }

  /** @internal */
  static of(
    claimed: native.Claimed | null,
    loan: native.Loan,
    origin: Origin,
  ): RunClaim | undefined {
    return claimed === null ? undefined : new RunClaim(claimed, loan, origin);
  }

  /**
   * False once it is released, or could not be renewed in time: then stop the run, since another
   * worker may have it. This does no I/O.
   */
  get isHeld(): boolean {
    return !this.#isReleased && this.#loan.isHeld();
  }

  /**
   * Lets another worker have it. If the store is down, the mailbox's next call finishes the release,
   * or else the claim lapses.
   */
  release(): Promise<void> {
    this.#isReleased = true;
    return call(undefined, () => this.#loan.release());
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.release();
  }
}
