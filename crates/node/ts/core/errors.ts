/** The package's errors. Bad input is a `TypeError` or a `RangeError` instead. */

import type { Fate } from "./types.js";

export class DriftGuardError extends Error {
  override name = "DriftGuardError";
}

/** The policy turned a valid message away. */
export class Refused extends DriftGuardError {
  override name = "Refused";
  declare readonly reason: "full" | "over_share" | "timed_out" | "too_large" | "closed";
}

/** Every mailbox of a `Mailboxes` is in use or holds mail. */
export class RegistryFull extends DriftGuardError {
  override name = "RegistryFull";
}

/** The store could not be read or written. */
export class StoreError extends DriftGuardError {
  override name = "StoreError";
  declare readonly kind: "down" | "busy" | "damaged" | "maybe_saved" | "other";
}

/** The wait for the answer to a question ended without one. */
export class Unanswered extends DriftGuardError {
  override name = "Unanswered";
  declare readonly reason: "timed_out" | "asked_back" | "unread";
  /** The question's number, for `waitForAnswer`. */
  declare readonly seq: number;
  /** With "asked_back": the number, in the asker's own mailbox, of the question to answer first. */
  declare readonly askedBack?: number;
  /** With "unread": how the question ended, unless its mailbox was removed. */
  declare readonly fate?: Fate;
}

const CLASSES = { DriftGuardError, RangeError, Refused, RegistryFull, StoreError, Unanswered };

/** The error that src/fault.rs describes. */
export function fromFault(json: string): Error {
  const fault: { class: keyof typeof CLASSES; message: string; fields: object | null } =
    JSON.parse(json);
  return Object.assign(new CLASSES[fault.class](fault.message), fault.fields);
}

/** The error to throw for one of the addon's. */
export function fromNative(error: unknown): Error {
  const { message } = error as Error;
  if (message.startsWith('{"class":')) return fromFault(message);
  return new DriftGuardError(`a bug in drift-guard stopped this call: ${message}`, {
    cause: error,
  });
}
