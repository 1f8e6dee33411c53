// The user's bare words, under a model's own middleware.

import assert from "node:assert/strict";
import { test } from "node:test";
import { answer, call } from "../scripted-model.mjs";
import { forEachVersion } from "./scene.mjs";

const redacts = (prompt) => JSON.parse(JSON.stringify(prompt).replaceAll('"yes"', '"[REDACTED]"'));
const cutsOnce = (prompt) => (prompt.length === 4 ? prompt.slice(0, -1) : prompt);

await forEachVersion("bare words", (start, ai) => {
  for (const [edit, said] of [
    [redacts, ["[REDACTED]", "[REDACTED]"]],
    [cutsOnce, ["", "yes"]],
  ]) {
    test(`are read once if middleware ${edit.name}`, async (t) => {
      const { server, mailbox, model, generate, sending } = await start(t, { userMail: "bare" });
      const { requests } = server.script([
        call("a", sending("user", "yes")),
        call("eyes"),
        answer(),
      ]);
      const transformParams = async ({ params }) => ({ ...params, prompt: edit(params.prompt) });
      await generate({ model: ai.wrapLanguageModel({ model, middleware: { transformParams } }) });
      const mailIn = ({ turns }) =>
        turns.slice(1).flatMap(([role, text]) => (role === "user" ? text : []));
      assert.deepEqual(
        requests.slice(1).map((it) => mailIn(it).join()),
        said,
      );
      assert.deepEqual(
        requests[2].turns.findLast(([role]) => role === "tool"),
        ["tool", "value of eyes"],
      );
      assert.equal((await mailbox.status()).delivered, 1);
    });
  }
});
