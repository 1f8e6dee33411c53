// Where the repository and its built programs are.

import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

export const PACKAGE = fileURLToPath(new URL("../..", import.meta.url));
export const REPOSITORY = resolve(PACKAGE, "../..");

const VARIABLES = {
  "drift-guard": "DRIFT_GUARD_BINARY",
  "scripted-model": "DRIFT_GUARD_SCRIPTED_MODEL",
};

export function program(name) {
  const target = resolve(REPOSITORY, process.env.CARGO_TARGET_DIR ?? "target");
  return process.env[VARIABLES[name]] ?? join(target, "debug", name);
}
