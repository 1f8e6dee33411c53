/** `Events`: a subscription, as an asynchronous iterable. */

import { call, until } from "./calls.js";
import * as check from "./checks.js";
import type * as native from "./native.js";
import type { CallOptions, MailEvent, WaitOptions } from "./types.js";

export interface EventsOptions extends CallOptions {
  /** The `position` of an earlier event, or "oldest" for all that the log still has. */
  since?: string | undefined;
}

/** Reads the options of a `next`. Its signal defaults to that of the subscription. */
export function nextOptions(
  given: unknown,
  own: AbortSignal | undefined,
): { signal: AbortSignal | undefined; left(): number | undefined } {
  const { signal = own, timeout } = check.options(given, check.WAIT);
  own?.throwIfAborted();
  signal?.throwIfAborted();
  const start = performance.now();
  const left = () => timeout && Math.max(0, timeout - (performance.now() - start));
  return { signal, left };
}

/**
 * The changes of messages' fates, in order. `for await` waits for each, until the signal that it was
 * made with is aborted.
 *
 * It needs no closing, and it lives through an outage of the store.
 */
export class Events implements AsyncIterable<MailEvent> {
  readonly #native: native.Events;
  readonly #signal: AbortSignal | undefined;

  private constructor(events: native.Events, signal: AbortSignal | undefined) {
    this.#native = events;
    this.#signal = signal;
  }

  /** @internal */
  static async of(source: native.Source, options: EventsOptions | undefined): Promise<Events> {
    const { since, signal } = check.options(options, { since: check.text, signal: check.signal });
    return new Events(await call(signal, () => source.events(since)), signal);
  }

  /** Pass it as `since` to go on from here, in any process. */
  get position(): string {
    return this.#native.position();
  }

  /** Waits for the next event, or until the time runs out. An abort leaves it for the next call. */
  next(options?: CallOptions & { timeout?: undefined }): Promise<MailEvent>;
  next(options: WaitOptions): Promise<MailEvent | undefined>;
  async next(options?: WaitOptions): Promise<MailEvent | undefined> {
    const { signal, left } = nextOptions(options, this.#signal);
    for (;;) {
      const event = this.#native.pop();
      if (event !== null) return event;
      if (!(await until(signal, this.#native.fill(left())))) return undefined;
    }
  }

  async *[Symbol.asyncIterator](): AsyncIterator<MailEvent> {
    for (;;) yield await this.next();
  }
}
