// The scripted model of crates/testkit. tests/testkit/scripted_model.py is the same for Python.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

const PROGRAM =
  process.env.DRIFT_GUARD_SCRIPTED_MODEL ??
  fileURLToPath(new URL("../../../target/debug/scripted-model", import.meta.url));

/** An image of one pixel. */
export const PNG = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==",
  "base64",
);

// `during` runs once the request has arrived. The reply waits for it.
export const answer = (text = "done", during) => ({ text, during });
export const call = (key, during, name = "lookup") => ({
  calls: [{ name, arguments: { key } }],
  during,
});
export const fail = (status = 400, during) => ({
  fault: { status: { status, message: "scripted failure", full_context: false } },
  during,
});

/** Starts a model that lasts as long as the test `t`. An invalid request fails that test. */
export async function scriptedModel(t) {
  const child = spawn(PROGRAM, { env: {}, stdio: ["pipe", "pipe", "inherit"] });
  await once(child, "spawn");
  const lines = createInterface({ input: child.stdout });
  const { url } = JSON.parse((await once(lines, "line"))[0]);
  const [scripts, asked, problems] = [[], [], []];
  const tell = (command) => child.stdin.write(`${JSON.stringify(command)}\n`);
  const ask = (command) => new Promise((done) => asked.push(done) && tell(command));

  async function replyTo(request) {
    const script = scripts.findLast(({ match }) => !match || request.count(match));
    const step = script.replies[script.requests.push(request) - 1];
    assert(step, `call ${script.requests.length} is past the end of the script`);
    const { during, ...reply } = typeof step === "function" ? await step(request) : step;
    await during?.();
    return reply;
  }

  lines.on("line", async (line) => {
    const event = JSON.parse(line);
    if ("done" in event) return asked.shift()(event.done);
    // A reply with `hold` has sent its first output, and never ends.
    if (!event.request) return;
    const { hold = false, ...reply } = await replyTo(readable(event.request)).catch((error) => {
      problems.push(error);
      return fail();
    });
    if (!child.killed) tell({ reply: [event.number, reply, hold] });
  });

  t.after(async () => {
    const invalid = (await ask({ log: 0 })).filter(({ outcome }) => outcome === "invalid");
    child.kill();
    assert.deepEqual([...problems, ...invalid.map(({ error }) => error.message)], []);
  });

  return {
    url,
    /** Plays `replies` in order to the requests that hold `match`. The newest script wins. */
    script(replies, match = "") {
      const requests = [];
      const counts = (text) => requests.map((request) => request.count(text));
      scripts.push({ replies, match, requests, counts });
      return scripts.at(-1);
    },
    refuse: (text) => ask({ refuse: text }),
    refuseImages: () => ask("refuse_images"),
    setOrder: (order) => ask({ order }),
  };
}

/** Adds `turns`, which is [role, text] for each message, and `count(text)`. */
function readable(request) {
  const textOf = (content) =>
    Array.isArray(content) ? content.map(({ text }) => text ?? "").join("\n") : (content ?? "");
  const turns = request.messages.map(({ role, content }) => [role, textOf(content)]);
  const count = (text) => turns.reduce((sum, [, it]) => sum + it.split(text).length - 1, 0);
  return { ...request, turns, count };
}
