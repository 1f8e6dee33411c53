// How runs begin and end, beyond the fault matrix.

import assert from "node:assert/strict";
import { join } from "node:path";
import { it } from "node:test";
import { Mailbox } from "drift-guard";
import { deliverMail, restoreMail } from "drift-guard/ai-sdk";
import { z } from "zod";
import { answer, call, fail, PNG } from "../scripted-model.mjs";
import { scratch } from "../support/consumer.mjs";
import { added, forEachVersion, MAIL, rolesOf, until, user } from "./scene.mjs";

const DIRECTORY = scratch();
const SCREENSHOT = { attachments: [{ name: "shot.png", content: PNG }] };

await forEachVersion("a run", (start, ai, version) => {
  it("sends what it would without the adapter, if there is no mail", async (t) => {
    const { server, generate } = await start(t);
    const file = { type: "file", mediaType: "image/png", data: new Uint8Array(PNG) };
    const messages = [user([{ type: "text", text: "look" }, file])];
    const { requests } = server.script([answer(), answer()]);
    await generate({ messages });
    await generate({ messages, prepareStep: undefined });
    assert.deepEqual(requests[0].body, requests[1].body);
  });

  for (const [site, roles] of Object.entries({
    auto: "user assistant tool user",
    tool_result_appendix: "user assistant tool",
    pending_user: "user assistant tool user",
    system_reminder: "user assistant tool user",
  })) {
    it(`keeps mail at the site ${site}, in this run and the next`, async (t) => {
      const { server, generate, stream, sending } = await start(t, { site });
      const script = server.script([call("a", sending("user")), call("b"), answer(), answer()]);
      const history = [user("count the rows"), ...added(await generate())];
      await stream({ messages: [...history, user("go on")] }).text;
      assert.deepEqual(script.counts(MAIL), [0, 1, 1, 1]);
      assert.equal(rolesOf(script.requests[1]), roles);
      const { turns } = script.requests[1];
      assert.deepEqual(script.requests[3].turns.slice(0, turns.length), turns);
    });
  }

  it("puts mail back in a history that is kept as UI messages", async (t) => {
    const { server, stream, sending, lookup } = await start(t);
    const said = (id, text) => ({ id, role: "user", parts: [{ type: "text", text }] });
    const tools = { lookup: { ...lookup, execute: () => ({ rows: 3 }) } };
    const replies = [call("a", sending("peer")), call("b", sending("user")), answer(), answer()];
    const script = server.script(replies);
    const chat = [said("1", "count the rows")];
    await sending("peer")();
    for (const id of ["2", "3"]) {
      const result = stream({ tools, messages: await ai.convertToModelMessages(chat) });
      let message;
      for await (message of ai.readUIMessageStream({ stream: result.toUIMessageStream() }));
      chat.push(JSON.parse(JSON.stringify(message)), said(id, "go on"));
    }
    assert.deepEqual(script.counts(MAIL), [1, 2, 3, 3]);
    const { turns } = script.requests[2];
    assert.deepEqual(script.requests[3].turns.slice(0, turns.length), turns);
  });

  it("keeps the user's mail in a history that is pruned between runs", async (t) => {
    const { server, mailbox, generate, sending } = await start(t);
    const script = server.script([call("a", sending("user")), answer(), answer(), answer()]);
    const history = [user("count the rows"), ...added(await generate()), user("go on")];
    const messages = await restoreMail(mailbox, history);
    await generate({ messages });
    await generate({ messages: ai.pruneMessages({ messages, toolCalls: "all" }) });
    assert.deepEqual(script.counts(MAIL), [0, 1, 1, 1]);
    assert.equal(script.requests[3].count("value of a"), 0);
  });

  it("does not give a new conversation an old one's mail for having its prompt", async (t) => {
    const { server, generate, sending } = await start(t);
    const script = server.script([answer(), answer()]);
    await sending()();
    await generate();
    await generate();
    assert.deepEqual(script.counts(MAIL), [1, 0]);
  });

  it("gives no mail to a subagent or a title call with the same model", async (t) => {
    const { server, generate, model, lookup, sending } = await start(t);
    const script = server.script([call("a", sending("user")), answer()]);
    const side = server.script([call("b"), answer(), answer()], "on the side");
    const aside = { model, prompt: "on the side" };
    async function execute() {
      await ai.generateText({ ...aside, tools: { lookup }, stopWhen: ai.stepCountIs(5) });
      return (await ai.generateText(aside)).text;
    }
    await generate({ tools: { lookup: { ...lookup, execute } } });
    assert.deepEqual(side.counts(MAIL), [0, 0, 0]);
    assert.deepEqual(script.counts(MAIL), [0, 1]);
  });

  it("keeps apart two conversations of one agent", async (t) => {
    const { server, model, lookup } = await start(t);
    const mailboxes = { left: new Mailbox(), right: new Mailbox() };
    const agent = new ai.ToolLoopAgent({
      model,
      tools: { lookup },
      callOptionsSchema: z.object({ chat: z.string() }),
      prepareCall: (it) => ({ ...it, prepareStep: deliverMail(mailboxes[it.options.chat]) }),
    });
    let underWay = 0;
    const both = () => ++underWay && until(t, () => underWay === 2);
    const runs = Object.entries(mailboxes).map(async ([chat, mailbox]) => {
      const send = () => mailbox.send(`mail for ${chat}`);
      const script = server.script([call("a", send), call("b", both), answer()], `task ${chat}`);
      await agent.generate({ prompt: `task ${chat}`, options: { chat } });
      assert.deepEqual(script.counts(`mail for ${chat}`), [0, 1, 1]);
      assert.deepEqual(script.counts("mail for"), [0, 1, 1]);
    });
    await Promise.all(runs);
  });

  it("keeps apart the named conversations of one mailbox", async (t) => {
    const { server, mailbox, generate, sending } = await start(t);
    const named = (conversation) => ({ prepareStep: deliverMail(mailbox, { conversation }) });
    const script = server.script([answer(), answer(), answer(), answer()]);
    await sending()();
    const messages = [user("count the rows"), ...added(await generate(named("a"))), user("more")];
    await generate(named("b"));
    await generate({ ...named("b"), messages });
    await generate({ ...named("a"), messages });
    assert.deepEqual(script.counts(MAIL), [1, 0, 0, 1]);
  });

  for (const approved of [true, false]) {
    it(`holds mail until a tool is ${approved ? "approved" : "denied"}`, async (t) => {
      const { server, mailbox, generate, lookup, sending } = await start(t);
      const tools = { lookup: { ...lookup, needsApproval: true } };
      const script = server.script([call("a", sending()), answer(), answer()]);
      const paused = await generate({ tools });
      assert.equal(await mailbox.pending(), 1);
      const { approvalId } = paused.content.find(({ type }) => type === "tool-approval-request");
      const content = [{ type: "tool-approval-response", approvalId, approved }];
      const messages = [user("count the rows"), ...added(paused), { role: "tool", content }];
      messages.push(...added(await generate({ tools, messages })), user("go on"));
      await generate({ tools, messages });
      assert.deepEqual(script.counts(MAIL), [0, 1, 1]);
      assert.equal(script.requests[1].count("sent before"), 0);
    });
  }

  for (const [ending, reply] of Object.entries({
    "an answer": (send) => answer("done", send),
    stopWhen: (send) => call("a", send),
  })) {
    it(`marks mail that is left by a run that ends on ${ending}`, async (t) => {
      const { server, generate, stream, sending } = await start(t);
      const script = server.script([reply(sending()), answer()]);
      await stream({ stopWhen: ai.stepCountIs(1) }).text;
      await generate();
      assert.deepEqual(script.counts("[sent before the latest prompt]"), [0, 1]);
    });
  }

  it("starts the hop count again for a prompt, and not for mail", async (t) => {
    const { server, mailbox, generate } = await start(t, {
      store: join(DIRECTORY, `${version}.db`),
    });
    const other = new Mailbox("other", { store: join(DIRECTORY, `${version}.db`) });
    const nextHops = async () => (await other.send("thanks", { sender: "coder" })).hops;
    server.script([answer(), answer(), answer()]);
    const messages = [user("count the rows"), ...added(await generate())];
    await mailbox.send("hello", { sender: "other" });
    messages.push(...added(await generate({ messages })));
    const afterMail = await nextHops();
    await generate({ messages: [...messages, user("go on")] });
    assert.deepEqual([afterMail, await nextHops()], [2, 1]);
  });

  it("does not mark mail within a run", async (t) => {
    const { server, generate, sending } = await start(t);
    const script = server.script([call("a", sending("user")), call("b", sending()), answer()]);
    await generate();
    assert.deepEqual([script.counts(MAIL).at(-1), script.counts("[sent").at(-1)], [2, 0]);
  });

  it("leaves late mail for endRun to return", async (t) => {
    const { server, mailbox, generate, sending } = await start(t, { leftover: "return" });
    server.script([answer("done", sending())]);
    await generate();
    const { returned } = await mailbox.endRun();
    assert.deepEqual(
      returned.map(({ text }) => text),
      [MAIL],
    );
  });

  it("goes on while the store is down", async (t) => {
    // A directory stands where the store's file should be.
    const { server, generate, stream, own } = await start(t, { store: DIRECTORY });
    server.script([call("a"), answer(), call("b"), answer()]);
    assert.equal((await generate()).text, "done");
    assert.equal(await stream(own(() => ({}))).text, "done");
  });

  it("gives mail again, marked, after an empty answer", async (t) => {
    const { server, generate, stream, sending } = await start(t);
    const script = server.script([answer(""), answer(""), answer()]);
    await sending()();
    await generate();
    await stream().consumeStream();
    await generate();
    assert.deepEqual(script.counts(MAIL), [1, 1, 1]);
    assert.deepEqual(script.counts("may be a repeat"), [0, 1, 1]);
  });

  it("delivers in a stream that nobody reads", async (t) => {
    const { server, mailbox, stream, sending } = await start(t);
    const script = server.script([answer()]);
    const { seq } = await sending()();
    stream();
    await until(t, async () => (await mailbox.fate(seq)) === "delivered");
    assert.deepEqual(script.counts(MAIL), [1]);
  });

  it("gives mail back if the SDK fails before it calls the model", async (t) => {
    const { server, mailbox, generate, sending } = await start(t);
    const { seq } = await sending()();
    const experimental_download = () => Promise.reject(new Error("no such file"));
    const data = new URL(`${server.url}/a.png`);
    const messages = [user([{ type: "file", mediaType: "image/png", data }])];
    await assert.rejects(generate({ messages, experimental_download }), /no such file/);
    await until(t, async () => (await mailbox.fate(seq)) === "pending");
    const script = server.script([answer()]);
    await generate();
    assert.deepEqual([script.counts(MAIL), script.counts("repeat")], [[1], [0]]);
  });

  for (const kind of ["peer", "user"]) {
    it(`shows a ${kind}'s image in a retry and in each later request`, async (t) => {
      const { server, mailbox, generate, sending } = await start(t);
      const send = sending(kind, MAIL, SCREENSHOT);
      const inFlight = async () => assert.equal(await mailbox.fate(2), "in_flight");
      const replies = [call("a", send), fail(500), call("b", inFlight), answer(), answer()];
      const script = server.script(replies);
      await send();
      const history = [user("count the rows"), ...added(await generate({ maxRetries: 1 }))];
      await generate({ messages: [...history, user("go on")] });
      assert.deepEqual(
        script.requests.map(({ images }) => images.length),
        [1, 2, 2, 2, 2],
      );
      assert.deepEqual(script.counts(MAIL), [1, 2, 2, 2, 2]);
      assert.equal(script.requests[4].images[1].data, PNG.toString("base64"));
    });

    it(`leaves a ${kind}'s mail out of a retry if it was cancelled meanwhile`, async (t) => {
      const { server, mailbox, model, generate, lookup, sending } = await start(t);
      const send = sending(kind, MAIL, SCREENSHOT);
      const script = server.script([call("a", send), fail(500), call("b"), answer()]);
      // It runs inside the adapter, so the cancel is queued behind the report of the failure.
      const wrapGenerate = ({ doGenerate }) =>
        doGenerate().catch((error) => {
          setImmediate(() => mailbox.cancel(1));
          throw Object.assign(error, { responseHeaders: { "retry-after-ms": "50" } });
        });
      await generate({
        model: ai.wrapLanguageModel({ model, middleware: { wrapGenerate } }),
        tools: { lookup: { ...lookup, execute: () => ({ rows: 3 }) } },
        maxRetries: 1,
      });
      assert.deepEqual(script.counts("drift-guard").map(Boolean), [false, true, false, false]);
      assert.deepEqual(script.requests[2].turns.at(-1), ["tool", '{"rows":3}']);
      assert.deepEqual([script.requests[2].images, await mailbox.fate(1)], [[], "cancelled"]);
    });
  }

  it("only names an image to a model that takes none", async (t) => {
    const { server, mailbox, generate, sending } = await start(t);
    await server.refuseImages();
    await server.setOrder("strict");
    const send = sending("peer", MAIL, SCREENSHOT);
    const script = server.script([call("a", send), call("b"), answer()]);
    await send();
    await generate({ prepareStep: deliverMail(mailbox, { images: false }) });
    assert.deepEqual(script.counts('[attached image "shot.png"'), [1, 2, 2]);
  });

  if (version === 7) {
    it("delivers once in a step that the SDK's own steering interrupts", async (t) => {
      const { server, mailbox, stream, sending } = await start(t);
      const steering = ai.experimental_createSteering();
      const interrupt = () => {
        steering.steer("be brief", { interrupt: true });
        return until(t, () => script.requests.length > 2);
      };
      const replies = [call("a", sending()), answer("never", interrupt), call("b"), answer()];
      const script = server.script(replies);
      await stream({ experimental_steering: steering }).text;
      assert.deepEqual(script.counts(MAIL), [0, 1, 1, 1]);
      assert.deepEqual(script.counts("be brief"), [0, 0, 1, 1]);
      assert.equal(await mailbox.fate(1), "delivered");
    });
  }
});

it("names a wrong argument at once", async () => {
  const mailbox = new Mailbox();
  assert.throws(() => deliverMail({ stepNumber: 0 }), /Mailbox/);
  assert.throws(() => deliverMail(mailbox, () => {}), /options must be an object/);
  assert.throws(() => deliverMail(mailbox, { image: false }), /"image" is no option/);
  assert.throws(() => deliverMail(mailbox, { conversation: 7 }), /conversation must be a string/);
  await assert.rejects(restoreMail([], mailbox), /Mailbox/);
});
