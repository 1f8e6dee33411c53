// docs/ai-sdk.md on each version, with a browser's calls to its chat route.

import assert from "node:assert/strict";
import { cpSync, mkdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { answer, scriptedModel } from "../scripted-model.mjs";
import { consumer, run } from "../support/consumer.mjs";
import { PACKAGE, REPOSITORY } from "../support/programs.mjs";
import { PACKAGES } from "./sdk.mjs";

const PAGE = readFileSync(join(REPOSITORY, "docs/ai-sdk.md"), "utf8");
const BLOCKS = [...PAGE.matchAll(/^```ts\n(.*?)^```/gms)].map(([, block]) => block);

const BROWSER = `
const to = (body: object) => new Request("http://localhost", { method: "POST", body: JSON.stringify(body) });
const asked = { id: "web", messages: [{ id: "1", role: "user", parts: [{ type: "text", text: "ship it" }] }] };
await PUT(to({ id: "web", text: "do not deploy" }));
for (const _ of ["send", "regenerate"]) console.log(await (await POST(to(asked))).text());
`;

for (const [version, [ai, provider]] of Object.entries(PACKAGES)) {
  const project = consumer();
  test(`the manual's code runs on AI SDK ${version}`, async (t) => {
    const modules = join(project.directory, "node_modules");
    // A copy, since through a link the package would find the checkout's own "ai".
    rmSync(join(modules, "drift-guard"));
    for (const part of ["package.json", "dist"]) {
      cpSync(join(PACKAGE, part), join(modules, "drift-guard", part), { recursive: true });
    }
    symlinkSync(join(PACKAGE, "native"), join(modules, "drift-guard/native"));
    mkdirSync(join(modules, "@ai-sdk"));
    symlinkSync(join(PACKAGE, "node_modules", ai), join(modules, "ai"));
    symlinkSync(join(PACKAGE, "node_modules", provider), join(modules, "@ai-sdk/openai"));
    project.write("app.ts", BLOCKS.join("") + BROWSER);
    await project.tsc(["app.ts"], { module: "nodenext", skipLibCheck: true });

    const model = await scriptedModel(t);
    const page = model.script(Array(20).fill(answer()));
    const route = model.script([answer(), answer()], "ship it");
    const env = { HOME: project.directory, OPENAI_BASE_URL: model.url, OPENAI_API_KEY: "none" };
    const { stdout } = await run(process.execPath, ["app.js"], { cwd: project.directory, env });
    assert.match(stdout, /"text-delta"/);
    assert.deepEqual(route.counts("do not deploy"), [1, 1]);
    const only = (text) => page.requests.filter((it) => it.count(text));
    assert.deepEqual(
      only("only this year's").map(({ turns }) => turns.length),
      [1, 3],
    );
    assert.deepEqual(
      only("Hello.").map(({ turns }) => turns.length),
      [1],
    );
  });
}
