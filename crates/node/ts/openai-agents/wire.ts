// `Delivery` places mail in the Responses wire format, which the SDK's items only resemble. So it
// gets an outline of them in that format, and what it adds there is carried over.

import { type Addition, contentOf, type Item, type Part, withAddition } from "./items.js";

type WirePart = { type: string; text?: string; image_url?: string };
type WireContent = string | WirePart[];
/** Only the items that mail adds have no `type`. */
export type WireItem = {
  type?: string;
  role?: string;
  content?: WireContent;
  output?: WireContent;
  [field: string]: unknown;
};

export interface Placed {
  items: Item[];
  /** By the index of the item that it came with, which is -1 in an empty request. */
  additions: Map<number, Addition>;
}

export function toWire(item: Item): WireItem {
  const whole = contentOf(item);
  const content = Array.isArray(whole) ? whole.map(({ type, text }) => ({ type, text })) : whole;
  if ("role" in item) return { type: "message", role: item.role, content };

  const call = { call_id: "callId" in item ? item.callId : undefined };
  const result = { ...call, caller: "caller" in item ? item.caller : undefined };
  switch (item.type) {
    case "function_call":
      return { type: item.type, ...call, name: item.name, arguments: item.arguments };
    case "function_call_result":
      if (content === undefined) return { type: "file_output", ...result };
      return { type: "function_call_output", ...result, output: content };
    case "computer_call_result":
      return { type: "computer_call_output", ...result };
    case "hosted_tool_call": {
      const kinds = [item.name, item.providerData?.type];
      return { type: kinds.find((it) => /^mcp_approval_re(quest|sponse)$/.test(it)) ?? item.type };
    }
    default:
      return { type: item.type ?? "unknown", ...result };
  }
}

/** `items` with the mail that `edited`, which was their outline, has gained. */
export function fromWire(items: Item[], edited: WireItem[], images: boolean): Placed {
  const additions = new Map<number, Addition>();
  let index = -1;
  for (const wire of edited) {
    const item = wire.type ? items[++index] : undefined;
    const addition = item
      ? gainedBy(item, wire, images)
      : (additions.get(index) ?? { suffix: "", parts: [], after: [] });
    if (!item) addition.after.push(...messageOf(wire, images));
    if (addition.suffix || addition.parts.length || addition.after.length) {
      additions.set(index, addition);
    }
  }
  const placed = items.flatMap((item, index) => {
    const addition = additions.get(index);
    return addition ? withAddition(item, addition) : [item];
  });
  return { items: [...(additions.get(-1)?.after ?? []), ...placed], additions };
}

function gainedBy(item: Item, wire: WireItem, images: boolean): Addition {
  const [old, now] = [contentOf(item) ?? "", wire.content ?? wire.output ?? ""];
  if (typeof now === "string") return { suffix: now.slice(old.length), parts: [], after: [] };
  if (typeof old !== "string") {
    return { suffix: "", parts: partsOf(now.slice(old.length), images), after: [] };
  }
  // With images, the string has become the first part.
  const [text, parts] = textAndImages(now);
  return { suffix: text.slice(old.length), parts: partsOf(parts, images), after: [] };
}

function messageOf({ role, content = "" }: WireItem, images: boolean): Item[] {
  const [text, rest] = typeof content === "string" ? [content, []] : textAndImages(content);
  // The SDK has no developer's role.
  if (role !== "user") return [{ type: "message", role: "system", content: text }];
  const parts = partsOf(rest, images);
  if (!text && !parts.length) return [];
  return withAddition({ type: "message", role, content: "" }, { suffix: text, parts, after: [] });
}

function textAndImages(parts: WirePart[]): [string, WirePart[]] {
  return isLabel(parts, 0) ? ["", parts] : [parts[0]?.text ?? "", parts.slice(1)];
}

/** Each image of the mail follows a line that says whose it is. */
function isLabel(parts: WirePart[], index: number): boolean {
  return parts[index + 1]?.image_url !== undefined;
}

function partsOf(parts: WirePart[], images: boolean): Part[] {
  return parts.flatMap(({ text, image_url }, index): Part[] => {
    if (text === undefined)
      return images && image_url ? [{ type: "input_image", image: image_url }] : [];
    return images || !isLabel(parts, index) ? [{ type: "input_text", text }] : [];
  });
}
