/** Loads the addon that is built from src/, and gives its types. */

import { existsSync } from "node:fs";
import { join } from "node:path";
import { DriftGuardError } from "./errors.js";
import type * as types from "./types.js";

type Maybe<T> = T | undefined;

export interface Draft extends Omit<types.MessageFields, "attachments"> {
  text: string;
  answers: types.Message["answers"];
  attachments: (string | { name: string; content: Uint8Array })[];
}

export interface Filter {
  senders: string[];
  since: Maybe<number>;
  until: Maybe<number>;
  last: Maybe<number>;
}

export interface Loan {
  commit(): Promise<void>;
  release(): Promise<void>;
  isHeld(): boolean;
}

export interface Wait<T> {
  look(): Promise<[T] | number>;
  sleep(): Promise<void>;
  wake(): void;
  end(): void;
}

export interface Events {
  position(): string;
  pop(): types.MailEvent | null;
  fill(timeout: Maybe<number>): Wait<boolean>;
}

export interface Batch {
  blocks: types.Block[];
  messages: types.Message[];
  receipt: string;
}

export interface Claimed {
  mailbox: Mailbox;
  isTakeover: boolean;
}

/** What a mailbox and a registry both have. */
export interface Source {
  loan(): Loan;
  events(since: Maybe<string>): Promise<Events>;
  log(filter: Filter): Promise<types.Logged[]>;
  logged(name: string, seq: number, filter: Filter): Promise<types.Logged | null>;
}

export interface Mailbox extends Source {
  name(): string;
  isShared(): boolean;
  offer(draft: Draft): Promise<types.Sent | Wait<types.Sent>>;
  reply(seq: number, draft: Draft): Promise<types.Sent>;
  question(
    loan: Loan,
    seq: number,
    asker: Maybe<string>,
    timeout: Maybe<number>,
  ): Promise<Wait<types.Entry>>;
  cancel(seq: number): Promise<types.Amended>;
  edit(seq: number, text: string): Promise<types.Amended>;
  userSpoke(): Promise<void>;
  take(
    loan: Loan,
    site: Maybe<string>,
    budget: Maybe<number>,
    toolResult: boolean,
  ): Promise<Batch | null>;
  takeForResult(loan: Loan, result: string): Promise<[string | null, Batch | null]>;
  stage(
    loan: Loan,
    request: string,
    isText: boolean,
    format: Maybe<string>,
    site: Maybe<string>,
  ): Promise<string>;
  settle(receipt: string): Promise<number>;
  endRun(loan: Loan): Promise<{ held: number; returned: types.Message[]; wake?: Batch }>;
  claimWake(): Promise<boolean>;
  handBack(loan: Loan, toRemove: boolean): Promise<types.Message[]>;
  close(): Promise<types.Message[]>;
  claim(loan: Loan): Promise<Claimed | null>;
  wait(timeout: Maybe<number>): Wait<boolean>;
  waitForFate(seq: number, timeout: Maybe<number>): Wait<types.Fate | null>;
  fate(seq: number): Promise<types.Fate | null>;
  pending(): Promise<number>;
  peek(limit: Maybe<number>): Promise<types.Entry[]>;
  message(seq: number): Promise<types.Message | null>;
  show(seq: number): Promise<types.Logged>;
  status(): Promise<Omit<types.Status, "policy"> & { policy: string }>;
  systemNote(): Promise<string>;
  undeliverable(): Promise<types.Undeliverable[]>;
}

export interface Registry extends Source {
  get(name: string): Mailbox;
  names(after: Maybe<string>, limit: Maybe<number>): Promise<string[]>;
  end(name: string): Promise<types.Message[]>;
  endDamaged(name: string): Promise<types.Message[]>;
  prune(idle: number, dryRun: boolean): Promise<types.Pruned>;
  broadcast(to: string[], draft: Draft): Promise<{ name: string; sent: types.Sent | string }[]>;
  nextClaim(loan: Loan, timeout: Maybe<number>): Promise<Wait<Claimed | null>>;
}

export interface UnderWay {
  blocks: readonly types.Block[];
  entries: readonly (readonly types.Entry[])[];
  receipt?: string;
  removesLookAlikes?: boolean;
}

/** A call's result, and the mail that is under way after it. */
export type Step<T> = Promise<[T, UnderWay]>;

export interface Delivery {
  edit(call: string, request: string, isText: boolean, format: Maybe<string>): Step<string>;
  take(at: string): Step<types.Block[]>;
  sent(texts: string): Step<types.Block[]>;
  removeLookAlikes(output: string): Step<string | null>;
  end(
    loan: Loan,
    wake: boolean,
    handBack: boolean,
  ): Step<{ held: number; returned: types.Message[]; wake: types.Block[] }>;
  forget(): Step<void>;
  recorded(conversation: string): Step<[anchor: string, block: types.Block][]>;
  recordUsersBlock(conversation: string, anchor: string): Promise<void>;
  unrecord(conversation: string, anchors: string[]): Promise<void>;
  detach(guarded: boolean): Step<string | null>;
  resume(receipt: string, saved: [string, string][]): Step<"taken" | "read" | "unread">;
  wasRead(receipt: string): Step<boolean>;
  rewritten(old: string, now: string): Promise<void>;
  answered(): Promise<void>;
  unread(): Promise<void>;
  failed(errors: [Maybe<number>, string][]): Promise<void>;
  refused(reason: string): Promise<void>;
  stop(): Promise<void>;
  beginRun(): Promise<void>;
  reset(): Promise<void>;
}

type Settings = Record<string, string>;

interface Addon {
  Mailbox: new (name: string, store: Maybe<string>, settings: Settings) => Mailbox;
  Registry: new (store: Maybe<string>, most: Maybe<number>, settings: Settings) => Registry;
  Delivery: new (mailbox: Mailbox, options: object) => Delivery;
  defaultStore(): string;
  settingNames(): string[];
  milliseconds(name: string, text: string): number;
  startWarnings(): void;
  takeWarnings(): string[];
  finishReports(): void;
}

function load(): Addon {
  const platform = `${process.platform}-${process.arch}`;
  const file = join(__dirname, "..", "..", "..", "native", platform, "drift-guard.node");
  const advice = "build the package from source, or keep a bundler from bundling it";
  if (!existsSync(file)) {
    throw new DriftGuardError(`drift-guard has no addon for ${platform} at ${file} (${advice})`);
  }
  try {
    return require(file);
  } catch (cause) {
    const problem = (cause as Error).message;
    throw new DriftGuardError(
      `drift-guard's addon for ${platform} does not load here: ${problem} (build the package from source)`,
      { cause },
    );
  }
}

export const addon: Addon = load();

addon.startWarnings();
// A report keeps the event loop alive, but `process.exit()` does not wait for that.
process.once("exit", () => addon.finishReports());
