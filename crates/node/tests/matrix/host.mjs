// Runs agents for tests/matrix/drivers/node_program.py, one line of JSON to a command.
//
// A framework's module exports `start(cell)`, which builds the agent and returns its conversation:
//
//   run(prompt, signal)   runs until the agent stops, extra turns included, and rejects if it failed
//   runForMail(signal)    the same, with no prompt
//   cancel(output, abort) optional: says when to abort, given what the model has sent, or null
//   close()               optional
//
// `cell` has `fault`, `streamed`, `url`, `directory`, `store`, `mailbox`, `settings` and `variant`.

import { AssertionError } from "node:assert";
import { Socket } from "node:net";
import { createInterface } from "node:readline";
import { inspect } from "node:util";

const channel = new Socket({ fd: Number(process.argv[2]) });
let conversation;
let controller;

// Each of these would have ended a user's process.
const uncaught = [];
process.on("uncaughtException", (error) => uncaught.push(error));

/** An error in a run is the runtime's, unless it is a failed assertion. */
async function running(run) {
  controller = new AbortController();
  try {
    await run(controller.signal);
  } catch (error) {
    if (error instanceof AssertionError) throw error;
    return { error: inspect(error) };
  }
}

const commands = {
  async start({ module, cell }) {
    conversation = await (await import(module)).start(cell);
  },
  run: ({ prompt }) => running((signal) => conversation.run(prompt, signal)),
  runForMail: () => running((signal) => conversation.runForMail(signal)),
  async close() {
    const closing = conversation;
    conversation = undefined;
    await closing?.close?.();
  },
};

function cancel({ output }) {
  const cancelled = controller;
  const abort = () => cancelled.abort();
  if (conversation.cancel) conversation.cancel(output, abort);
  else abort();
}

async function reply(command) {
  const outcome = await commands[command.do](command).catch((error) => ({ bug: inspect(error) }));
  const bug = uncaught.length ? { bug: `uncaught: ${inspect(uncaught.splice(0))}` } : {};
  channel.write(`${JSON.stringify({ ...outcome, ...bug })}\n`);
}

for await (const line of createInterface({ input: channel })) {
  const command = JSON.parse(line);
  // Not awaited: a cancel comes in the middle of a run.
  if (command.do === "cancel") cancel(command);
  else reply(command);
}
process.exit();
