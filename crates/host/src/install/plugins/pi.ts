// pi. A block joins the last message of one request, and is saved there once the model has answered.

import type {
  ContextEvent,
  ExtensionAPI,
  ExtensionContext,
  SessionBoundaryDraft,
  SessionEntry,
  TurnEndEvent,
} from "@earendil-works/pi-coding-agent";
import { type Agent, type Commands, Hook, holds, owners, WAKE_PROMPT } from "./hook.ts";

declare const COMMANDS: Commands;

const NAME = "drift-guard";
const WAKE = { customType: NAME, content: WAKE_PROMPT, display: true };

type Message = ContextEvent["messages"][number];
type Carrier = Extract<Message, { role: "user" | "toolResult" | "custom" }>;

/** The request under way. */
interface Request {
  mail?: { block: string; carrier: Carrier };
  lostItsBlock?: boolean;
  hasOutput?: boolean;
  status?: number;
}

export default function driftGuard(pi: ExtensionAPI): void {
  let hook: Hook | undefined;
  let request: Request | undefined;
  let hasStopped = false;

  pi.on("session_start", async ({ reason }, ctx) => {
    // This also keeps the mail from a subagent that an extension runs in this process.
    if (owners().has(NAME)) return;
    hook = new Hook(COMMANDS.hook, agentOf(pi, ctx));
    owners().set(NAME, hook);
    await hook.start(reason === "new" ? "clear" : reason === "startup" ? reason : "resume");
    hook.waitForMail();
    const [command, ...args] = COMMANDS.mcp ?? [];
    if (command) pi.registerMcpServer(NAME, { command, args, exposure: "direct" });
  });

  pi.on("session_shutdown", async () => {
    if (!hook) return;
    owners().delete(NAME);
    const ended = hook.end();
    hook = undefined;
    await ended;
  });

  pi.on("message_start", ({ message }) => {
    if (message.role === "user") hook?.userSpoke();
  });

  // Summaries do not pass through here. An edit at `context` would make pi merge its system
  // messages, and so lose the provider's cache.
  pi.on("context_with_system", async ({ messages }) => {
    const index = messages.findLastIndex(({ role }) => role !== "system");
    const carrier = messages[index];
    if (!hook || !canCarry(carrier)) return undefined;
    hasStopped = false;
    const block = await hook.beforeRequest(carrier.role === "toolResult");
    request = block ? { mail: { block, carrier } } : {};
    if (!block) return undefined;
    return { messages: messages.with(index, { ...carrier, content: withBlock(carrier, block) }) };
  });

  // Another extension may have shortened it.
  pi.on("before_provider_request", ({ payload }) => {
    if (request?.mail) request.lostItsBlock ??= !holds(payload, request.mail.block);
  });

  pi.on("after_provider_response", ({ status }) => {
    if (request) request.status = status;
  });

  pi.on("message_update", ({ assistantMessageEvent: event }) => {
    if (request && "delta" in event && event.delta) request.hasOutput = true;
  });

  // The first moment at which an extension can edit the saved conversation.
  pi.on("turn_end", async (event) => {
    const { message } = event;
    if (!hook || !request || message.role !== "assistant") return undefined;
    const { mail, lostItsBlock, hasOutput, status } = request;
    request = undefined;
    const hasFailed = message.stopReason === "error" || message.stopReason === "aborted";
    if (lostItsBlock || (hasFailed && !hasOutput)) {
      await hook.failed(status ?? statusIn(message.errorMessage), message.errorMessage);
      return undefined;
    }
    await hook.answered();
    return mail && { entries: [...event.entries, saved(event, mail.carrier, mail.block)] };
  });

  pi.on("session_before_compact", ({ preparation, branchEntries }) => {
    if (!hook) return;
    const blocks = savedBlocks(branchEntries);
    for (const key of ["messagesToSummarize", "turnPrefixMessages"] as const) {
      preparation[key] = preparation[key].flatMap((message) => withMailApart(message, blocks));
    }
  });

  pi.on("agent_before_settle", async (event) => {
    if (!hook || event.outcome !== "completed" || event.continue) return undefined;
    hasStopped = !(await hook.stop(true));
    if (hasStopped) return undefined;
    return { entries: [...event.entries, { type: "custom_message", ...WAKE }], continue: true };
  });

  pi.on("agent_settled", async () => {
    if (!hasStopped) await hook?.stop(false);
    hasStopped = false;
  });
}

function agentOf(pi: ExtensionAPI, ctx: ExtensionContext): Agent {
  return {
    directory: ctx.cwd,
    session: ctx.sessionManager.getSessionId(),
    canWake: ctx.hasUI,
    isIdle: () => ctx.isIdle(),
    startRun: () => pi.sendMessage(WAKE, { triggerTurn: true }),
    show(text, isProblem) {
      if (ctx.hasUI) ctx.ui.notify(text, isProblem ? "warning" : "info");
      else console.error(text);
    },
  };
}

function canCarry(message: Message | undefined): message is Carrier {
  return message?.role === "user" || message?.role === "toolResult" || message?.role === "custom";
}

function withBlock({ content }: Carrier, block: string) {
  const parts = typeof content === "string" ? [{ type: "text" as const, text: content }] : content;
  // Some providers join the parts with nothing between them.
  return [...parts, { type: "text" as const, text: `\n${block}` }];
}

/** The entry that keeps the block where the model read it. */
function saved(turn: TurnEndEvent, carrier: Carrier, block: string): SessionBoundaryDraft {
  const callOf = (message: Message) => ("toolCallId" in message ? message.toolCallId : undefined);
  const isCarrier = (message: Message) =>
    message.role === carrier.role &&
    callOf(message) === callOf(carrier) &&
    // A custom message gets another time when it is saved.
    (message.role === "custom"
      ? holds(message, WAKE_PROMPT) && holds(carrier, WAKE_PROMPT)
      : message.timestamp === carrier.timestamp);
  const entry = turn.context.contextEntries.findLast((it) => it.messages.some(isCarrier));
  const original = entry?.messages.find(isCarrier);
  // Another extension made that message, perhaps for this request alone.
  if (!entry || !canCarry(original)) {
    return { type: "custom_message", customType: NAME, content: block, display: false };
  }
  const replacement = { content: withBlock(original, block) };
  return { type: "context_edit", targetId: entry.sourceEntry.id, replacement };
}

/** The texts that `saved` has added. A tool's own output may look like one. */
function savedBlocks(entries: SessionEntry[]): Set<string> {
  const texts = entries.flatMap((entry) => {
    const last = entry.type === "context_edit" && entry.replacement?.content.at(-1);
    return typeof last === "object" && last.type === "text" ? [last.text] : [];
  });
  return new Set(texts.filter((text) => text.startsWith(`\n[${NAME}`)));
}

/** A summary gets only the start of a long result, so for it the mail is a message of its own. */
function withMailApart(message: Message, blocks: Set<string>): Message[] {
  if (message.role !== "toolResult") return [message];
  const mail = message.content.filter((part) => part.type === "text" && blocks.has(part.text));
  if (mail.length === 0) return [message];
  const result = { ...message, content: message.content.filter((part) => !mail.includes(part)) };
  return [result, { role: "user", content: mail, timestamp: message.timestamp }];
}

/** Not every provider reports its responses, but most put the status first in an error. */
function statusIn(error: string | undefined): number | undefined {
  return Number(error?.match(/^\d{3}\b/)?.[0]) || undefined;
}
