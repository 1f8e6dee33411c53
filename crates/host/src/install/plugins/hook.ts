// What the plugins share: they tell `drift-guard hook` of each request, and it gives them the mail.

import { type ChildProcess, spawn } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";

export type Commands = { hook: string[]; mcp: string[] | null };

export const WAKE_PROMPT = "[drift-guard] You have mail.";
const WAKE_CODE = 2;
const LOOK_AGAIN_MS = 250;

/** What the hook needs from the agent. */
export interface Agent {
  directory: string;
  session: string;
  /** Where its tools read without asking the user, if they ask anywhere. */
  readableDirectory?: string;
  /** Whether it stays when a run is over, and may start another by itself. */
  canWake: boolean;
  isIdle(): boolean;
  /** Starts a run with `WAKE_PROMPT`. */
  startRun(): unknown;
  show(text: string, isProblem: boolean): void;
}

type Answer = {
  hookSpecificOutput?: { additionalContext: string };
  systemMessage?: string;
  /** Why a wake is called off. */
  reason?: string;
};

/** One agent's mail. Each call takes effect after those before it, and none fails. */
export class Hook {
  private readonly command: string[];
  private readonly agent: Agent;
  private queue: Promise<unknown> = Promise.resolve();
  /** The block of a wake, until its request is made. */
  private wakeBlock: string | undefined;
  private hasNewPrompt = false;
  private requests = 0;
  private waker: ChildProcess | undefined;
  private hasEnded = false;
  private lastProblem: string | undefined;

  constructor(command: string[], agent: Agent) {
    this.command = command;
    this.agent = agent;
  }

  async start(source: "startup" | "clear" | "resume"): Promise<void> {
    await this.inTurn(() => this.send("SessionStart", { source }));
  }

  userSpoke(): void {
    this.hasNewPrompt = true;
    this.lastProblem = undefined;
  }

  /** The block for the next request. Report that request as `answered` or `failed`. */
  beforeRequest(endsWithResults: boolean): Promise<string | undefined> {
    const usual = endsWithResults ? "AfterTools" : "BeforeRequest";
    const name = this.hasNewPrompt && !endsWithResults ? "Prompt" : usual;
    this.hasNewPrompt = false;
    this.requests += 1;
    return this.inTurn(async () => {
      const block = name === "Prompt" ? undefined : this.wakeBlock;
      this.wakeBlock = undefined;
      return block ?? (await this.send(name));
    });
  }

  /** The working model began to answer the request, with its block whole, and `save` keeps that. */
  async answered(save?: () => Promise<void>): Promise<void> {
    await this.inTurn(async () => {
      await save?.().catch((error) => this.report(`cannot save mail in the session: ${error}`));
      return this.send("Answered");
    });
  }

  /** Without a `status`, the model may have read the block. */
  async failed(status?: number, error?: string): Promise<void> {
    await this.inTurn(() => this.send("Failed", { status, error }));
  }

  /** The run is over. If it `canGoOn` and this returns true, go on with `WAKE_PROMPT`. */
  stop(canGoOn: boolean): Promise<boolean> {
    return this.inTurn(async () => {
      this.wakeBlock = await this.send("Stop", { is_final: !canGoOn });
      if (!this.wakeBlock) this.waitForMail();
      return this.wakeBlock !== undefined;
    });
  }

  async end(): Promise<void> {
    this.waker?.kill();
    const ended = this.inTurn(() => this.send("SessionEnd"));
    this.hasEnded = true;
    await ended;
  }

  /** Has the agent woken when mail comes for it. The waker exits at once if waking is off. */
  waitForMail(): void {
    if (this.waker || this.hasEnded || !this.agent.canWake) return;
    const waker = this.launch(["--waker"], "SessionStart", {}, "ignore");
    this.waker = waker;
    waker.unref();
    // The hook reports a command that cannot be run.
    waker.on("error", () => {});
    waker.on("close", (code) => {
      this.waker = undefined;
      if (code === WAKE_CODE) void this.wake();
    });
  }

  /** Starts the run for a block that `stop` or a wake has taken. */
  async startRun(): Promise<void> {
    try {
      await this.agent.startRun();
    } catch (error) {
      this.report(`cannot start a turn for the mail: ${error}`);
      await this.stop(false);
    }
  }

  private async wake(): Promise<void> {
    const requests = this.requests;
    // A request takes the mail itself, and the end of its run starts another waker.
    const isMoot = () => this.hasEnded || this.requests !== requests;
    // It may be at work without a request, as in a compaction or the user's own shell command.
    const untilIdle = async () => {
      while (!isMoot() && !this.agent.isIdle()) await sleep(LOOK_AGAIN_MS, null, { ref: false });
    };
    await untilIdle();
    const hasMail = await this.inTurn(async () => {
      if (isMoot()) return false;
      this.wakeBlock = await this.send("Prompt", { prompt: WAKE_PROMPT });
      return this.wakeBlock !== undefined;
    });
    if (!hasMail) return this.waitForMail();
    await untilIdle();
    if (!isMoot()) await this.startRun();
  }

  private inTurn<T>(step: () => Promise<T>): Promise<T> {
    const done = this.queue.then(step);
    this.queue = done.catch(() => {});
    return done;
  }

  /** Runs the hook, and returns the block in its answer. */
  private async send(name: string, fields: object = {}): Promise<string | undefined> {
    try {
      const [stdout, stderr] = await outputOf(this.launch([], name, fields, "pipe"));
      const answer: Answer = JSON.parse(stdout || "{}");
      const block = answer.hookSpecificOutput?.additionalContext;
      // Such as a version of the command that does not know this agent.
      if (!stdout && stderr) this.report(stderr.trim().replace(/^drift-guard: /, ""));
      else if (answer.systemMessage) this.show(answer.systemMessage, !block);
      // With nothing on stderr, it is only that the mail has gone.
      else if (answer.reason && stderr) this.show(answer.reason, true);
      return block;
    } catch (error) {
      this.report(`no mail can arrive: ${error} (see \`drift-guard doctor\`)`);
      return undefined;
    }
  }

  private launch(flags: string[], name: string, fields: object, output: "pipe" | "ignore") {
    const [program = "", ...rest] = this.command;
    const { directory: cwd, session, readableDirectory } = this.agent;
    const child = spawn(program, [...rest, ...flags], {
      cwd,
      stdio: ["pipe", output, output],
      windowsHide: true,
    });
    const event = { hook_event_name: name, session_id: session, cwd, ...fields };
    // A command that exits without reading says why on stderr.
    child.stdin?.on("error", () => {});
    child.stdin?.end(JSON.stringify({ ...event, readable_directory: readableDirectory }));
    return child;
  }

  private report(problem: string): void {
    this.show(`drift-guard: ${problem}`, true);
  }

  /** A problem comes again at every event, and is shown once for each prompt. */
  private show(text: string, isProblem: boolean): void {
    if (this.hasEnded || text === this.lastProblem) return;
    if (isProblem) this.lastProblem = text;
    this.agent.show(text, isProblem);
  }
}

function outputOf(child: ChildProcess): Promise<[stdout: string, stderr: string]> {
  const output: [string, string] = ["", ""];
  for (const index of [0, 1] as const) {
    const stream = index === 0 ? child.stdout : child.stderr;
    stream?.setEncoding("utf8").on("data", (text) => {
      output[index] += text;
    });
  }
  return new Promise((resolve, reject) => {
    child.on("error", reject).on("close", () => resolve(output));
  });
}

/** Whether one of the strings in `value` has the whole block in it. Some providers' code trims. */
export function holds(value: unknown, block: string): boolean {
  if (typeof value === "string") return value.includes(block.trim());
  if (typeof value !== "object" || value === null || ArrayBuffer.isView(value)) return false;
  return Object.values(value).some((child) => holds(child, block));
}

/** Who has an agent's mail in this process. The user and the project may each have the plugin. */
export function owners(): Map<string, object> {
  const shared = globalThis as { driftGuardOwners?: Map<string, object> };
  shared.driftGuardOwners ??= new Map();
  return shared.driftGuardOwners;
}
