// The many ways in which a hand-built node calls its model, and returns its answer.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { AIMessage, HumanMessage, ToolMessage } from "@langchain/core/messages";
import { Annotation, Command, interrupt, Overwrite } from "@langchain/langgraph";
import { Mailbox } from "drift-guard";
import { orWake, withMail } from "drift-guard/langgraph";
import { answer, call, fail } from "../scripted-model.mjs";
import { fatesOf, go, graphOf, PM, setUp, THREAD, textOf, typesOf, USER } from "./setup.mjs";

const NODES = {
  "passes its config on": async (model, { messages }, config) => ({
    messages: [await model.invoke(messages, config)],
  }),
  "has callbacks of its own": async (model, { messages }) => ({
    messages: [await model.invoke(messages, { callbacks: [] })],
  }),
  "returns the whole history": async (model, { messages }) => ({
    messages: [...messages, await model.invoke(messages)],
  }),
  "overwrites the history": async (model, { messages }) => ({
    messages: new Overwrite([...messages, await model.invoke(messages)]),
  }),
  "returns a Command": async (model, { messages }) =>
    new Command({ update: { messages: [await model.invoke(messages)] } }),
  "returns a list of Commands": async (model, { messages }) => [
    new Command({ update: [["messages", [await model.invoke(messages)]]] }),
  ],
  "rebuilds the answer": async (model, { messages }) => {
    const { content, tool_calls } = await model.invoke(messages);
    return { messages: [{ role: "assistant", content, tool_calls }] };
  },
  "streams the answer": async (model, { messages }) => {
    let whole;
    for await (const chunk of await model.stream(messages)) whole = whole?.concat(chunk) ?? chunk;
    return { messages: [whole] };
  },
};
for (const [what, run] of Object.entries(NODES)) {
  test(`a node that ${what} delivers mail, and wakes`, async (t) => {
    const { server, model } = await setUp(t);
    const mailbox = new Mailbox({ leftover: "wake" });
    const send = () => Promise.all([mailbox.send("by pm", PM), mailbox.send("by ana", USER)]);
    const script = server.script([call("a", send), answer("done", send), answer()]);
    const state = await go(graphOf(model, mailbox, { node: (...given) => run(model, ...given) }));
    assert.equal(typesOf(state), "human ai tool human ai human ai");
    assert.deepEqual([script.counts("by pm"), script.counts("by ana")].join(" "), "0,1,2 0,1,2");
    assert.equal(await mailbox.pending(), 0);
  });
}

test("a reducer that only appends gets mail as a message of its own", async (t) => {
  const [{ server, model }, mailbox] = [await setUp(t), new Mailbox()];
  const messages = Annotation({ reducer: (old, more) => old.concat(more), default: () => [] });
  const script = server.script([call("a", () => mailbox.send("by pm", PM)), call("b"), answer()]);
  const graph = graphOf(model, mailbox, { state: Annotation.Root({ messages }) });
  const state = await go(graph, new HumanMessage("go"));
  assert.equal(typesOf(state), "human ai tool human ai tool ai");
  assert.deepEqual(script.counts("by pm"), [0, 1, 1]);
});

test("a node's redaction is obeyed", async (t) => {
  const [{ server, model }, mailbox] = [await setUp(t), new Mailbox()];
  const node = async ({ messages }) => ({
    messages: await model.invoke(messages.at(-1).text.replace("hunter2", "[REDACTED]")),
  });
  server.script([answer()]);
  const sent = await mailbox.send("the password is hunter2", USER);
  const state = await go(graphOf(model, mailbox, { node }));
  assert.match(state.messages[0].text, /the password is \[REDACTED\]$/);
  assert.deepEqual(await fatesOf(mailbox, sent), ["delivered"]);
});

test("mail that a node cuts out is not saved, and comes again", async (t) => {
  const [{ server, model }, mailbox] = [await setUp(t), new Mailbox()];
  const clear = (it) => (it.type === "tool" ? new ToolMessage("[cleared]", it.tool_call_id) : it);
  const node = async ({ messages }) => ({
    messages: [...messages, await model.invoke(messages.map(clear))],
  });
  const send = () => Promise.all([mailbox.send("by pm", PM), mailbox.send("by ana", USER)]);
  const script = server.script([call("a", send), answer(), answer()]);
  const graph = graphOf(model, mailbox, { node });
  assert.doesNotMatch(textOf(await go(graph)), /by pm/);
  await go(graph);
  assert.deepEqual([script.counts("by pm"), script.counts("by ana")].join(" "), "0,0,1 0,1,1");
});

const NO_ANSWERS = {
  "a guard's own model call": async (model, messages) => {
    await model.invoke(`Is this safe? ${messages.at(-1).text}`);
  },
  "a call that is tagged nostream": (model, all) => model.invoke(all, { tags: ["nostream"] }),
  "an error": (model, messages) => model.invoke(["fail", ...messages]).catch(() => {}),
};
for (const [what, before] of Object.entries(NO_ANSWERS)) {
  test(`an answer that is made up after ${what} delivers nothing`, async (t) => {
    const [{ server, model }, mailbox] = [await setUp(t), new Mailbox()];
    const node = async ({ messages }) => {
      await before(model, messages);
      return { messages: [...messages, new AIMessage("no")] };
    };
    server.script([(request) => (request.count("fail") ? fail(500) : answer())]);
    const sent = await mailbox.send("use staging", USER);
    assert.equal(textOf(await go(graphOf(model, mailbox, { node }))), "go\nno");
    assert.deepEqual(await fatesOf(mailbox, sent), ["pending"]);
  });
}

test("an interrupt after the answer throws it away, so the mail comes again", async (t) => {
  const [{ server, model }, mailbox] = [await setUp(t), new Mailbox()];
  const node = async ({ messages }) => {
    const reply = await model.invoke(messages);
    interrupt("ok?");
    return { messages: [reply] };
  };
  const script = server.script([answer(), answer()]);
  await mailbox.send("use staging", USER);
  const graph = graphOf(model, mailbox, { node });
  await go(graph);
  assert.match(textOf(await graph.invoke(new Command({ resume: "yes" }), THREAD)), /use staging/);
  assert.deepEqual(script.counts("use staging"), [1, 1]);
  assert.deepEqual(script.counts("may be a repeat"), [0, 1]);
});

test("a wrong argument to the graph's wrappers is named", async () => {
  const mailbox = new Mailbox();
  assert.throws(() => withMail(mailbox), /first argument must be the function of the model's node/);
  assert.throws(() => orWake(() => {}, mailbox), /third argument must be the name/);
  await assert.rejects(withMail(() => {}, mailbox)({ chat: [] }, {}), /needs a list of `messages`/);
});

test("drift-guard/langgraph can be required, and does not load langchain", () => {
  const program = `
    const { withMail } = require("drift-guard/langgraph");
    const loaded = Object.keys(require.cache).filter((it) => /node_modules.langchain./.test(it));
    console.log(typeof withMail, loaded.length);`;
  const options = { cwd: new URL(".", import.meta.url), encoding: "utf8", env: {} };
  assert.equal(execFileSync(process.execPath, ["-e", program], options), "function 0\n");
});

test("bare words that a node redacts stay so, and those that it cuts come again", async (t) => {
  for (const [edit, fate, saved] of [
    [(text) => text.replace(/hunter2$/, "[REDACTED]"), "delivered", "hunter2\n[REDACTED]"],
    [(text) => text.split("\n")[0], "pending", "hunter2"],
  ]) {
    const [{ server, model }, mailbox] = [await setUp(t), new Mailbox({ userMail: "bare" })];
    const node = async ({ messages }) => ({ messages: await model.invoke(edit(messages[0].text)) });
    server.script([answer()]);
    const sent = await mailbox.send("hunter2", USER);
    const state = await go(graphOf(model, mailbox, { node }), "hunter2");
    assert.deepEqual([state.messages[0].text, ...(await fatesOf(mailbox, sent))], [saved, fate]);
  }
});
