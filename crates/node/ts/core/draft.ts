/** From the arguments of a send to the message that the addon takes. */

import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { isUint8Array } from "node:util/types";
import * as check from "./checks.js";
import type { Draft } from "./native.js";

const label: check.Check<string> = (name, value) =>
  typeof value === "number" ? `${value}` : check.text(name, value);

const attachment: check.Check<Draft["attachments"][number]> = (place, value) => {
  // Resolved now, since the directory may have changed when the file is read.
  if (typeof value === "string") return resolve(value);
  if (value instanceof URL) return fileURLToPath(value);
  if (typeof value !== "object" || value === null || !("name" in value)) {
    throw check.wrongType(place, "a path or { name, content }", value);
  }
  const given = "content" in value ? value.content : undefined;
  if (given === undefined && "size" in value) {
    throw new TypeError(`${place} is from a listing, and has no content (get it with show)`);
  }
  const content = typeof given === "string" ? Buffer.from(given) : given;
  if (!isUint8Array(content)) {
    throw check.wrongType(`${place}.content`, "a string or a Uint8Array", content);
  }
  return { name: check.text(`${place}.name`, value.name), content };
};

const answers: check.Check<Draft["answers"]> = (name, value) => {
  const { agent, seq, text } = check.record(name, value);
  return {
    agent: check.text(`${name}.agent`, agent),
    seq: check.count(`${name}.seq`, seq),
    text: check.text(`${name}.text`, text),
  };
};

const FIELDS = {
  sender: check.text,
  kind: check.text,
  id: label,
  key: label,
  urgent: check.flag,
  ttl: check.duration,
  question: check.flag,
  attachments: check.list(attachment),
};

/** Reads a text with its fields, or a whole message. `others` are the call's own options. */
export function compose<Others extends Record<string, check.Check<unknown>>>(
  message: unknown,
  given: unknown,
  others: Others,
): [Draft, check.Checked<Others>] {
  const isWhole = typeof message === "object" && message !== null && "text" in message;
  const options = check.options(given, isWhole ? others : { ...FIELDS, ...others });
  const fields = isWhole
    ? check.options(message, { ...FIELDS, text: check.text, answers })
    : { ...options, text: message };
  const draft = { attachments: [], ...fields, text: check.text("text", fields.text) };
  return [draft as unknown as Draft, options];
}
