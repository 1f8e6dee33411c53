/** `Mailboxes`: many mailboxes, by name. */

import { borrow, call, commit, now, until } from "./calls.js";
import * as check from "./checks.js";
import { compose } from "./draft.js";
import { fromFault } from "./errors.js";
import { Events, type EventsOptions } from "./events.js";
import { LogFollower } from "./follow.js";
import { readLog } from "./log.js";
import { Mailbox, RunClaim } from "./mailbox.js";
import { addon, type Loan, type Registry } from "./native.js";
import { location, withSettings } from "./settings.js";
import type {
  CallOptions,
  Duration,
  LogFilter,
  Logged,
  Message,
  MessageFields,
  Pruned,
  Sent,
  Settings,
  WaitOptions,
} from "./types.js";

export interface MailboxesOptions extends Settings {
  /** They are in memory without one. `defaultStore()` is the command line's. */
  store?: string | URL | undefined;
  /** Past this many (100,000), those that are empty and whose handles were collected are let go. */
  maxMailboxes?: number | undefined;
}

interface BroadcastOptions extends CallOptions {
  /** Patterns, where `*` stands for any text and `?` for one character. By default, everyone. */
  to?: string | readonly string[] | undefined;
}

/** Mailboxes by name, made on first use: one for each thread, session or agent. */
export class Mailboxes {
  readonly #native: Registry;
  readonly #isShared: boolean;
  /** @internal As `Mailbox.leftover`. */
  readonly leftover: string | undefined;

  /** This does no I/O. */
  constructor(options?: MailboxesOptions) {
    const { store, maxMailboxes, ...settings } = check.record("the options", options ?? {});
    const place = location(store);
    const most = maxMailboxes == null ? undefined : check.count("maxMailboxes", maxMailboxes);
    this.#native = withSettings(settings, (texts) => new addon.Registry(place, most, texts));
    this.#isShared = place !== undefined;
    this.leftover = options?.leftover;
  }

  /** The mailbox of this name. This does no I/O. */
  get(name: string): Mailbox {
    check.text("name", name);
    return new Mailbox(
      now(() => this.#native.get(name)),
      this,
    );
  }

  /**
   * The names of its mailboxes, sorted. With a store, those of all that are in the store.
   *
   * For a page, give a `limit`, and as `after` the last name of the page before.
   */
  async names(
    options?: { after?: string | undefined; limit?: number | undefined } & CallOptions,
  ): Promise<string[]> {
    const checks = { after: check.text, limit: check.count, signal: check.signal };
    const { after, limit, signal } = check.options(options, checks);
    return call(signal, () => this.#native.names(after, limit));
  }

  /**
   * Sends to each mailbox whose name matches `to`, but not to the sender's own. Returns each one's
   * `Sent`, or the error that a send to it would have met.
   *
   * If a pattern matches nobody, it rejects and sends nothing. It makes no mailbox and never waits
   * for room. After an abort, it is tried for all or for none.
   */
  broadcast(
    text: string,
    options?: MessageFields & BroadcastOptions,
  ): Promise<Map<string, Sent | Error>>;
  broadcast(message: Message, options?: BroadcastOptions): Promise<Map<string, Sent | Error>>;
  async broadcast(message: unknown, options?: unknown): Promise<Map<string, Sent | Error>> {
    const checks = { to: check.texts, signal: check.signal };
    const [draft, { to = ["*"], signal }] = compose(message, options, checks);
    const all = await call(signal, () => this.#native.broadcast(to, draft));
    return new Map(
      all.map(({ name, sent }) => [name, typeof sent === "string" ? fromFault(sent) : sent]),
    );
  }

  /** As `Mailbox.events`, for all its mailboxes. With a store, for all in the store. */
  events(options?: EventsOptions): Promise<Events> {
    return Events.of(this.#native, options);
  }

  /** As `Mailbox.log`, for all its mailboxes. In a large store, give `last` to bound its memory. */
  log(options?: LogFilter & CallOptions): Promise<Logged[]> {
    return readLog(this.#native, options);
  }

  /** As `log`, and then each change as it comes. */
  followLog(options?: LogFilter & CallOptions): Promise<LogFollower> {
    return LogFollower.of(this.#native, options);
  }

  /**
   * Waits until any mailbox has mail and no worker, or a worker that died, and claims it. Nothing is
   * claimed after an abort, or if the time runs out.
   */
  nextClaim(options?: CallOptions & { timeout?: undefined }): Promise<RunClaim>;
  nextClaim(options: WaitOptions): Promise<RunClaim | undefined>;
  async nextClaim(options?: WaitOptions): Promise<RunClaim | undefined> {
    const { signal, timeout } = check.options(options, check.WAIT);
    const wait = async (loan: Loan) =>
      until(signal, await call(signal, () => this.#native.nextClaim(loan, timeout)));
    return borrow(this.#native, signal, wait, (claimed, loan) => RunClaim.of(claimed, loan, this));
  }

  /** Removes the mailboxes that are empty and were idle that long, but none with an open question. */
  async prune(
    idle: Duration,
    options?: { dryRun?: boolean | undefined } & CallOptions,
  ): Promise<Pruned> {
    const checks = { dryRun: check.flag, signal: check.signal };
    const { dryRun = false, signal } = check.options(options, checks);
    const milliseconds = check.duration("idle", idle);
    return call(signal, () => this.#native.prune(milliseconds, dryRun));
  }

  /** Removes a mailbox and hands back its undelivered mail. If it is aborted, both are still there. */
  async end(name: string, options?: CallOptions): Promise<Message[]> {
    check.text("name", name);
    const signal = check.signalOf(options);
    signal?.throwIfAborted();
    // In memory it cannot be undone, and does not take long.
    if (!this.#isShared) return call(undefined, () => this.#native.end(name));
    const mailbox = now(() => this.#native.get(name));
    return borrow(mailbox, signal, (it) => call(signal, () => mailbox.handBack(it, true)), commit);
  }

  /** As `end`, but it also removes a damaged mailbox, and hands back what can still be read. */
  async endDamaged(name: string): Promise<Message[]> {
    check.text("name", name);
    return call(undefined, () => this.#native.endDamaged(name));
  }
}
