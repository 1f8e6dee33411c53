/** Listening to a signal that many calls share, without Node's warning of too many listeners. */

const WAITING = new WeakMap<AbortSignal, Set<() => void>>();

function tellAll(this: AbortSignal): void {
  for (const listener of WAITING.get(this) ?? []) listener();
}

/** Calls `listener` at an abort. Returns a function that stops listening. */
export function onAbort(signal: AbortSignal | undefined, listener: () => void): () => void {
  if (signal === undefined) return () => {};
  const listeners = WAITING.get(signal) ?? new Set();
  WAITING.set(signal, listeners.add(listener));
  signal.addEventListener("abort", tellAll);
  return () => {
    listeners.delete(listener);
    if (listeners.size === 0) signal.removeEventListener("abort", tellAll);
  };
}
