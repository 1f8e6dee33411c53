/** Choosing from the log of who said what to whom. */

import { call } from "./calls.js";
import * as check from "./checks.js";
import type { Filter, Source } from "./native.js";
import type { Logged } from "./types.js";

const moment: check.Check<number> = (name, value) => {
  if (typeof value === "string") return Date.now() - check.duration(name, value);
  if (typeof value !== "number" && !(value instanceof Date)) {
    throw check.wrongType(name, 'a Date, milliseconds since 1970, or a time ago like "10m"', value);
  }
  if (Number.isNaN(+value)) throw new RangeError(`invalid ${name}: ${value} is not a time`);
  return +value;
};

export function readFilter(given: unknown): [Filter, AbortSignal | undefined] {
  const { sender, since, until, last, signal } = check.options(given, {
    sender: check.texts,
    since: moment,
    until: moment,
    last: check.count,
    signal: check.signal,
  });
  if (sender?.length === 0) {
    throw new RangeError("invalid sender: there is none (leave it out for all)");
  }
  if (since !== undefined && until !== undefined && since > until) {
    throw new RangeError("the range is reversed: since is after until");
  }
  return [{ senders: sender ?? [], since, until, last }, signal];
}

export async function readLog(source: Source, given: unknown): Promise<Logged[]> {
  const [filter, signal] = readFilter(given);
  return call(signal, () => source.log(filter));
}
