// Mail beside the caller's own `prepareStep`, and the model's own middleware.

import assert from "node:assert/strict";
import { it } from "node:test";
import { answer, call, fail } from "../scripted-model.mjs";
import { added, forEachVersion, MAIL, rolesOf, user } from "./scene.mjs";

const SECRET = "write to ana@example.com";
const redacted = (value) =>
  JSON.parse(JSON.stringify(value).replaceAll("ana@example.com", "[email]"));

await forEachVersion("the caller's prepareStep", (start, ai, version) => {
  it("is called once a step, and its model and settings are used", async (t) => {
    const { server, mailbox, generate, own, sending } = await start(t);
    const script = server.script([call("a", sending()), answer()]);
    const [steps, other] = [[], ai.openaiAt(server.url).chat("other")];
    await generate(
      own(({ stepNumber }) => {
        if (steps.push(stepNumber) > 1) return { model: other, toolChoice: "none" };
      }),
    );
    const { body, turns } = script.requests[1];
    assert.deepEqual([steps, body.model, body.tool_choice], [[0, 1], "other", "none"]);
    assert.equal(turns[0][1], "count the rows");
    assert.deepEqual([script.counts(MAIL), await mailbox.fate(1)], [[0, 1], "delivered"]);
  });

  it("may give a model by its name", async (t) => {
    const { server, mailbox, generate, own, sending } = await start(t);
    globalThis.AI_SDK_DEFAULT_PROVIDER = { languageModel: ai.openaiAt(server.url).chat };
    t.after(() => delete globalThis.AI_SDK_DEFAULT_PROVIDER);
    const { requests } = server.script([answer()]);
    await sending()();
    await generate(own(() => ({ model: "named" })));
    assert.deepEqual([requests[0].body.model, await mailbox.fate(1)], ["named", "delivered"]);
  });

  const sources = { messages: (it) => it.messages };
  if (version === 7)
    sources.responseMessages = (it) => it.initialMessages.concat(it.responseMessages);
  for (const [name, source] of Object.entries(sources)) {
    it(`prunes ${name}, and the newest result and the user's mail stay`, async (t) => {
      const { server, generate, own, sending } = await start(t);
      const prunes = own((step) => ({
        messages: ai.pruneMessages({ messages: source(step), toolCalls: "before-last-message" }),
      }));
      const replies = [call("a"), call("b", sending("user")), call("c"), call("d"), answer()];
      const script = server.script([...replies, answer()]);
      const history = [user("count the rows"), ...added(await generate(prunes))];
      await generate({ ...prunes, messages: [...history, user("go on")] });
      assert.deepEqual(script.counts(MAIL), [0, 0, 1, 1, 1, 1]);
      assert.deepEqual(script.counts("value of"), [0, 1, 1, 1, 1, 0]);
      assert.equal(rolesOf(script.requests[2]), "user assistant tool user");
    });

    it(`redacts the mail in ${name}, for good`, async (t) => {
      const { server, mailbox, generate, own, sending } = await start(t);
      const send = () => sending("peer", SECRET)().then(sending("user", SECRET));
      const script = server.script([call("a", send), fail(500), call("b"), answer(), answer()]);
      await send();
      const redacts = own((step) => ({ messages: redacted(source(step)) }));
      const result = await generate({ ...redacts, maxRetries: 1 });
      await generate({ messages: [user("count the rows"), ...added(result), user("go on")] });
      assert.deepEqual(script.counts("write to [email]"), [2, 4, 4, 4, 4]);
      assert.deepEqual(script.counts("write to"), [2, 4, 4, 4, 4]);
      assert.deepEqual([script.counts("[mail").at(-1), await mailbox.pending()], [0, 0]);
    });
  }

  it("keeps a window of messages, and no result loses its call", async (t) => {
    const { server, generate, own, sending } = await start(t);
    const script = server.script([call("a", sending("user")), call("b"), call("c"), answer()]);
    await generate(
      own(({ messages: [first, ...rest] }) => ({ messages: [first, ...rest.slice(-4)] })),
    );
    assert.equal(rolesOf(script.requests[2]), "user assistant tool user assistant tool");
    assert.deepEqual(script.counts(MAIL), [0, 1, 1, 1]);
  });

  it("summarises mail that was read, and new mail still arrives whole", async (t) => {
    const { server, model, generate, own, sending } = await start(t);
    const replies = [call("a", sending("user")), call("b", sending("peer", "hurry")), answer()];
    const script = server.script(replies);
    const summary = server.script([answer("so far, so good")], "sum it up");
    await generate(
      own(async ({ stepNumber, messages }) => {
        if (stepNumber < 2) return;
        const { text } = await ai.generateText({
          model,
          messages: [...messages, user("sum it up")],
        });
        return { messages: [user(text)] };
      }),
    );
    assert.deepEqual(summary.counts(MAIL), [1]);
    assert.match(script.requests[2].turns.join(), /^user,so far, so good\n.*\n- from pm: hurry$/);
  });

  it("clips every text, and the mail arrives whole", async (t) => {
    const { server, generate, own, sending } = await start(t);
    const script = server.script([call("a", sending("user")), answer()]);
    const clip = (it) => (it.role === "user" ? user(it.content.slice(0, 60)) : it);
    await generate(own(({ messages }) => ({ messages: messages.map(clip) })));
    assert.deepEqual(
      [script.counts(MAIL), script.requests[1].turns[0][1]],
      [[0, 1], "count the rows"],
    );
  });

  it("keeps a prompt from an earlier step, and the mail is still there once", async (t) => {
    const { server, generate, own, sending } = await start(t);
    const script = server.script([call("a"), call("b"), answer()]);
    let first;
    await sending("user")();
    await generate(
      own(({ messages }) => {
        first ??= messages[0];
        return { messages: messages.with(0, first) };
      }),
    );
    assert.deepEqual(script.counts(MAIL), [1, 1, 1]);
    assert.deepEqual(script.counts("[mail"), [0, 0, 0]);
  });

  it("adds a reminder, and the mail stays in one place", async (t) => {
    const { server, generate, own, sending } = await start(t);
    const script = server.script([call("a", sending()), call("b"), answer()]);
    await sending()();
    await generate(own(({ messages }) => ({ messages: [...messages, user("be brief")] })));
    assert.deepEqual(script.counts(MAIL), [1, 2, 2]);
    for (const { turns } of script.requests) assert.deepEqual(turns.at(-1), ["user", "be brief"]);
  });

  it("throws at a message, which never reaches the model and is set aside", async (t) => {
    const { server, mailbox, generate, own, sending } = await start(t);
    const script = server.script(Array.from({ length: 8 }, () => answer()));
    const guard = own(({ messages }) => assert.doesNotMatch(JSON.stringify(messages), /@/));
    const { seq } = await sending("user", SECRET)();
    for (let runs = 0; runs < 8; runs++) await generate(guard).catch(() => {});
    assert.equal(await mailbox.fate(seq), "undeliverable");
    assert.deepEqual(new Set(script.counts(SECRET)), new Set([0]));
  });

  it("meets an outage, which costs no message", async (t) => {
    const { server, mailbox, model, generate, own, sending } = await start(t);
    const script = server.script([answer()]);
    server.script([fail(500), fail(500), fail(500)], "sum it up");
    const summarises = own(() => ai.generateText({ model, prompt: "sum it up", maxRetries: 0 }));
    await sending()();
    for (let runs = 0; runs < 3; runs++) await assert.rejects(generate(summarises), /scripted/);
    await generate();
    assert.deepEqual([script.counts(MAIL), await mailbox.fate(1)], [[1], "delivered"]);
  });
});

await forEachVersion("the model's middleware", (start, ai) => {
  const changing = (model, change) => {
    const transformParams = ({ params }) => ({ ...params, prompt: change(params.prompt) });
    return { model: ai.wrapLanguageModel({ model, middleware: { transformParams } }) };
  };

  it("redacts the mail, which counts as read", async (t) => {
    const { server, mailbox, model, generate, lookup, sending } = await start(t);
    const send = () => sending("peer", SECRET)().then(sending("user", SECRET));
    const script = server.script([call("a", send), call("b"), answer()]);
    const tools = { lookup: { ...lookup, execute: () => ({ rows: 3 }) } };
    await generate({ ...changing(model, redacted), tools });
    assert.deepEqual(script.counts("write to [email]"), [0, 2, 2]);
    assert.deepEqual([script.counts("@"), await mailbox.pending()], [[0, 0, 0], 0]);
  });

  for (const length of [10, 70]) {
    it(`clips results to ${length} characters, and the mail comes again beside them`, async (t) => {
      const { server, mailbox, model, stream, sending } = await start(t);
      const clip = (key, it) => (key === "value" ? it.slice(0, length) : it);
      const notYet = async () => assert.notEqual(await mailbox.fate(1), "delivered");
      const script = server.script([call("a", sending()), call("b"), call("c", notYet), answer()]);
      await stream(changing(model, (prompt) => JSON.parse(JSON.stringify(prompt), clip))).text;
      assert.deepEqual([script.counts(MAIL), await mailbox.fate(1)], [[0, 0, 1, 1], "delivered"]);
      assert.deepEqual(script.requests[3].turns[2], ["tool", "value of a"]);
    });
  }
});

await import("./bare-words.mjs");
