// Reading and editing LangChain's messages. Each edit returns copies.

import {
  type BaseMessage,
  type BaseMessageLike,
  coerceMessageLikeToMessage,
  HumanMessage,
  type MessageContent,
} from "@langchain/core/messages";
import { type At, appendBlock, type Block } from "../index.js";

export type Messages = readonly BaseMessage[];
type Parts = Exclude<MessageContent, string>;

export function textsOf(messages: Messages): string[] {
  return messages
    .flatMap(({ content }) => partsOf(content))
    .flatMap((part) => (typeof part.text === "string" ? [part.text] : []));
}

function partsOf(content: MessageContent): Parts {
  if (typeof content !== "string") return content;
  return content ? [{ type: "text", text: content }] : [];
}

/** What follows the model's last turn. */
export function unanswered(messages: Messages): Messages {
  const start = messages.findLastIndex(({ type }) => type === "ai") + 1;
  return messages.slice(start).filter(({ type }) => type !== "system");
}

/** All that is in the user's role since the model's last turn, but the labels of images. */
export function saidIn(messages: Messages): string {
  const texts = textsOf(unanswered(messages).filter(({ type }) => type === "human"));
  return texts.filter((text) => !text.startsWith("[drift-guard: attachment ")).join("\n");
}

/** Whether one is a copy of the other, perhaps with other content. */
export function isSame(one: BaseMessage, other: BaseMessage): boolean {
  const identity = (it: BaseMessage): unknown => ("tool_call_id" in it ? it.tool_call_id : it.id);
  return one === other || (identity(one) !== undefined && identity(one) === identity(other));
}

export function toolCallsOf(message: BaseMessage | undefined): { name: string }[] {
  return (message as { tool_calls?: { name: string }[] } | undefined)?.tool_calls ?? [];
}

/** What the conversation ends with. Undefined in the middle of a tool batch. */
export function boundary(messages: Messages): At | undefined {
  const tail = unanswered(messages);
  // A prompt can follow a call whose tool threw.
  if (tail.length > 0 && tail.at(-1)?.type !== "tool") return "prompt";
  const calls = toolCallsOf(messages.findLast(({ type }) => type === "ai"));
  if (calls.length > tail.filter(({ type }) => type === "tool").length) return undefined;
  return tail.length > 0 ? "tools" : "answer";
}

export function withContent(message: BaseMessage, content: MessageContent): BaseMessage {
  const fields = Object.entries(message).filter(([key]) => !/^(lc_|type$)/.test(key));
  const Message = message.constructor as new (fields: object) => BaseMessage;
  return new Message({ ...Object.fromEntries(fields), content });
}

/** Takes `text` out of what follows the model's last turn. */
export function without(messages: Messages, text: string): Messages {
  const cut = (old: string): string => {
    // The last, since a look-alike before it may start in the same way.
    const start = old.lastIndexOf(text);
    return start < 0
      ? old
      : old.slice(0, start).replace(/\n$/, "") + old.slice(start + text.length);
  };
  const host = unanswered(messages).findLast((it) => textsOf([it]).join().includes(text));
  if (!host) return messages;
  const content =
    typeof host.content === "string"
      ? cut(host.content)
      : host.content
          .map((part) => (typeof part.text === "string" ? { ...part, text: cut(part.text) } : part))
          .filter((part) => part.text !== "");
  return messages.map((it) => (it === host ? withContent(host, content as MessageContent) : it));
}

/** Adds a block and its images. For messages that will be saved, `id` is that of a new one. */
export function placed(messages: Messages, block: Block, id?: string): Messages {
  const texts = textsOf(unanswered(messages));
  const images = block.images
    .filter(({ label }) => !texts.includes(label))
    .flatMap(({ label, dataUrl }) => [
      { type: "text", text: label },
      { type: "image_url", image_url: { url: dataUrl } },
    ]);
  const withText = extended(messages, block.site === "tool_result_appendix", id, (old) => {
    if (typeof old !== "string") return [...old, { type: "text", text: block.text }];
    return old ? appendBlock(old, block) : block.text;
  });
  if (images.length === 0) return withText;
  // In the user's role, since many of LangChain's models take no image in a tool result.
  return extended(withText, false, id, (old) => [...partsOf(old), ...images]);
}

/** Joins a user message that is there, since some servers refuse two in a row. */
function extended(
  messages: Messages,
  inResult: boolean,
  id: string | undefined,
  extend: (old: MessageContent) => MessageContent,
): Messages {
  const tail = unanswered(messages);
  const result = inResult ? tail.findLast(({ type }) => type === "tool") : undefined;
  const host = result ?? (tail.at(-1)?.type === "human" ? tail.at(-1) : undefined);
  // Without an id, the graph would add the copy beside the message instead of replacing it.
  if (!host || (id && !host.id))
    return [...messages, new HumanMessage({ id, content: extend("") })];
  return messages.map((it) => (it === host ? withContent(host, extend(host.content)) : it));
}

const listIn = (value: unknown): BaseMessageLike[] => Object(value).__overwrite__ ?? value ?? [];

/** Whether the model has said anything. A stream that closes at once gives an empty message. */
export function isAnAnswer(message: BaseMessage): boolean {
  const saysWhyItEnded = Object.entries(message.response_metadata ?? {}).some(
    ([key, value]) => (/(finish|stop|done)_?reason/i.test(key) && value) || value === "completed",
  );
  return message.content.length > 0 || toolCallsOf(message).length > 0 || saysWhyItEnded;
}

/** The messages in a node's update, in any of the forms that LangGraph takes. */
export function messagesIn(update: unknown): BaseMessage[] {
  const writes = Array.isArray(update) ? update : Object.entries(update ?? {});
  return writes
    .flatMap(([key, value]): BaseMessageLike[] => (key === "messages" ? listIn(value) : []))
    .map(coerceMessageLikeToMessage);
}
