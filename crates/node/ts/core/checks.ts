/** Checking arguments, for callers whose types nobody has checked. */

import { now } from "./calls.js";
import { addon } from "./native.js";

/** Reads the value that was given as `name`, or throws. */
export type Check<T> = (name: string, value: unknown) => T;

export function wrongType(name: string, wanted: string, value: unknown): TypeError {
  const isObject = typeof value === "object" && value !== null;
  const found = isObject ? (value.constructor?.name ?? "Object") : typeof value;
  return new TypeError(`${name} must be ${wanted}, not ${value === null ? "null" : found}`);
}

export const text: Check<string> = (name, value) => {
  if (typeof value !== "string") throw wrongType(name, "a string", value);
  return value;
};

export const flag: Check<boolean> = (name, value) => {
  if (typeof value !== "boolean") throw wrongType(name, "true or false", value);
  return value;
};

/** A message's number, or how many. */
export const count: Check<number> = (name, value) => {
  if (typeof value !== "number") throw wrongType(name, "a number", value);
  if (!Number.isSafeInteger(value) || value < 0) {
    throw new RangeError(`invalid ${name}: ${value} is not a whole number from 0 up`);
  }
  return value;
};

/** In milliseconds. */
export const duration: Check<number> = (name, value) => {
  if (typeof value === "string") return now(() => addon.milliseconds(name, value));
  if (typeof value !== "number") throw wrongType(name, 'milliseconds or text like "30s"', value);
  if (!Number.isFinite(value) || value < 0) {
    throw new RangeError(`invalid ${name}: ${value} is not a duration`);
  }
  return value;
};

/** A deadline minus the time is often just below zero, so that counts as zero. */
export const timeout: Check<number | undefined> = (name, value) => {
  if (value === Number.POSITIVE_INFINITY) return undefined;
  return typeof value === "number" && value < 0 ? 0 : duration(name, value);
};

export const signal: Check<AbortSignal> = (name, value) => {
  if (typeof (value as AbortSignal).throwIfAborted !== "function") {
    throw wrongType(name, "an AbortSignal", value);
  }
  return value as AbortSignal;
};

export function list<T>(check: Check<T>): Check<T[]> {
  return (name, value) => {
    if (!Array.isArray(value)) throw wrongType(name, "an array", value);
    return Array.from(value, (item, index) => check(`${name}[${index}]`, item));
  };
}

/** One string, or several. */
export const texts: Check<string[]> = (name, value) =>
  Array.isArray(value) ? list(text)(name, value) : [text(name, value)];

export const record: Check<Record<string, unknown>> = (name, value) => {
  if (Object.prototype.toString.call(value) !== "[object Object]") {
    throw wrongType(name, "an object", value);
  }
  return value as Record<string, unknown>;
};

export type Checked<Checks extends Record<string, Check<unknown>>> = {
  [Name in keyof Checks]?: ReturnType<Checks[Name]>;
};

/** Reads a call's options. One that is unknown is an error, and one that is null is absent. */
export function options<Checks extends Record<string, Check<unknown>>>(
  given: unknown,
  checks: Checks,
): Checked<Checks> {
  const read: Record<string, unknown> = {};
  for (const [name, value] of Object.entries(record("the options", given ?? {}))) {
    const check = Object.hasOwn(checks, name) ? checks[name] : undefined;
    if (check === undefined) {
      const known = Object.keys(checks).join(", ");
      throw new TypeError(`${JSON.stringify(name)} is no option here; expected one of: ${known}`);
    }
    if (value != null) read[name] = check(name, value);
  }
  return read as Checked<Checks>;
}

/** For a call with no other option. */
export function signalOf(given: unknown): AbortSignal | undefined {
  return options(given, { signal }).signal;
}

/** The options of a wait. */
export const WAIT = { signal, timeout };
