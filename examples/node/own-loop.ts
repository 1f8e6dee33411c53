// Mail reaches an agent that has no framework, in the middle of its run.
//
// Needs drift-guard and openai, and OPENAI_API_KEY (and OPENAI_BASE_URL for another server). Run it
// with `npx tsx own-loop.ts`.

import { Delivery, Mailbox } from "drift-guard";
import OpenAI from "openai";

const mailbox = new Mailbox();

const tools: OpenAI.ChatCompletionTool[] = [
  { type: "function", function: { name: "run_tests", description: "Runs the tests." } },
];

async function runTests(): Promise<string> {
  // Stands in for another task or process, which sends while this tool runs.
  await mailbox.send("main is red: do not merge", { sender: "ci" });
  return "12 passed";
}

const client = new OpenAI();
const delivery = new Delivery(mailbox);
let messages: OpenAI.ChatCompletionMessageParam[] = [
  { role: "user", content: "Run the tests. Can we merge?" },
];

try {
  for (;;) {
    const request = await delivery.before(messages);
    const response = await client.chat.completions.create({
      model: "gpt-4o-mini",
      messages: request,
      tools,
    });
    delivery.answered();
    const reply = response.choices[0]?.message;
    if (!reply?.tool_calls?.length) {
      console.log(reply?.content);
      break;
    }
    messages = [...request, reply];
    for (const call of reply.tool_calls) {
      messages.push({ role: "tool", tool_call_id: call.id, content: await runTests() });
    }
  }
} catch (error) {
  delivery.failed(error);
  throw error;
} finally {
  delivery.stop();
}
