/** Requests as JSON for the addon, and its edits made in a copy of the request. */

import { isAnyArrayBuffer, isUint8Array } from "node:util/types";

type Edit =
  | { op: "append"; pointer: string; text: string }
  | { op: "insert"; pointer: string; index: number; value: unknown }
  | { op: "remove"; pointer: string }
  | { op: "set"; pointer: string; value: unknown };

/** The addon reads 127 levels. No edit is made this deep. */
const DEEPEST = 100;

function isPlain(value: object): boolean {
  const prototype = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** As JSON would have it, but with null for bytes and for whatever JSON cannot hold. */
function asData(value: unknown, parents: object[]): unknown {
  if (typeof value === "bigint") return `${value}`;
  if (typeof value !== "object" || value === null) return value;
  const isBytes = ArrayBuffer.isView(value) || isAnyArrayBuffer(value);
  if (isBytes || parents.length > DEEPEST || parents.includes(value)) return null;
  if (!Array.isArray(value) && (!isPlain(value) || "toJSON" in value)) {
    try {
      return asData(JSON.parse(JSON.stringify(value)), parents);
    } catch {
      return null;
    }
  }
  parents.push(value);
  const data = Array.isArray(value)
    ? value.map((item) => asData(item, parents))
    : Object.fromEntries(
        Object.entries(value).map(([key, it]) => [key, fieldAsData(key, it, parents)]),
      );
  parents.pop();
  return data;
}

/** Bedrock's JSON has base64 where the AWS SDK has bytes. A retry finds its own image by that. */
function fieldAsData(key: string, value: unknown, parents: object[]): unknown {
  if (key !== "bytes" || !isUint8Array(value)) return asData(value, parents);
  return Buffer.from(value.buffer, value.byteOffset, value.byteLength).toString("base64");
}

/** The AWS SDK takes an image's own bytes. It would encode base64 a second time. */
function forAws(part: unknown): unknown {
  const { image } = part as { image?: { source?: { bytes?: unknown } } };
  const bytes = image?.source?.bytes;
  if (typeof bytes !== "string") return part;
  return { image: { ...image, source: { bytes: Buffer.from(bytes, "base64") } } };
}

/** Gemini takes one object in place of a list. It stays the caller's own, in a list or out of it. */
function replacing(old: unknown, value: unknown): unknown {
  const isLone = (it: unknown) => typeof it === "object" && it !== null && !Array.isArray(it);
  if (Array.isArray(value) && isLone(asData(old, []))) return [old];
  return Array.isArray(old) && isLone(value) ? old[0] : value;
}

export function toJson(value: unknown): string {
  return JSON.stringify(asData(value, [])) ?? "null";
}

/** A request for the addon, and whether it was JSON text already. */
export function forAddon(request: unknown): [json: string, isText: boolean] {
  return typeof request === "string" ? [request, true] : [toJson(request), false];
}

/** A copy of `request` with the addon's edits. It shares all that they leave alone. */
export function edited<Request>(request: Request, fromAddon: string): Request {
  if (typeof request === "string") return fromAddon as Request;
  const edits: Edit[] = JSON.parse(fromAddon);
  return edits.reduce((node, edit) => {
    const path = edit.pointer
      .split("/")
      .map((it) => it.replaceAll("~1", "/").replaceAll("~0", "~"));
    return withEdit(node, path.slice(1), edit) as Request;
  }, request);
}

function withEdit(original: unknown, [key, ...below]: string[], edit: Edit): unknown {
  const { toJSON } = (original ?? {}) as { toJSON?: unknown };
  const node = typeof toJSON === "function" ? toJSON.call(original) : original;
  if (key === undefined) {
    if (edit.op === "append") return node + edit.text;
    if (edit.op === "insert") return node.toSpliced(edit.index, 0, forAws(edit.value));
    return edit.op === "set" ? replacing(original, edit.value) : node;
  }
  const removes = edit.op === "remove" && below.length === 0;
  if (Array.isArray(node)) {
    const index = Number(key);
    return removes
      ? node.toSpliced(index, 1)
      : node.with(index, withEdit(node[index], below, edit));
  }
  const copy = { ...node, [key]: withEdit(node[key], below, edit) };
  if (removes) delete copy[key];
  // The copy of a Map or an Error would be a broken one.
  const isOrdinary = Object.prototype.toString.call(node) === "[object Object]";
  return isOrdinary ? Object.setPrototypeOf(copy, Object.getPrototypeOf(node)) : copy;
}
