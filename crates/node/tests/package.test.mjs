// The package as a project that has installed it sees it.

import assert from "node:assert/strict";
import { cpSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { test } from "node:test";
import * as imported from "drift-guard";
import { answer, scriptedModel } from "./scripted-model.mjs";
import { consumer, run, scratch } from "./support/consumer.mjs";
import { PACKAGE, REPOSITORY } from "./support/programs.mjs";

const require = createRequire(import.meta.url);
const manifest = require("drift-guard/package.json");
const [project, bare] = [consumer(), scratch()];

test("import and require give the same classes", () => {
  const required = require("drift-guard");
  assert.deepEqual(Object.keys(required).sort(), [
    ...["Delivery", "DriftGuardError", "Mailbox", "Mailboxes", "Refused", "RegistryFull"],
    ...["StoreError", "Unanswered", "appendBlock", "defaultStore"],
  ]);
  assert.deepEqual({ ...imported, ...required }, { ...imported });
});

const adapters = Object.keys(manifest.exports)
  .filter((path) => /^\.\/[\w-]+$/.test(path))
  .map((path) => `drift-guard${path.slice(1)}`);

test("each adapter has the same names for import and for require", async () => {
  assert(adapters.length >= 3);
  for (const adapter of adapters) {
    assert.deepEqual(Object.keys(require(adapter)).sort(), Object.keys(await import(adapter)));
  }
});

test("a mailbox from require works with an adapter from import", async (t) => {
  const model = await scriptedModel(t);
  const script = model.script([answer()]);
  const mailbox = new (require("drift-guard").Mailbox)();
  await mailbox.send("use staging");
  const { generateText } = await import("ai");
  const { createOpenAI } = await import("@ai-sdk/openai");
  const { deliverMail } = await import("drift-guard/ai-sdk");
  await generateText({
    model: createOpenAI({ baseURL: model.url, apiKey: "none" }).chat("scripted"),
    prompt: "hi",
    prepareStep: deliverMail(mailbox),
  });
  assert.deepEqual([script.counts("use staging"), await mailbox.fate(1)], [[1], "delivered"]);
});

test("its version is the workspace's", () => {
  const cargo = readFileSync(join(REPOSITORY, "Cargo.toml"), "utf8");
  assert.equal(manifest.version, cargo.match(/^version = "(.*)"/m)[1]);
});

test("it knows each wire format that the addon does", async () => {
  const types = readFileSync(join(PACKAGE, "ts/core/types.ts"), "utf8");
  const declared = types.match(/type Format =(.*?);/s)[1].match(/[\w-]+/g);
  const { message } = await new imported.Mailbox().inject([], { format: "?" }).catch((it) => it);
  assert.deepEqual(declared.sort(), message.split("one of: ")[1].split(", ").sort());
});

const USE = `
import { Delivery, type Fate, Mailbox, Mailboxes, Refused, type RunClaim } from "drift-guard";

export async function use(): Promise<void> {
  const box = new Mailbox("a", { leftover: "wake", lease: "30s", store: undefined });
  const fate: Fate | undefined = await box.fate((await box.send("hi", { kind: "user" })).seq);
  const request: { role: string }[] = await new Delivery(box).before([{ role: "user" }]);
  await using claim: RunClaim = await new Mailboxes().nextClaim();
  for await (const event of await box.events()) event.position.length;
  await box.send("hi").catch((error) => error instanceof Refused && error.reason === "full");
  // @ts-expect-error
  new Mailbox({ leftover: "drop" });
  // @ts-expect-error
  await box.send("hi", { from: "pm" });
  // @ts-expect-error
  (await box.take()).text;
  // @ts-expect-error
  (await new Mailboxes().nextClaim({ timeout: 1 })).isHeld;
  // @ts-expect-error
  new Delivery(box, { imagesBesideResults: true });
}
`;

test("its types pass a strict check under nodenext and under bundler", async () => {
  const strict = { noEmit: true, skipLibCheck: false, exactOptionalPropertyTypes: true };
  project.write("imports.mts", USE);
  project.write("requires.cts", USE);
  project.write(
    "both.mts",
    `import { Delivery } from "drift-guard";
     import required = require("drift-guard");
     new Delivery(new required.Mailbox());`,
  );
  await project.tsc(["imports.mts", "requires.cts", "both.mts"], { ...strict, module: "nodenext" });
  await project.tsc(["imports.mts"], { ...strict, module: "esnext", moduleResolution: "bundler" });
});

test("the adapters' types are found under nodenext and under bundler", async () => {
  const lines = adapters.map((name, index) => `export * as adapter${index} from "${name}";`);
  for (const name of ["adapters.mts", "adapters.cts"]) project.write(name, lines.join("\n"));
  // The frameworks' own types need this.
  const options = { noEmit: true, skipLibCheck: true };
  await project.tsc(["adapters.mts", "adapters.cts"], { ...options, module: "nodenext" });
  await project.tsc(["adapters.mts"], {
    ...options,
    module: "esnext",
    moduleResolution: "bundler",
  });
});

test("it needs no other package, and says so if its addon is missing or does not load", async () => {
  for (const name of ["dist", "package.json"]) {
    cpSync(join(PACKAGE, name), join(bare, name), { recursive: true });
  }
  const platform = `${process.platform}-${process.arch}`;
  const load = () => run(process.execPath, ["--eval", "require(process.cwd())"], { cwd: bare });
  await assert.rejects(load, new RegExp(`drift-guard has no addon for ${platform}`));
  mkdirSync(join(bare, "native", platform), { recursive: true });
  writeFileSync(join(bare, "native", platform, "drift-guard.node"), "for another system");
  await assert.rejects(load, new RegExp(`addon for ${platform} does not load here`));
  rmSync(join(bare, "native"), { recursive: true });
  symlinkSync(join(PACKAGE, "native"), join(bare, "native"));
  await load();
});
