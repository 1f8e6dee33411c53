// Mail reaches an OpenAI Agents SDK agent in the middle of its run.
//
// Needs drift-guard, @openai/agents and zod, and OPENAI_API_KEY (and OPENAI_BASE_URL for another
// server). Run it with `npx tsx openai-agents.ts`.

import { Agent, tool } from "@openai/agents";
import { Mailbox } from "drift-guard";
import { DriftGuardRunner } from "drift-guard/openai-agents";
import { z } from "zod";

const mailbox = new Mailbox();

const runTests = tool({
  name: "run_tests",
  description: "Runs the tests under a path.",
  parameters: z.object({ path: z.string() }),
  async execute({ path }) {
    // Stands in for another task or process, which sends while this tool runs.
    await mailbox.send("main is red: do not merge", { sender: "ci" });
    return `${path}: 12 passed`;
  },
});

const agent = new Agent({ name: "coder", model: "gpt-4o-mini", tools: [runTests] });
const runner = new DriftGuardRunner(mailbox);
const result = await runner.run(agent, "Run the tests in src/. Can we merge?");
console.log(result.finalOutput);
