/** A store and a policy, between JavaScript's names and units and the addon's. */

import { fileURLToPath } from "node:url";
import { now } from "./calls.js";
import * as check from "./checks.js";
import { addon } from "./native.js";
import type { Settings } from "./types.js";

const DURATIONS = ["lease", "blockTimeout", "forgetAfter"];

function camelCase(name: string): string {
  return name.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase());
}

const NAMES = new Map(addon.settingNames().map((name) => [camelCase(name), name]));

/** The command line's store: `DRIFT_GUARD_STORE`, or a file in the user's state directory. */
export function defaultStore(): string {
  return now(() => addon.defaultStore());
}

export function location(store: unknown): string | undefined {
  if (store instanceof URL) return store.protocol === "file:" ? fileURLToPath(store) : store.href;
  return store == null ? undefined : check.text("store", store);
}

function asText(name: string, value: unknown): string {
  // The addon reads a bare number as seconds.
  if (typeof value === "number" && DURATIONS.includes(name)) {
    return `${check.duration(name, value) / 1000}`;
  }
  if (["string", "number", "boolean"].includes(typeof value)) return `${value}`;
  throw check.wrongType(name, "a string or a number", value);
}

/** Calls `open` with the settings as text. Its errors name them as JavaScript does. */
export function withSettings<T>(settings: object, open: (texts: Record<string, string>) => T): T {
  const given = Object.entries(settings).filter(([, value]) => value != null);
  for (const [name] of given) {
    if (name.includes("_") && NAMES.has(camelCase(name))) {
      throw new RangeError(`invalid setting: write "${name}" as "${camelCase(name)}"`);
    }
  }
  const texts = given.map(([name, value]) => [NAMES.get(name) ?? name, asText(name, value)]);
  try {
    return now(() => open(Object.fromEntries(texts)));
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    const names = new RegExp(`\\b(${[...NAMES.values(), "max_mailboxes"].join("|")})\\b`, "g");
    throw new RangeError(error.message.replace(names, camelCase));
  }
}

export function policyOf(json: string): Settings {
  const settings = Object.entries(JSON.parse(json));
  return Object.fromEntries(settings.map(([name, value]) => [camelCase(name), value]));
}
