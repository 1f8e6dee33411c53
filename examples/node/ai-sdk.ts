// Mail reaches a Vercel AI SDK agent in the middle of its run.
//
// Needs drift-guard, ai, @ai-sdk/openai and zod, and OPENAI_API_KEY (and OPENAI_BASE_URL for another
// server). Run it with `npx tsx ai-sdk.ts`.

import { openai } from "@ai-sdk/openai";
import { generateText, stepCountIs, tool } from "ai";
import { Mailbox } from "drift-guard";
import { deliverMail } from "drift-guard/ai-sdk";
import { z } from "zod";

const mailbox = new Mailbox();

const runTests = tool({
  description: "Runs the tests under a path.",
  inputSchema: z.object({ path: z.string() }),
  async execute({ path }) {
    // Stands in for another task or process, which sends while this tool runs.
    await mailbox.send("main is red: do not merge", { sender: "ci" });
    return `${path}: 12 passed`;
  },
});

const result = await generateText({
  model: openai.chat("gpt-4o-mini"),
  tools: { runTests },
  stopWhen: stepCountIs(10),
  prompt: "Run the tests in src/. Can we merge?",
  prepareStep: deliverMail(mailbox),
});
console.log(result.text);
