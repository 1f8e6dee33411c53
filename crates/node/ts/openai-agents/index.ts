/** The OpenAI Agents SDK: a `Runner` whose runs read a mailbox. */

import { createHash } from "node:crypto";
import {
  type Agent,
  type AgentInputItem,
  AgentsError,
  type CallModelInputFilter,
  type IndividualRunOptions,
  type NonStreamRunOptions,
  type RunConfig,
  RunContext,
  Runner,
  type RunResult,
  RunState,
  StreamedRunResult,
  type StreamRunOptions,
} from "@openai/agents";
import * as check from "../core/checks.js";
import { Delivery, Mailbox } from "../index.js";
import { History } from "./history.js";
import { isUser, MAIL, textOf } from "./items.js";
import { CALLER, watched, watchedProvider } from "./models.js";
import { Run } from "./run.js";
import { SessionWrites } from "./session.js";

// biome-ignore lint/suspicious/noExplicitAny: the SDK's own bound on the agents that it runs
type AnyAgent = Agent<any, any>;
type Input<C = unknown, A extends AnyAgent = AnyAgent> = string | AgentInputItem[] | RunState<C, A>;
type Result = RunResult<unknown, AnyAgent> | StreamedRunResult<unknown, AnyAgent>;

export interface DriftGuardRunnerConfig extends Partial<RunConfig> {
  /** Tells apart the conversations that one mailbox serves. By default it is the session's id. */
  conversation?: string;
  /** Turn it off for a model that takes no images. */
  images?: boolean;
}

/** What each run has read, for when it is resumed. */
const records = new WeakMap<object, { history: History; writes: SessionWrites }>();

/**
 * Delivers mail with each model call, to the agent and to those that it hands off to. An agent that
 * runs as a tool gets none.
 */
export class DriftGuardRunner extends Runner {
  readonly #mailbox: Mailbox;
  readonly #given: DriftGuardRunnerConfig;

  constructor(mailbox: Mailbox, config: DriftGuardRunnerConfig = {}) {
    Mailbox.nativeOf(mailbox);
    check.record("the config", config);
    const { conversation, images } = config;
    check.options({ conversation, images }, { conversation: check.text, images: check.flag });
    super(config);
    this.#mailbox = mailbox;
    this.#given = { ...config };
  }

  override run<TAgent extends AnyAgent, TContext = undefined>(
    agent: TAgent,
    input: Input<TContext, TAgent>,
    options?: NonStreamRunOptions<TContext, TAgent>,
  ): Promise<RunResult<TContext, TAgent>>;
  override run<TAgent extends AnyAgent, TContext = undefined>(
    agent: TAgent,
    input: Input<TContext, TAgent>,
    options?: StreamRunOptions<TContext, TAgent>,
  ): Promise<StreamedRunResult<TContext, TAgent>>;
  override async run(agent: AnyAgent, input: Input, given?: IndividualRunOptions): Promise<Result> {
    const options = given ?? {};
    const state = input instanceof RunState ? input : undefined;
    const record = (state && records.get(state)) ?? newRecord();
    const context = state?._context ?? asRunContext(options.context);
    const delivery = new Delivery(this.#mailbox, {
      conversation: `openai-agents:${this.#given.conversation ?? (await nameOf(input, options))}`,
      putBack: true,
      format: "openai-responses",
      // For a Chat Completions model, the SDK drops the images in a tool's result.
      imagesBesideResults: true,
      keepsMailInResults: true,
    });
    const filter = options.callModelInputFilter ?? this.config.callModelInputFilter;
    const run = new Run({
      ...record,
      delivery,
      filter,
      hasPrompt: typeof input === "string" || (Array.isArray(input) && input.length > 0),
      streamed: options.stream === true,
      images: this.#given.images ?? true,
      guardrails: [...(this.config.inputGuardrails ?? []), ...agent.inputGuardrails],
      guardrailArgs: { agent, context },
    });
    const callModelInputFilter: CallModelInputFilter = (args) => run.filter(args);
    callModelInputFilter.preserveInputIdentity = filter?.preserveInputIdentity;
    const session = options.session && record.writes.viewOf(options.session);

    const stop = (state?: RunState<unknown, AnyAgent>): void => {
      delivery.stop();
      if (!state) return;
      records.set(state, record);
      // The state may be resumed in another process.
      const firstTurn = record.history.takeFirstTurn();
      if (firstTurn.length) state._originalInput = firstTurn;
    };
    try {
      const all = { ...options, context, session, callModelInputFilter };
      const result: Result = await this.#runnerFor(run).run(
        agent,
        input,
        all as NonStreamRunOptions<unknown>,
      );
      addMailToHistory(result, record.history);
      const ended = (): void => stop(result.state);
      if (result instanceof StreamedRunResult) result.completed.then(ended, ended);
      else ended();
      return result;
    } catch (error) {
      stop(error instanceof AgentsError ? error.state : undefined);
      throw error;
    }
  }

  /** A runner of its own, since only a runner's config reaches each model call. */
  #runnerFor(run: Run): Runner {
    const { model, modelProvider, modelSettings } = this.config;
    const caller: object = { [CALLER]: run };
    const runner = new Runner({
      ...this.config,
      // The default must not replace the name of a trace that is resumed.
      workflowName: this.#given.workflowName,
      model: typeof model === "object" ? watched(model) : model,
      modelProvider: watchedProvider(modelProvider),
      modelSettings: { ...modelSettings, ...caller },
    });
    runner.emit = this.emit.bind(this);
    return runner;
  }
}

function newRecord(): { history: History; writes: SessionWrites } {
  const history = new History();
  return { history, writes: new SessionWrites(history) };
}

function asRunContext(context: unknown): RunContext {
  return context instanceof RunContext ? context : new RunContext(context);
}

/** With no id to go by, the first prompt keeps two conversations apart. */
async function nameOf(input: Input, options: IndividualRunOptions): Promise<string> {
  const id = (await options.session?.getSessionId()) ?? options.conversationId;
  if (id) return id;
  const items = input instanceof RunState ? input._originalInput : input;
  const prompt = Array.isArray(items) ? items.filter(isUser).map(textOf)[0] : items;
  const [withoutMail = ""] = String(prompt ?? "").split(MAIL);
  return createHash("sha256").update(withoutMail).digest("hex").slice(0, 16);
}

function addMailToHistory(result: Result, history: History): void {
  Object.defineProperty(result, "history", {
    get(): AgentInputItem[] {
      const items: AgentInputItem[] = Reflect.get(Object.getPrototypeOf(result), "history", result);
      return history.whole(items, Math.max(0, items.length - result.output.length));
    },
  });
}
