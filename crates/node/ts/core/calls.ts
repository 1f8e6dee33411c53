/** Making the addon's calls: their errors, their warnings, and an abort. */

import { onAbort } from "./abort.js";
import { fromNative, StoreError } from "./errors.js";
import { addon, type Loan, type Source, type Wait } from "./native.js";

/** The most that `setTimeout` takes. */
const LONGEST_SLEEP = 2 ** 31 - 1;

export function warn(text: string): void {
  process.emitWarning(text, "DriftGuardWarning");
}

/** Makes a call that does no I/O. */
export function now<T>(start: () => T): T {
  try {
    return start();
  } catch (error) {
    throw fromNative(error);
  }
}

/**
 * Starts a call, unless the signal is aborted already. An abort rejects at once, while the call runs
 * to its end. `undo` is called at the abort, so what it starts runs before any later call.
 */
export async function call<T>(
  signal: AbortSignal | undefined,
  start: () => Promise<T>,
  undo?: () => void,
): Promise<T> {
  signal?.throwIfAborted();
  let stopListening = (): void => {};
  try {
    const result = await new Promise<T>((resolve, reject) => {
      start().finally(passOnWarnings).then(resolve, reject);
      stopListening = onAbort(signal, () => {
        undo?.();
        reject(signal?.reason);
      });
    });
    // An abort that came after the result has undone it.
    signal?.throwIfAborted();
    return result;
  } catch (error) {
    // Made here, so that its stack leads to the caller.
    throw signal?.aborted ? signal.reason : fromNative(error);
  } finally {
    stopListening();
  }
}

function passOnWarnings(): void {
  addon.takeWarnings().forEach(warn);
}

/** Starts a call that nobody waits for. If the store fails, the mailbox's next call tells it. */
export function report(start: () => Promise<void>): void {
  call(undefined, start).catch((error: Error) => warn(error.message));
}

/**
 * Fills a new loan with `take`, and gives both to `keep`. An abort or an error releases the loan, so
 * the mail is pending again for any later call.
 */
export async function borrow<T, U>(
  lender: Source,
  signal: AbortSignal | undefined,
  take: (loan: Loan) => Promise<T>,
  keep: (taken: T, loan: Loan) => U | Promise<U>,
): Promise<U> {
  signal?.throwIfAborted();
  const loan = lender.loan();
  const release = (): void => report(() => loan.release());
  const stopListening = onAbort(signal, release);
  try {
    const taken = await take(loan);
    // Nothing is awaited from here on, so the caller gets the mail only if it was not released.
    signal?.throwIfAborted();
    return keep(taken, loan);
  } catch (error) {
    release();
    throw error;
  } finally {
    stopListening();
  }
}

/** A `keep` for mail that is now the caller's for good. */
export function commit<T>(taken: T, loan: Loan): T {
  report(() => loan.commit());
  return taken;
}

/** Looks, and sleeps until the mailbox changes or the time is up, for as long as it takes. */
export async function until<T>(signal: AbortSignal | undefined, wait: Wait<T>): Promise<T> {
  let timer: NodeJS.Timeout | undefined;
  try {
    for (;;) {
      const step = await call(signal, () => wait.look());
      if (typeof step !== "number") return step[0];
      timer = setTimeout(() => wait.wake(), Math.min(Math.ceil(step), LONGEST_SLEEP));
      await call(signal, () => wait.sleep());
      clearTimeout(timer);
    }
  } finally {
    clearTimeout(timer);
    wait.end();
  }
}

/** Warns of a failure of the store, so that the agent goes on and its mail waits. */
export async function despiteAnOutage<T>(name: string, called: Promise<T>): Promise<T | undefined> {
  try {
    return await called;
  } catch (error) {
    if (!(error instanceof StoreError)) throw error;
    warn(`mail for ${JSON.stringify(name)} waits until its store is back: ${error.message}`);
    return undefined;
  }
}
