// A mailbox, a scripted model and the real SDK, for one test.

import { describe } from "node:test";
import { setTimeout as pause } from "node:timers/promises";
import { Mailbox } from "drift-guard";
import { deliverMail } from "drift-guard/ai-sdk";
import { z } from "zod";
import { scriptedModel } from "../scripted-model.mjs";
import { load } from "./sdk.mjs";

export const MAIL = "use the staging db";
export const user = (content) => ({ role: "user", content });
export const rolesOf = (request) => request.turns.map(([role]) => role).join(" ");

/** Only the test's own time limit ends the wait. */
export async function until(t, condition) {
  while (!(await condition())) await pause(10, undefined, { signal: t.signal });
}

/** Calls `suite(start, ai, version)` for each major version. */
export async function forEachVersion(title, suite) {
  const sdks = { 6: await load(6), 7: await load(7) };
  for (const [version, ai] of Object.entries(sdks)) {
    const start = (t, policy) => scene(t, ai, policy);
    describe(`${title}, AI SDK ${version}`, { timeout: 120_000 }, () =>
      suite(start, ai, Number(version)),
    );
  }
}

async function scene(t, ai, policy) {
  const server = await scriptedModel(t);
  // With a name and no store, it would be in the machine's own store.
  const mailbox = policy?.store ? new Mailbox("coder", policy) : new Mailbox(policy);
  const inputSchema = z.object({ key: z.string() });
  const lookup = { inputSchema, execute: ({ key }) => `value of ${key}` };
  const model = ai.openaiAt(server.url).chat("scripted");
  const settings = (more) => ({
    model,
    tools: { lookup },
    stopWhen: ai.stepCountIs(10),
    maxRetries: 0,
    prepareStep: deliverMail(mailbox),
    ...(more?.messages ? {} : { prompt: "count the rows" }),
    ...more,
  });
  return {
    server,
    mailbox,
    model,
    lookup,
    settings,
    generate: (more) => ai.generateText(settings(more)),
    stream: (more) => ai.streamText(settings(more)),
    own: (prepareStep) => ({ prepareStep: deliverMail(mailbox, { prepareStep }) }),
    /** A function that sends, for a reply to call while the model works. */
    sending: (kind = "peer", text = MAIL, more = {}) => {
      return () => mailbox.send(text, { sender: "pm", kind, ...more });
    },
  };
}

/** What a caller adds to its history after a run. */
export const added = (result) => result.responseMessages ?? result.response.messages;
