// What holds for an agent and for a hand-built graph alike.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { Command, interrupt, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { Mailbox, Mailboxes } from "drift-guard";
import { answer, call, fail, PNG } from "../scripted-model.mjs";
import { redisServer } from "../support/stores.mjs";
import {
  agentOf,
  fatesOf,
  go,
  graphOf,
  PM,
  setUp,
  THREAD,
  textOf,
  toolOf,
  typesOf,
  USER,
} from "./setup.mjs";

const mixed = (mailbox) => async () => {
  await mailbox.send("main is red", PM);
  await mailbox.send("use staging", USER);
};

for (const build of [agentOf, graphOf]) {
  describe(build.name, () => {
    test("mail is saved where the model read it, and stays there", async (t) => {
      const [{ server, model }, mailbox] = [await setUp(t), new Mailbox()];
      const { requests } = server.script([call("a", mixed(mailbox)), call("b"), answer()]);
      await mailbox.send("be brief", PM);
      const state = await go(build(model, mailbox));
      assert.equal(typesOf(state), "human ai tool human ai tool ai");
      assert.deepEqual(requests[1].turns.slice(2), [
        ["tool", "value of a\n[drift-guard site=tool_result_appendix]\n- from pm: main is red"],
        ["user", state.messages[3].text],
      ]);
      assert.match(state.messages[0].text, /^go\n.*be brief$/s);
      assert.match(state.messages[3].text, /use staging/);
      assert.deepEqual(requests[2].body.messages.slice(0, 4), requests[1].body.messages);
    });

    test("an answer that is empty, but finished, delivers mail", async (t) => {
      const [{ server, model }, mailbox] = [await setUp(t), new Mailbox()];
      server.script([answer("")]);
      const sent = await mailbox.send("say nothing", USER);
      await go(build(model, mailbox));
      assert.deepEqual(await fatesOf(mailbox, sent), ["delivered"]);
    });

    test("each thread has its own mailbox", async (t) => {
      const [{ server, model }, boxes] = [await setUp(t), new Mailboxes()];
      const runnable = build(model, boxes);
      const threads = ["red", "blue"].map(async (id) => {
        const send = () => boxes.get(id).send(`for ${id}`, PM);
        const script = server.script([call("a", send), answer()], `task ${id}`);
        await go(runnable, `task ${id}`, { configurable: { thread_id: id } });
        return [script.counts("for red"), script.counts("for blue")].join(" ");
      });
      assert.deepEqual(await Promise.all(threads), ["0,1 0,0", "0,0 0,1"]);
      await assert.rejects(go(build(model, boxes, { checkpointer: undefined }), "go", {}), {
        message: /this run has no thread_id/,
      });
    });

    test("mail uses no step of the recursion limit", async (t) => {
      const [{ server, model }, mailbox] = [await setUp(t), new Mailbox()];
      const steps = [call("a", mixed(mailbox)), call("b", mixed(mailbox)), answer()];
      const script = server.script(steps);
      // Five nodes run, and LangGraph wants one step more.
      await go(build(model, mailbox), "go", { ...THREAD, recursionLimit: 6 });
      assert.deepEqual(script.counts("use staging"), [0, 1, 2]);
    });

    test("a step with mail streams one update, which ends with the answer", async (t) => {
      const [{ server, model }, mailbox] = [await setUp(t), new Mailbox()];
      server.script([call("a", mixed(mailbox)), answer("done")]);
      const updates = [];
      for await (const chunk of await build(model, mailbox).stream({ messages: ["go"] }, THREAD)) {
        updates.push([Object.values(chunk)[0].messages].flat().at(-1));
      }
      assert.deepEqual(
        updates.map(({ text }) => text),
        ["", "value of a", "done"],
      );
      assert.equal(updates[2].name, updates[0].name);
    });

    test("a stream of messages has each answer once", async (t) => {
      const [{ server, model }, mailbox] = [await setUp(t), new Mailbox()];
      server.script([call("a", mixed(mailbox)), answer("done")]);
      const config = { ...THREAD, streamMode: "messages" };
      const texts = { ai: "", tool: "", human: "" };
      for await (const [it] of await build(model, mailbox).stream({ messages: ["go"] }, config)) {
        texts[it.type] += it.text;
      }
      assert.deepEqual([texts.ai, texts.tool], ["done", "value of a"]);
      assert.match(texts.human, /^\[drift-guard.*use staging$/s);
    });

    test("a failed request leaves no mail in the thread, and its resume has it once", async (t) => {
      const [{ server, model }, mailbox] = [await setUp(t), new Mailbox()];
      const script = server.script([call("a", mixed(mailbox)), fail(500), answer()]);
      const runnable = build(model, mailbox);
      await assert.rejects(go(runnable), { status: 500 });
      assert.equal(textOf((await runnable.getState(THREAD)).values), "go\n\nvalue of a");
      await runnable.invoke(null, THREAD);
      assert.deepEqual(script.counts("use staging"), [0, 1, 1]);
      assert.deepEqual(script.counts("may be a repeat"), [0, 0, 0]);
    });

    test("mail that comes during an interrupt is read once after it", async (t) => {
      const [{ server, model }, mailbox] = [await setUp(t), new Mailbox()];
      const script = server.script([call("a"), answer()]);
      const runnable = build(model, mailbox, { tools: [toolOf("lookup", () => interrupt("ok?"))] });
      const first = await mailbox.send("be brief", PM);
      await go(runnable);
      const second = await mailbox.send("use staging", USER);
      await runnable.invoke(new Command({ resume: "yes" }), THREAD);
      assert.deepEqual(script.counts("be brief"), [1, 1]);
      assert.deepEqual(script.counts("use staging"), [0, 1]);
      assert.deepEqual(await fatesOf(mailbox, first, second), ["delivered", "delivered"]);
    });

    for (const config of [undefined, THREAD]) {
      test(`a subagent ${config ? "with its parent's thread_id " : ""}takes no mail`, async (t) => {
        const [{ server, model }, boxes] = [await setUp(t), new Mailboxes()];
        const helper = build(model, boxes, { checkpointer: undefined });
        const delegate = toolOf("lookup", async () => {
          return (await helper.invoke({ messages: ["subtask"] }, config)).messages.at(-1).text;
        });
        const lead = server.script([call("a", mixed(boxes.get("one"))), answer()]);
        const sub = server.script([call("b"), answer()], "subtask");
        await go(build(model, boxes, { tools: [delegate] }));
        assert.deepEqual(sub.counts("use staging"), [0, 0]);
        assert.deepEqual(lead.counts("use staging"), [0, 1]);
      });
    }

    test("a subgraph takes mail only with inSubgraph", async (t) => {
      const [{ server, model }, mailbox] = [await setUp(t), new Mailbox()];
      const script = server.script([answer(), answer()]);
      await mailbox.send("use staging", USER);
      for (const inSubgraph of [false, true]) {
        const inner = build(model, mailbox, { checkpointer: undefined, options: { inSubgraph } });
        const outer = new StateGraph(MessagesAnnotation).addNode("inner", inner.graph ?? inner);
        await go(outer.addEdge(START, "inner").compile());
      }
      assert.deepEqual(script.counts("use staging"), [0, 1]);
    });

    test("late mail wakes the model at most maxWakes times in a row", async (t) => {
      const { server, model } = await setUp(t);
      const mailbox = new Mailbox({ leftover: "wake", maxWakes: 2 });
      const late = answer("done", () => mailbox.send("one more thing", PM));
      const script = server.script([late, late, late]);
      const state = await go(build(model, mailbox));
      assert.deepEqual(script.counts("one more thing"), [0, 1, 2]);
      assert.equal(typesOf(state), "human ai human ai human ai");
      assert.equal(await mailbox.pending(), 1);
    });

    test("late mail is held for the next run, and marked", async (t) => {
      const { server, model } = await setUp(t);
      const mailbox = new Mailbox({ leftover: "return" });
      const script = server.script([answer("done", () => mailbox.send("use prod", PM)), answer()]);
      const runnable = build(model, mailbox);
      await go(runnable);
      await go(runnable, "no, use staging");
      assert.match(script.requests[1].turns.at(-1)[1], /use prod\n\[sent before the latest prompt/);
    });

    test("an image goes in the user's role, unless images are off", async (t) => {
      const [{ server, model }, mailbox] = [await setUp(t), new Mailbox()];
      const attachments = [{ name: "shot.png", content: PNG }];
      const send = () => mailbox.send("see this", { ...PM, attachments });
      const script = server.script([
        call("a", send),
        call("b"),
        answer(),
        call("c", send),
        answer(),
      ]);
      await go(build(model, mailbox));
      await go(build(model, mailbox, { options: { images: false } }));
      const images = script.requests.map((it) => it.images.map(({ role }) => role).join());
      assert.deepEqual(images, ["", "user", "user", "", ""]);
      assert.deepEqual(Buffer.from(script.requests[1].images[0].data, "base64"), PNG);
      assert.deepEqual(script.counts("see this"), [0, 1, 1, 0, 1]);
    });

    test("a run goes on, and keeps its mail, when the store goes down", async (t) => {
      const [{ server, model }, redis] = [await setUp(t), await redisServer()];
      t.after(redis.stop);
      const mailbox = new Mailbox("coder", { store: redis.url, leftover: "wake" });
      await mailbox.send("use staging", USER);
      const script = server.script([call("a", redis.stop), answer("done")]);
      const state = await go(build(model, mailbox));
      assert.deepEqual(script.counts("use staging"), [1, 1]);
      assert.match(textOf(state), /use staging\n\nvalue of a\ndone$/);
    });
  });
}
