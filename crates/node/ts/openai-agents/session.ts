// A view of a session, which saves each item together with its mail.

import { isDeepStrictEqual } from "node:util";
import type { Session, SessionHistoryTransactionArgs } from "@openai/agents";
import type { History } from "./history.js";
import type { Item } from "./items.js";
import { overriding } from "./overriding.js";

/** One run's, across its pauses. */
export class SessionWrites {
  readonly #history: History;
  readonly #writes: { plain: Item[]; withMail: Item[] }[] = [];
  /** Mail that follows an item which was saved before the model read it, and its place. */
  #leading = { items: [] as Item[], at: 0, isSaved: true };

  constructor(history: History) {
    this.#history = history;
  }

  /** Says that a run with no new prompt began with these messages of mail, after `at` items. */
  beganWith(items: Item[], at: number): void {
    this.#leading = { items, at, isSaved: false };
  }

  viewOf(session: Session): Session {
    const call = (name: string, ...args: unknown[]): Promise<unknown> =>
      Reflect.apply(Reflect.get(session, name), session, args);
    const writing =
      (name: string) =>
      (items: Item[], ...rest: unknown[]): Promise<void> =>
        this.#write(items, (withMail) => call(name, withMail, ...rest));

    return overriding(session, {
      getItems: async (...args: unknown[]): Promise<Item[]> =>
        this.#asTheSdkWroteThem((await call("getItems", ...args)) as Item[]),
      addItems: writing("addItems"),
      addItemsWithCompactionOwnership: writing("addItemsWithCompactionOwnership"),
      replaceHistoryWithCompaction: writing("replaceHistoryWithCompaction"),
      applyHistoryTransaction: (args: SessionHistoryTransactionArgs, ...rest: unknown[]) => {
        const apply = (transaction: object): Promise<unknown> =>
          call("applyHistoryTransaction", { ...args, transaction }, ...rest);
        const old = args.transaction;
        if (old.type === "append_items") {
          return this.#write(old.items, (items) => apply({ ...old, items }));
        }
        const expectedSuffix = this.#history.part(old.expectedSuffix);
        return this.#write(old.replacement, (replacement) =>
          apply({ ...old, expectedSuffix, replacement }),
        );
      },
      // A session compacts itself only if the last request held all that it has saved.
      runCompaction: (...args: [unknown, unknown, unknown, { items: Item[] }?]) => {
        const exchange = args[3] && { ...args[3], items: this.#asSaved(args[3].items) };
        return call("runCompaction", ...(exchange ? args.with(3, exchange) : args));
      },
    });
  }

  async #write(plain: Item[], write: (items: Item[]) => Promise<unknown>): Promise<void> {
    const leading = this.#leading;
    let withMail = this.#history.part(plain);
    if (!leading.isSaved && withMail.some((it) => isDeepStrictEqual(it, leading.items[0]))) {
      leading.items = [];
    } else if (!leading.isSaved && plain[0]?.type !== "compaction") {
      withMail = this.#history.part([...leading.items, ...plain]);
    }
    // Noted first: a write that fails may have been made all the same.
    this.#writes.push({ plain, withMail });
    await write(withMail);
    leading.isSaved = true;
  }

  #asSaved(items: Item[]): Item[] {
    const written = this.#writes.flatMap((it) => it.plain);
    return this.#history.part(
      items.toSpliced(this.#leading.at, 0, ...this.#leading.items),
      written,
    );
  }

  /** A run that resumes checks that the session ends with what the run wrote. */
  #asTheSdkWroteThem(saved: Item[]): Item[] {
    return this.#writes.reduceRight((items, { plain, withMail }) => {
      const json = JSON.stringify(withMail);
      const first = JSON.stringify(withMail[0]);
      const at = items.findLastIndex(
        (item, index) =>
          JSON.stringify(item) === first &&
          JSON.stringify(items.slice(index, index + withMail.length)) === json,
      );
      return at < 0 ? items : items.toSpliced(at, withMail.length, ...plain);
    }, saved);
  }
}
