// `deliverMail` must fit each version's own types, and keep those of the tools.

import { cpSync, mkdirSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { consumer } from "../support/consumer.mjs";
import { PACKAGE } from "../support/programs.mjs";

const BOTH = `
import { generateText, type LanguageModel, type PrepareStepFunction } from "ai";
import { pruneMessages, streamText, tool, ToolLoopAgent } from "ai";
import type { Mailbox } from "drift-guard";
import { deliverMail } from "drift-guard/ai-sdk";
import { z } from "zod";

declare const model: LanguageModel, box: Mailbox, prompt: string;
const tools = { lookup: tool({ inputSchema: z.object({ key: z.string() }), execute: () => 3 }) };

generateText({ model, prompt, prepareStep: deliverMail(box) });
const result = await generateText({ model, prompt, tools, prepareStep: deliverMail(box) });
result.staticToolResults[0]?.output satisfies number | undefined;

streamText({ model, prompt, prepareStep: deliverMail(box, {
  prepareStep: ({ messages }) => ({ messages: pruneMessages({ messages }) }),
}) });
streamText({ model, prompt, tools, prepareStep: deliverMail(box, {
  prepareStep: async ({ steps }) =>
    steps[0]?.staticToolCalls[0]?.input.key.length ? { activeTools: ["lookup"] } : undefined,
}) });
// @ts-expect-error
streamText({ model, prompt, tools, prepareStep: deliverMail(box, { prepareStep: () => ({ activeTools: ["none"] }) }) });

declare const own: PrepareStepFunction<typeof tools>;
const [plain, withOwn] = [deliverMail(box), deliverMail(box, { prepareStep: own })];
new ToolLoopAgent({ model, tools, prepareStep: plain });
new ToolLoopAgent({ model, tools, prepareStep: withOwn });
new ToolLoopAgent({
  model,
  tools,
  callOptionsSchema: z.object({ id: z.string() }),
  prepareCall: (call) => ({ ...call, prepareStep: deliverMail(box, { conversation: call.options.id }) }),
});
`;

const ONLY_7 = `
generateText({ model, prompt, tools, runtimeContext: { n: 1 }, prepareStep: deliverMail(box, {
  prepareStep: ({ runtimeContext }) => ({ runtimeContext: { n: runtimeContext.n + 1 } }),
}) });
`;

for (const [version, name, program] of [
  [6, "ai-6", BOTH],
  [7, "ai", BOTH + ONLY_7],
]) {
  const project = consumer();
  test(`the types fit AI SDK ${version}`, async () => {
    // A copy, since through a link the package would find the checkout's own "ai".
    const installed = join(project.directory, "node_modules/drift-guard");
    rmSync(installed);
    mkdirSync(installed);
    for (const part of ["package.json", "dist"]) {
      cpSync(join(PACKAGE, part), join(installed, part), { recursive: true });
    }
    symlinkSync(join(PACKAGE, "node_modules", name), join(installed, "../ai"));
    project.write("app.ts", program);
    await project.tsc(["app.ts"], { module: "nodenext", skipLibCheck: true, noEmit: true });
  });
}
