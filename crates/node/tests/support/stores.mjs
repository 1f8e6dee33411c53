// Throwaway stores of every kind.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { after } from "node:test";
import { scratch } from "./consumer.mjs";
import { program } from "./programs.mjs";

/** Starts a program, and gives the first line of its output that matches. */
export async function started(command, args, pattern = /./) {
  const child = spawn(command, args, { stdio: ["pipe", "pipe", "inherit"] });
  await once(child, "spawn");
  for await (const line of createInterface(child.stdout)) {
    if (!pattern.test(line)) continue;
    setImmediate(() => child.stdout.resume());
    return { child, line };
  }
  assert.fail(`${command} did not start`);
}

const directory = scratch();

export const sqlite = () => join(directory, `${randomUUID()}.db`);

/** A server that keeps nothing. It runs until `stop`. */
export async function redisServer() {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  const args = ["--bind", "127.0.0.1", "--port", port, "--save", "", "--databases", 100];
  const { child } = await started(
    "redis-server",
    [...args, "--dir", directory],
    /ready to accept/i,
  );
  const exited = once(child, "exit");
  return { url: `redis://127.0.0.1:${port}`, stop: () => child.kill("SIGKILL") && exited };
}

/** For each kind, a function that gives an empty store. Call it at the top level. */
export async function everyStore() {
  const server = join(dirname(program("scripted-model")), "postgres-server");
  const [redis, postgres] = await Promise.all([redisServer(), started(server, [])]);
  after(() => Promise.all([redis.stop(), postgres.child.stdin.end()]));
  let made = 0;
  return {
    memory: () => undefined,
    sqlite,
    redis: () => `${redis.url}/${made++}`,
    postgres: () => `${postgres.line}&schema=test_${made++}`,
  };
}

/** Holds a SQLite file's write lock, from another process, until the result is called. */
export async function locked(file) {
  const hold = `
import sqlite3, sys
store = sqlite3.connect(sys.argv[1], isolation_level=None, timeout=60)
store.execute("BEGIN IMMEDIATE")
print("locked", flush=True)
sys.stdin.read()`;
  const { child } = await started("python3", ["-c", hold, file]);
  return () => once(child.stdin.end() && child, "exit");
}
