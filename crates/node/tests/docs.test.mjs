// Checks the types of examples/node and of the docs' ```ts blocks, and runs them.

import assert from "node:assert/strict";
import { mkdtempSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { answer, scriptedModel } from "./scripted-model.mjs";
import { consumer, run } from "./support/consumer.mjs";
import { REPOSITORY } from "./support/programs.mjs";

const read = (...path) => readFileSync(join(REPOSITORY, ...path), "utf8");
const list = (folder, end) =>
  readdirSync(join(REPOSITORY, folder)).filter((it) => it.endsWith(end));

/**
 * A page's blocks as programs, each block on its own line numbers. A block that imports from
 * "drift-guard" starts a program, and any other continues the one before.
 */
function programsOf(page) {
  const programs = [];
  for (const { 1: block, index } of page.matchAll(/^```(?:ts|typescript)\n(.*?)^```/gms)) {
    if (programs.length === 0 || block.includes('from "drift-guard";')) programs.push("");
    const line = page.slice(0, index).split("\n").length + 1;
    const program = programs.pop();
    programs.push(program + "\n".repeat(line - program.split("\n").length) + block);
  }
  return programs;
}

/** Calls the first tool once, and then answers. */
function improvise({ body, turns }) {
  const [tool] = body.tools ?? [];
  if (!tool || turns.some(([role]) => role === "tool")) return answer();
  const { name, parameters } = tool.function ?? tool;
  const fields = Object.keys(parameters?.properties ?? {}).map((field) => [field, "x"]);
  return { calls: [{ name, arguments: Object.fromEntries(fields) }] };
}

const pages = ["README.md", ...list("docs", ".md").map((name) => `docs/${name}`)];
const programs = [
  ...list("examples/node", ".ts").map((name) => [`example-${name}`, read("examples/node", name)]),
  ...pages.flatMap((page) =>
    programsOf(read(page)).map((text, at) => [`${page.replace("/", "-")}-${at + 1}.ts`, text]),
  ),
];
const project = consumer();
for (const [name, text] of programs) project.write(name, text);
const checked = project.tsc(
  programs.map(([name]) => name),
  { module: "nodenext", skipLibCheck: true },
);

test("the examples and the docs pass a strict type check", async () => {
  assert(programs.some(([name]) => name === "docs-typescript.md-1.ts"));
  await checked;
});

for (const [name] of programs) {
  test(`${name} runs`, async (t) => {
    await checked.catch(() => {});
    const model = await scriptedModel(t);
    const script = model.script(Array(100).fill(improvise));
    const home = mkdtempSync(join(project.directory, "home-"));
    const env = {
      HOME: home,
      OPENAI_BASE_URL: model.url,
      OPENAI_API_KEY: "none",
      OPENAI_AGENTS_DISABLE_TRACING: "1",
    };
    const file = join(project.directory, name.replace(/\.ts$/, ".js"));
    const { stdout } = await run(process.execPath, [file], { cwd: home, env });
    if (name.startsWith("example-")) {
      assert.equal(stdout.trim().split(/\s/).at(-1), "done");
      assert.deepEqual(script.counts("- from ci: main is red"), [0, 1]);
    }
  });
}
