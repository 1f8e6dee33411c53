// OpenCode. A block joins the last message of one request, and is saved there once the model has
// begun to answer. All the sessions of a directory are one agent, whose mail goes to the one that
// was last given a prompt. It begins with its first prompt, since OpenCode also loads plugins for
// commands and directories that run no model.

import { randomUUID } from "node:crypto";
import { homedir } from "node:os";
import { join } from "node:path";
import type { Hooks, PluginInput } from "@opencode-ai/plugin";
import type { Message, Part, UserMessage } from "@opencode-ai/sdk";
import type { Event } from "@opencode-ai/sdk/v2";
import { type Commands, Hook, holds, owners, WAKE_PROMPT } from "./hook.ts";

declare const COMMANDS: Commands;

const NAME = "drift-guard";
/** These exit, or belong to an editor, when a run is over. */
const HEADLESS_COMMANDS = ["run", "acp"];
const ANSWERED = ["stop", "tool-calls", "length"];

type Messages = { info: Message; parts: Part[] }[];
/** A block, and the new or changed part that has it. */
type Mail = { block: string; part: Part };

class OpenCode {
  private readonly hook: Hook;
  private readonly client: PluginInput["client"];
  private readonly isHeadless = process.argv.slice(2).some((it) => HEADLESS_COMMANDS.includes(it));
  /** The last prompt, which names the session, the model and OpenCode's own agent. */
  private prompt: UserMessage | undefined;
  private request: { messages: Messages; mail: Mail | undefined } | undefined;
  /** OpenCode may have loaded the next request's messages before these were saved. */
  private unsaved: Mail[] = [];
  private hasStarted = false;
  private isBusy = false;
  private isCompacting = false;
  private hasFinalAnswer = false;

  constructor({ client, directory }: PluginInput) {
    this.client = client;
    const data = process.env.XDG_DATA_HOME || join(homedir(), ".local", "share");
    this.hook = new Hook(COMMANDS.hook, {
      directory,
      session: randomUUID(),
      readableDirectory: join(data, "opencode", "tool-output"),
      canWake: !this.isHeadless,
      isIdle: () => !this.isBusy,
      startRun: () => this.startRun(),
      show: (message, isProblem) => {
        if (this.isHeadless) return console.error(message);
        const body = { message, variant: isProblem ? "warning" : "info" } as const;
        client.tui.showToast({ body }).catch(() => {});
      },
    });
  }

  async onPrompt(prompt: UserMessage, parts: Part[]): Promise<void> {
    if (!this.isIn(prompt.sessionID)) {
      const { data: session } = await this.client.session.get({ path: { id: prompt.sessionID } });
      // A subagent's.
      if (!session || session.parentID) return;
      void this.hook.start(this.hasStarted ? "clear" : "startup");
      this.hasStarted = true;
      this.request = undefined;
      this.unsaved = [];
      this.isCompacting = false;
    }
    this.prompt = prompt;
    if (!parts.some((it) => it.type === "text" && it.text === WAKE_PROMPT)) this.hook.userSpoke();
  }

  onCompaction(session: string): void {
    if (!this.isIn(session)) return;
    this.isCompacting = true;
    this.fail();
  }

  async onRequest(messages: Messages): Promise<void> {
    const last = messages.at(-1);
    // A summary's messages can be none.
    if (last && !this.isIn(last.info.sessionID)) return;
    this.unsaved = this.unsaved.filter((mail) => put(mail, messages));
    const isSummary = this.isCompacting;
    this.isCompacting = false;
    if (isSummary) messages.splice(0, messages.length, ...messages.flatMap(withMailApart));
    if (isSummary || !last) return;

    this.fail();
    this.isBusy = true;
    this.hasFinalAnswer = false;
    const isPrompt = last.info.role === "user";
    const carrier = isPrompt ? lastSaved(last.parts) : last.parts.findLast(isTool);
    if (!carrier || !(isPrompt || withBlock(carrier, ""))) return;
    const block = await this.hook.beforeRequest(!isPrompt);
    const part = block && (isPrompt ? partAfter(carrier, block) : withBlock(carrier, block));
    const mail = block && part ? { block, part } : undefined;
    if (mail) put(mail, messages);
    this.request = { messages, mail };
  }

  onEvent({ type, properties }: Event): void {
    if (!("sessionID" in properties) || !this.isIn(properties.sessionID)) return;
    if (type === "message.part.delta" && properties.delta) {
      this.onOutput(properties.messageID);
    } else if (type === "message.part.updated") {
      const { part } = properties;
      const isAnswered = part.type === "step-finish" && ANSWERED.includes(part.reason);
      if (part.type === "tool" || isAnswered) this.onOutput(part.messageID);
      if (part.type === "step-finish") this.hasFinalAnswer = part.reason === "stop";
    } else if (type === "session.error") {
      const { error } = properties;
      this.hasFinalAnswer = false;
      if (error?.name !== "APIError") this.fail();
      else this.fail(error.data.statusCode, error.data.responseBody ?? error.data.message);
    } else if (type === "session.status") {
      const wasBusy = this.isBusy;
      this.isBusy = properties.status.type !== "idle";
      if (wasBusy && !this.isBusy) void this.onIdle();
    } else if (type === "session.deleted") {
      this.prompt = undefined;
    }
  }

  async end(): Promise<void> {
    if (this.hasStarted) await this.hook.end();
  }

  private isIn(session: unknown): boolean {
    return this.prompt !== undefined && session === this.prompt.sessionID;
  }

  /** A title is written into no message, and a summary only after its request was given up. */
  private onOutput(message: string): void {
    if (!this.request || this.request.messages.some(({ info }) => info.id === message)) return;
    const { messages, mail } = this.request;
    // Another plugin may have shortened it.
    if (mail && !holds(messages, mail.block)) {
      this.fail();
      return;
    }
    this.request = undefined;
    if (mail) this.unsaved.push(mail);
    void this.hook.answered(mail && (() => this.save(mail.part)));
  }

  private fail(status?: number, error?: string): void {
    if (this.request) void this.hook.failed(status, error);
    this.request = undefined;
  }

  private async onIdle(): Promise<void> {
    this.fail();
    const canGoOn = this.hasFinalAnswer && !this.isHeadless;
    this.hasFinalAnswer = false;
    if ((await this.hook.stop(canGoOn)) && !this.isBusy) await this.hook.startRun();
  }

  private async startRun(): Promise<void> {
    if (!this.prompt) throw new Error("its session was deleted");
    const { sessionID: id, agent, model, system, tools } = this.prompt;
    const { variant } = model as { variant?: string };
    const parts = [{ type: "text" as const, text: WAKE_PROMPT }];
    const body = { agent, model, variant, system, tools, parts };
    await this.client.session.promptAsync({ path: { id }, body, throwOnError: true });
  }

  /** The server has this route, but the client that plugins get has no method for it. */
  private async save(part: Part): Promise<void> {
    const url = `/session/${part.sessionID}/message/${part.messageID}/part/${part.id}`;
    const request = { url, body: part as object, path: { id: part.sessionID } };
    await this.client.session.update({ ...request, throwOnError: true } as never);
  }
}

function isTool(part: Part): boolean {
  return part.type === "tool";
}

/** After the user's own parts, OpenCode adds reminders that it makes anew for each request. */
function lastSaved(parts: Part[]): Part | undefined {
  return parts.findLast((part) => !("synthetic" in part && part.synthetic)) ?? parts.at(-1);
}

/** Parts are sorted by their ids. A synthetic one is not shown as the user's own words. */
function partAfter({ id, sessionID, messageID }: Part, block: string): Part {
  return { id: `${id}m`, sessionID, messageID, type: "text", text: `\n${block}`, synthetic: true };
}

/** A tool's part with the block after its result, if it has one. */
function withBlock(part: Part, block: string): Part | undefined {
  if (part.type !== "tool") return undefined;
  const { state } = part;
  if (state.status === "completed") {
    const metadata = { ...state.metadata, [NAME]: block };
    return { ...part, state: { ...state, output: `${state.output}\n\n${block}`, metadata } };
  }
  // Of a call that was interrupted, OpenCode sends the output so far and not the error.
  if (state.status !== "error" || state.metadata?.interrupted) return undefined;
  return { ...part, state: { ...state, error: `${state.error}\n\n${block}` } };
}

/** A summary gets only the start of a long result, so for it the mail is a message of its own. */
function withMailApart(message: Messages[number]): Messages {
  const { info, parts } = message;
  const mail = parts.flatMap((part) => {
    if (part.type !== "tool" || part.state.status !== "completed") return [];
    const block = part.state.metadata?.[NAME];
    if (typeof block !== "string" || !part.state.output.endsWith(block)) return [];
    part.state.output = part.state.output.slice(0, -block.length);
    return [partAfter(part, block)];
  });
  if (mail.length === 0) return [message];
  return [message, { info: { ...info, role: "user" } as UserMessage, parts: mail }];
}

/** Puts mail in its message, and returns whether that lacked it. */
function put({ block, part }: Mail, messages: Messages): boolean {
  const parts = messages.find(({ info }) => info.id === part.messageID)?.parts;
  if (!parts) return false;
  const old = parts.find(({ id }) => id === part.id);
  if (holds(old, block)) return false;
  const index = old ? parts.indexOf(old) : parts.findLastIndex(({ id }) => id < part.id) + 1;
  parts.splice(index, old ? 1 : 0, structuredClone(part));
  return true;
}

export default async function driftGuard(input: PluginInput): Promise<Hooks> {
  const agent = new OpenCode(input);
  // The project's copy is loaded after the user's, and takes over.
  owners().set(input.directory, agent);
  const isAtWork = () => owners().get(input.directory) === agent;
  return {
    async config(config) {
      if (!COMMANDS.mcp || !isAtWork()) return;
      config.mcp = { [NAME]: { type: "local", command: COMMANDS.mcp }, ...config.mcp };
    },
    "chat.message": async (_, { message, parts }) => {
      if (isAtWork()) await agent.onPrompt(message, parts);
    },
    "experimental.session.compacting": async ({ sessionID }) => agent.onCompaction(sessionID),
    "experimental.chat.messages.transform": (_, { messages }) => agent.onRequest(messages),
    // The events are newer than the types that the plugin API gives them.
    event: async ({ event }) => agent.onEvent(event as Event),
    async dispose() {
      if (isAtWork()) owners().delete(input.directory);
      await agent.end();
    },
  };
}
