// What every framework's module needs for a cell of the matrix.

import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Mailbox } from "drift-guard";

/** The mailbox that the agent reads, under the cell's policy. */
export async function openMailbox(cell) {
  const camelCase = (name) => name.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
  const settings = Object.entries(cell.settings).map(([name, value]) => [camelCase(name), value]);
  return new Mailbox(cell.mailbox, { store: cell.store, ...Object.fromEntries(settings) });
}

/** A JSON value that outlives a kill, such as a history. */
export function saved(cell, initial = [], name = "history") {
  const path = join(cell.directory, `${name}.json`);
  return {
    read: () => (existsSync(path) ? JSON.parse(readFileSync(path, "utf8")) : initial),
    write(value) {
      // In one step, since the kill may come at any moment.
      writeFileSync(`${path}.new`, JSON.stringify(value));
      renameSync(`${path}.new`, path);
    },
  };
}
