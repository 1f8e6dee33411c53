/** What adapters remember of conversations in this process. The longest unused is forgotten first. */

const MOST_BYTES = 32 << 20;

const kept = new Map<string, { value: unknown; bytes: number }>();
let total = 0;

export function recall(key: string): unknown {
  const entry = kept.get(key);
  if (entry) remember(key, entry.value, entry.bytes);
  return entry?.value;
}

export function remember(key: string, value: unknown, bytes: number): void {
  forget(key);
  kept.set(key, { value, bytes });
  total += bytes;
  for (const oldest of kept.keys()) {
    if (total <= MOST_BYTES) break;
    forget(oldest);
  }
}

export function forget(key: string): void {
  total -= kept.get(key)?.bytes ?? 0;
  kept.delete(key);
}
