// The user's mail lasts as long as its prompt, and a chat can begin with mail.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { it } from "node:test";
import { promisify } from "node:util";
import { Mailbox, Mailboxes } from "drift-guard";
import { deliverMail, restoreMail } from "drift-guard/ai-sdk";
import { answer, call, fail, PNG } from "../scripted-model.mjs";
import { scratch } from "../support/consumer.mjs";
import { added, forEachVersion, MAIL, rolesOf, user } from "./scene.mjs";

const DIRECTORY = scratch();
const ANA = { sender: "ana", kind: "user" };
const EARLIER = [user("hello"), { role: "assistant", content: "hi" }];
const parts = (text) => user([{ type: "text", text }]);
const redacted = (value) => JSON.parse(JSON.stringify(value).replaceAll("staging", "[name]"));
const lastStep = ([first, ...rest]) => [first, ...rest.slice(-2)];

function assertGrows(requests) {
  for (const [index, { turns }] of requests.slice(0, -1).entries()) {
    assert.deepEqual(requests[index + 1].turns.slice(0, turns.length), turns);
  }
}

for (const userMail of ["block", "bare"]) {
  const worded = (text) =>
    userMail === "bare" ? text : `[drift-guard site=pending_user]\n- from pm (user): ${text}`;

  await forEachVersion(`the user's mail, as ${userMail}`, (begin, _, version) => {
    const start = (t, more) => begin(t, { userMail, ...more });

    for (const [name, messages, prepare] of [
      ["a first turn", [user("go")]],
      ["a later turn", [...EARLIER, parts("go")]],
      ["a turn with a prepareStep", [...EARLIER, user("go")], ({ messages }) => ({ messages })],
    ]) {
      it(`follows its prompt in a retry of ${name}, and a peer's does not`, async (t) => {
        const { server, mailbox, generate, own, sending } = await start(t);
        const both = () => sending("user")().then(sending("peer", "main is red"));
        server.script([call("a", both), call("b"), fail(500)]);
        await sending("user", "first this")();
        await assert.rejects(generate({ ...own(prepare), messages }));
        await sending("user", "and this")();
        const script = server.script([call("c", sending("user")), call("d"), answer(), answer()]);
        const result = await generate({ ...own(prepare), messages });
        const next = [...messages, ...added(result), user("go on")];
        await generate({ ...own(prepare), messages: next });
        const prompt = script.requests[0].turns.at(-1)[1];
        assert(prompt.startsWith(`go\n${worded("first this")}\n${worded(MAIL)}\n`), prompt);
        assert.deepEqual(script.counts(MAIL), [1, 2, 2, 2]);
        assert.deepEqual(script.counts("this"), [2, 2, 2, 2]);
        assert.deepEqual(script.counts("main is red"), [0, 0, 0, 0]);
        assertGrows(script.requests);

        const again = server.script([answer()]);
        await generate({ messages: await restoreMail(mailbox, next) });
        assert.deepEqual(again.requests[0].turns, script.requests[3].turns);
      });
    }

    it("follows its prompt in a retry by another process, and no prompt is stored", async (t) => {
      const store = join(DIRECTORY, `${userMail}${version}retry.db`);
      const { server, generate, sending } = await start(t, { store });
      const script = server.script([call("a", sending("user")), call("b"), fail(500), answer()]);
      await assert.rejects(generate({ prompt: "a secret" }));
      const retry = `
        import { Mailbox } from "drift-guard";
        import { deliverMail } from "drift-guard/ai-sdk";
        import { load } from "./sdk.mjs";
        const [version, url, store] = process.argv.slice(1);
        const { generateText, openaiAt } = await load(version);
        const prepareStep = deliverMail(new Mailbox("coder", { store }));
        await generateText({ model: openaiAt(url).chat("scripted"), prompt: "a secret", prepareStep });`;
      const args = ["--input-type=module", "--eval", retry, `${version}`, server.url, store];
      await promisify(execFile)(process.execPath, args, { cwd: new URL(".", import.meta.url) });
      assert.deepEqual(script.requests[3].turns, [["user", `a secret\n${worded(MAIL)}`]]);
      const stored = [store, `${store}-wal`].filter(existsSync).map((it) => readFileSync(it));
      assert.deepEqual(
        [MAIL, "a secret"].map((it) => Buffer.concat(stored).includes(it)),
        [true, false],
      );
    });

    it("is regenerated with its image through any handle, until its mailbox ends", async (t) => {
      const { server, stream } = await start(t);
      const store = join(DIRECTORY, `${userMail}${version}.db`);
      for (const boxes of [new Mailboxes({ userMail }), new Mailboxes({ userMail, store })]) {
        const attachments = [{ name: "shot.png", content: PNG }];
        const send = () => boxes.get("a").send(MAIL, { ...ANA, attachments });
        const run = (box, more) => stream({ prepareStep: deliverMail(box, more) }).text;
        const replies = [call("a", send), answer(), call("b"), ...Array(6).fill(answer())];
        const script = server.script(replies);
        await run(boxes.get("a"));
        await run(boxes.get("a").isShared ? new Mailbox("a", { store }) : boxes.get("a"));
        await run(boxes.get("b"));
        await run(boxes.get("a"), { conversation: "other" });
        const claim = await boxes.get("a").claim();
        await run(claim.mailbox);
        await claim.release();
        await boxes.end("a");
        if (boxes.get("a").isShared) await boxes.get("a").send("a new first message");
        await run(boxes.get("a"));
        assert.deepEqual(script.counts(MAIL), [0, 1, 1, 1, 0, 0, 1, 0]);
        assert.deepEqual(
          script.requests.map(({ images }) => images.length),
          script.counts(MAIL),
        );
        assertGrows(script.requests.slice(2, 4));
      }
    });

    it("goes with a prompt that is edited, and not to one that reads the same", async (t) => {
      const { server, generate, sending } = await start(t);
      const script = server.script([call("a", sending("user")), ...Array(7).fill(answer())]);
      const messages = [...EARLIER, user("yes")];
      await generate({ messages });
      await generate({ messages: [...EARLIER, user("yes\nbut slowly")] });
      await generate({
        messages: [user("hello"), { role: "assistant", content: "so?" }, user("yes")],
      });
      await generate({ messages: [...messages, EARLIER[1], user("yes")] });
      await generate({ messages: [...messages, EARLIER[1], user(MAIL)] });
      await generate({ messages: [user("yes")] });
      await generate({ messages });
      assert.deepEqual(script.counts(MAIL), [0, 1, 0, 0, 1, 2, 0, 0]);
      assert.equal(script.requests[4].turns[2][1], `yes\n${worded(MAIL)}`);
    });

    it("outlasts a window, redacted, and a retry that has no guard", async (t) => {
      const { server, generate, own, sending } = await start(t);
      const replies = [call("a", sending("user")), call("b"), call("c"), answer(), answer()];
      const script = server.script(replies);
      const prompt = "look at staging";
      await generate({ ...own((it) => ({ messages: redacted(lastStep(it.messages)) })), prompt });
      await generate({ prompt });
      assert.deepEqual(script.counts("use the [name] db"), [0, 1, 1, 1, 1]);
      assert.deepEqual(script.counts("use the"), [0, 1, 1, 1, 1]);
      assert.deepEqual(script.requests[3].turns[0], script.requests[2].turns[0]);
    });

    it("is not given back as it was to a prepareStep that redacts it later", async (t) => {
      const { server, generate, own, sending } = await start(t);
      server.script([call("a", sending("user")), answer()]);
      await generate();
      const script = server.script([call("b"), call("c"), answer()]);
      await generate(own(({ messages }) => ({ messages: redacted(messages) })));
      assert.deepEqual(script.counts("use the [name] db"), [1, 1, 1]);
      assert.deepEqual(script.counts("use the"), [1, 1, 1]);
    });

    it("follows the mail that began its run, in a retry of that run", async (t) => {
      const { server, generate, sending } = await start(t);
      server.script([call("a", sending("user")), call("b"), fail(500)]);
      await sending("user", "wake up")();
      await assert.rejects(generate({ messages: EARLIER }));
      const script = server.script([call("c"), answer(), answer()]);
      const result = await generate({ messages: EARLIER });
      await generate({ messages: [...EARLIER, ...added(result), user("go on")] });
      assert.match(script.requests[0].turns[2][1], /wake up\n.*use the staging db$/s);
      assert.deepEqual(
        [script.counts(MAIL), script.counts("wake up")],
        [
          [1, 1, 1],
          [1, 1, 1],
        ],
      );
      assertGrows(script.requests);
    });

    for (const [name, saved, kind, prepare, system = []] of [
      ["not saved", [], "user"],
      ["saved", [user("")], "peer"],
      ["shown to a prepareStep", [], "user", ({ messages }) => ({ messages })],
      ["after instructions", [parts("")], "user", () => {}, [{ role: "system", content: "be" }]],
    ]) {
      it(`begins a chat, in place of an empty message that is ${name}`, async (t) => {
        const store = join(DIRECTORY, `${userMail}${version}${name}.db`);
        const { server, mailbox, generate, own, sending } = await start(t, { store });
        const script = server.script([call("a"), answer(), call("b"), answer()]);
        const run = (messages, more) =>
          generate({ ...more, messages: [...system, ...messages], allowSystemInMessages: true });
        await sending(kind)();
        const result = await run([saved[0] ?? user("")], own(prepare));
        const reopened = new Mailbox(mailbox.name, { store: `sqlite://${store}` });
        const prepareStep = deliverMail(reopened, { prepareStep: prepare });
        await run([...saved, ...added(result), user("go on")], { prepareStep });
        assert.match(rolesOf(script.requests[0]), /^(system )?user$/);
        assert.deepEqual(script.counts(MAIL), [1, 1, 1, 1]);
        assertGrows(script.requests);
      });
    }

    it("begins a chat again in a retry", async (t) => {
      const { server, generate, sending } = await start(t);
      const script = server.script([call("a"), fail(500), call("b"), answer(), answer(), answer()]);
      await sending("user")();
      await assert.rejects(generate({ prompt: "" }));
      const result = await generate({ prompt: "" });
      await generate({ messages: [...added(result), user("go on")] });
      await generate();
      assert.deepEqual(script.counts(MAIL), [1, 1, 1, 1, 1, 0]);
      assertGrows(script.requests.slice(2, 5));
    });
  });
}

await forEachVersion("the user's mail", (start) => {
  it("brings along a peer's that shares its block", async (t) => {
    const { server, generate, sending } = await start(t, { site: "tool_result_appendix" });
    const both = () => sending("user")().then(sending("peer", "main is red"));
    const script = server.script([call("a", both), answer(), call("b"), answer()]);
    await generate();
    await generate();
    assert.deepEqual(script.counts(MAIL), [0, 1, 1, 1]);
    assert.deepEqual(script.counts("- from pm: main is red"), [0, 1, 1, 1]);
  });
});
