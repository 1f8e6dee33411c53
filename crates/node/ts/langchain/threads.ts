// Which mailbox a node reads.

import type { RunnableConfig } from "@langchain/core/runnables";
import * as check from "../core/checks.js";
import { Delivery, Mailbox, Mailboxes } from "../index.js";

export interface MailOptions {
  /**
   * Set this if the agent is itself a node of a larger graph. By default a subgraph or a subagent
   * leaves the mail to its parent.
   */
  inSubgraph?: boolean;
  /** Turn this off for a model that takes no images. */
  images?: boolean;
}

export const MAIL_OPTIONS = { inSubgraph: check.flag, images: check.flag };

export interface Thread {
  /** Tells it from the process's other threads. */
  key: string;
  images: boolean;
  /** Each node makes its own, since the next may run in another process. */
  delivery(): Delivery;
}

/** A node's thread, or undefined in a subgraph. */
export type Threads = (config: Pick<RunnableConfig, "configurable">) => Thread | undefined;

export function threadsOf(mail: Mailbox | Mailboxes, options: MailOptions): Threads {
  if (!(mail instanceof Mailbox || mail instanceof Mailboxes)) {
    throw check.wrongType("the second argument", "a Mailbox or Mailboxes", mail);
  }
  const { inSubgraph = false, images = true } = options;
  return ({ configurable = {} }) => {
    if (!inSubgraph && configurable.checkpoint_ns?.includes("|")) return undefined;
    const id = String(configurable.thread_id ?? "");
    if (mail instanceof Mailboxes && !id) {
      throw new TypeError(
        "drift-guard keeps a mailbox for each thread, and this run has no thread_id: " +
          "pass { configurable: { thread_id } }, or use a single Mailbox",
      );
    }
    const mailbox = mail instanceof Mailbox ? mail : mail.get(id);
    const delivery = (): Delivery => new Delivery(mailbox, { conversation: `langgraph:${id}` });
    return { key: JSON.stringify([mailbox.name, id]), images, delivery };
  };
}
