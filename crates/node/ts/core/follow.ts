/** `LogFollower`: a log that goes on, as an asynchronous iterable. */

import { createHash } from "node:crypto";
import { call } from "./calls.js";
import { Events, nextOptions } from "./events.js";
import { readFilter } from "./log.js";
import type { Filter, Source } from "./native.js";
import type { CallOptions, Logged, MailEvent, WaitOptions } from "./types.js";

/** Several events can lead to the same line. So many messages' last lines are remembered. */
const REMEMBERED = 16_384;

/**
 * The log so far, then each message again when it is sent or edited, or its fate changes. Changes in
 * quick succession may show as one. `for await` waits for each, until the signal that it was made
 * with is aborted.
 *
 * It has one reader at a time and needs no closing. After a `StoreError` it goes on where it was.
 */
export class LogFollower implements AsyncIterable<Logged> {
  readonly #source: Source;
  readonly #filter: Filter;
  readonly #events: Events;
  readonly #signal: AbortSignal | undefined;
  readonly #shown = new Map<string, string>();
  /** The next is the last. */
  #lines: Logged[] = [];
  /** An event whose lines have yet to be read. */
  #event: MailEvent | undefined;
  #completeUntil = Date.now();

  private constructor(source: Source, filter: Filter, events: Events, signal?: AbortSignal) {
    this.#source = source;
    this.#filter = { ...filter, last: undefined };
    this.#events = events;
    this.#signal = signal;
  }

  /** @internal */
  static async of(source: Source, options: unknown): Promise<LogFollower> {
    const [filter, signal] = readFilter(options);
    // Before the log is read, so that no change falls between the two.
    const follower = new LogFollower(source, filter, await Events.of(source, { signal }), signal);
    follower.#lines = (await call(signal, () => source.log(filter))).reverse();
    return follower;
  }

  /** Waits for the next line, or until the time runs out. An abort leaves it for the next call. */
  next(options?: CallOptions & { timeout?: undefined }): Promise<Logged>;
  next(options: WaitOptions): Promise<Logged | undefined>;
  async next(options?: WaitOptions): Promise<Logged | undefined> {
    const { signal, left } = nextOptions(options, this.#signal);
    for (;;) {
      for (let line = this.#lines.pop(); line; line = this.#lines.pop()) {
        if (this.#isNews(line)) return line;
      }
      this.#event ??= await this.#events.next({ signal, timeout: left() });
      const event = this.#event;
      if (event === undefined) return undefined;
      this.#lines = (await call(signal, () => this.#linesFor(event))).reverse();
      this.#completeUntil = event.at;
      this.#event = undefined;
    }
  }

  async #linesFor({ afterGap, agent, seq }: MailEvent): Promise<Logged[]> {
    if (afterGap) {
      const log = await this.#source.log(this.#filter);
      return log.filter(
        (it) => it.finishedAt === undefined || it.finishedAt >= this.#completeUntil,
      );
    }
    const line = await this.#source.logged(agent, seq, this.#filter);
    return line === null ? [] : [line];
  }

  #isNews({ agent, seq, at, fate, finishedAt, text }: Logged): boolean {
    // A finished message cannot change, though its text may be forgotten.
    const state = createHash("sha256").update(`${at} ${fate} ${finishedAt ?? text}`);
    const [key, digest] = [`${seq} ${agent}`, state.digest("base64")];
    const isNews = this.#shown.get(key) !== digest;
    this.#shown.delete(key);
    this.#shown.set(key, digest);
    const [oldest = key] = this.#shown.keys();
    if (this.#shown.size > REMEMBERED) this.#shown.delete(oldest);
    return isNews;
  }

  async *[Symbol.asyncIterator](): AsyncIterator<Logged> {
    for (;;) yield await this.next();
  }
}
