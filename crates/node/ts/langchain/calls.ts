// The chat model calls of a node that we only surround. A callback sees what each really sent, and
// sees an error that the node turns into an answer.

import { randomUUID } from "node:crypto";
import { BaseCallbackHandler } from "@langchain/core/callbacks/base";
import type { BaseMessage } from "@langchain/core/messages";
import type { ChatGeneration, LLMResult } from "@langchain/core/outputs";
import { isSame, type Messages, unanswered } from "./messages.js";
import type { Step } from "./step.js";

interface Call {
  request: Messages;
  /** Whether it was given the conversation, and is not for a summary or a check. */
  isWorking: boolean;
  answers?: BaseMessage[];
  error?: unknown;
}

export class Calls extends BaseCallbackHandler {
  // LangChain may keep only one handler of a name, and a node can run inside another.
  override name = `drift-guard-${randomUUID()}`;
  override awaitHandlers = true;
  readonly #given: Messages;
  readonly #calls = new Map<string, Call>();

  /** `given` is the conversation that the node gets. */
  constructor(given: Messages) {
    super();
    this.#given = given;
  }

  override handleChatModelStart(
    _model: unknown,
    [request = []]: BaseMessage[][],
    runId: string,
    _parentRunId?: string,
    _parameters?: unknown,
    tags: string[] = [],
    metadata: Record<string, unknown> = {},
  ): void {
    const isForAHelper = "lc_source" in metadata || tags.some((tag) => tag.endsWith("nostream"));
    const newest = unanswered(this.#given);
    const hasNewest = request.some((sent) => newest.some((it) => isSame(it, sent)));
    this.#calls.set(runId, { request, isWorking: hasNewest && !isForAHelper });
  }

  override handleLLMEnd({ generations }: LLMResult, runId: string): void {
    const call = this.#calls.get(runId);
    if (call) call.answers = generations.flat().map((it) => (it as ChatGeneration)?.message);
  }

  override handleLLMError(error: unknown, runId: string): void {
    const call = this.#calls.get(runId);
    if (call) call.error = error;
  }

  /** Tells `step` what became of its request, given the messages that the node has returned. */
  report(step: Step, returned: Messages): void {
    const answers = returned.filter(
      (it) => it.type === "ai" && !step.history.some((old) => isSame(old, it)),
    );
    const gaveOne = (call: Call): boolean =>
      call.answers?.some((own) => own && answers.some((it) => isSame(it, own))) ?? false;
    const calls = [...this.#calls.values()].filter((call) => call.isWorking || gaveOne(call));
    // A node may rebuild the answer, so that only the order tells whose it was.
    const last = calls.some(gaveOne) ? calls : calls.slice(-1);
    // The first, since a subgraph in the node goes on to make more.
    const read = last.find((call) => call.answers);
    step.errors.push(...calls.flatMap((call) => (call.answers ? [] : (call.error ?? new Error()))));
    if (read) step.answered(read.request, read.answers?.[0]);
    // A call that has callbacks of its own is hidden from us. A made-up answer has no metadata.
    const unseen = calls.length === 0 ? answers.find(hasMetadata) : undefined;
    if (unseen) step.answered(this.#given, unseen);
  }
}

function hasMetadata(answer: BaseMessage): boolean {
  return Object.keys(answer.response_metadata ?? {}).length > 0;
}
