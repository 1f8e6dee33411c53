// A project outside the checkout that has this package installed.

import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";
import { promisify } from "node:util";
import { PACKAGE } from "./programs.mjs";

/** Runs a program, with only the variables in `env`. A failure shows all of its output. */
export async function run(program, args, { env, ...options } = {}) {
  try {
    const all = { env: { PATH: process.env.PATH, ...env }, timeout: 240_000, ...options };
    return await promisify(execFile)(program, args, all);
  } catch (error) {
    throw new Error(`${error.message}\n${error.stdout}`);
  }
}

/** A directory that is removed once this file's tests are over. Call it at the top level. */
export function scratch() {
  const directory = mkdtempSync(join(tmpdir(), "drift-guard-"));
  after(() => rmSync(directory, { recursive: true, force: true }));
  return directory;
}

export function consumer() {
  const parent = scratch();
  const directory = join(parent, "app");
  mkdirSync(join(directory, "node_modules"), { recursive: true });
  symlinkSync(join(PACKAGE, "node_modules"), join(parent, "node_modules"));
  symlinkSync(PACKAGE, join(directory, "node_modules", "drift-guard"));
  const write = (name, text) => writeFileSync(join(directory, name), text);
  write("package.json", '{ "type": "module" }');

  function tsc(files, options) {
    const strict = { strict: true, target: "es2023", lib: ["es2023"], types: ["node"] };
    const compilerOptions = { ...strict, noUncheckedIndexedAccess: true, ...options };
    write("tsconfig.json", JSON.stringify({ files, compilerOptions }));
    return run(join(PACKAGE, "node_modules/.bin/tsc"), [], { cwd: directory });
  }
  return { directory, write, tsc };
}
