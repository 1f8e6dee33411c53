// Mail reaches a LangChain.js agent in the middle of its run.
//
// Needs drift-guard, langchain, @langchain/openai and zod, and OPENAI_API_KEY (and OPENAI_BASE_URL
// for another server). Run it with `npx tsx langchain.ts`.

import { Mailboxes } from "drift-guard";
import { withMail } from "drift-guard/langchain";
import { createAgent, tool } from "langchain";
import { z } from "zod";

const boxes = new Mailboxes();

const runTests = tool(
  async ({ path }) => {
    // Stands in for another task or process, which sends while this tool runs.
    await boxes.get("thread-1").send("main is red: do not merge", { sender: "ci" });
    return `${path}: 12 passed`;
  },
  {
    name: "run_tests",
    description: "Runs the tests under a path.",
    schema: z.object({ path: z.string() }),
  },
);

const agent = withMail(createAgent({ model: "openai:gpt-4o-mini", tools: [runTests] }), boxes);
const state = await agent.invoke(
  { messages: [{ role: "user", content: "Run the tests in src/. Can we merge?" }] },
  { configurable: { thread_id: "thread-1" } },
);
console.log(state.messages.at(-1)?.text);
