import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, test } from "node:test";
import { Agent, MemorySession, OpenAIProvider, Runner } from "@openai/agents";
import { Mailbox } from "drift-guard";
import { DriftGuardRunner } from "drift-guard/openai-agents";
import { PNG } from "../scripted-model.mjs";
import { answer, assertGrows, call, count, lookup, roles, setup } from "./setup.mjs";

const screenshot = { attachments: [{ name: "shot.png", content: PNG }] };

for (const stream of [false, true]) {
  describe(stream ? "a streamed run" : "a run", () => {
    for (const model of ["gpt-5", "gpt-4o-mini", undefined]) {
      test(`with no mail sends what the SDK would, to the model ${model}`, async (t) => {
        const s = await setup(t, { stream, agent: { model } });
        const config = { modelProvider: new OpenAIProvider({ openAIClient: s.client }) };
        s.script(call(), answer(), call(), answer());
        await s.run("go", {}, new Runner(config));
        await s.run("go", {}, new DriftGuardRunner(s.mailbox, config));
        const bodies = s.requests.map((it) => JSON.stringify(it.body).replace(/_\d+/g, ""));
        assert.deepEqual(bodies.slice(2), bodies.slice(0, 2));
      });
    }

    test("gives no mail to an agent that runs as a tool", async (t) => {
      const s = await setup(t, { stream });
      const helper = new Agent({ name: "helper", model: s.llm, tools: [lookup()] });
      s.coder.tools = [
        helper.asTool({ toolName: "help", onStream: stream ? () => {} : undefined }),
      ];
      s.script(call(s.user, "help", { input: "help me" }), call(), answer(), answer());
      await s.run();
      assert.deepEqual(s.counts("user mail"), [0, 0, 0, 1]);
    });

    test("delivers once through a model that passes its calls to another", async (t) => {
      const s = await setup(t, { stream });
      s.script(answer(), answer());
      await s.run();
      s.coder.model = {
        getResponse: (request) => s.llm.getResponse(request),
        getStreamedResponse: (request) => s.llm.getStreamedResponse(request),
      };
      const { seq } = await s.peer();
      await s.run();
      assert.deepEqual(s.counts("peer mail"), [0, 1]);
      assert.equal(await s.mailbox.fate(seq), "delivered");
    });

    test("takes a frozen model from the runner, and says so if an agent has it", async (t) => {
      const s = await setup(t, { stream });
      const model = Object.freeze({
        getResponse: (request) => s.llm.getResponse(request),
        getStreamedResponse: (request) => s.llm.getStreamedResponse(request),
      });
      s.coder.model = model;
      await s.peer();
      await assert.rejects(s.run(), /frozen.*give it to the runner/);
      s.coder.model = "";
      s.script(answer());
      await s.run("go", {}, new DriftGuardRunner(s.mailbox, { model }));
      assert.deepEqual(s.counts("peer mail"), [1]);
    });

    test("does not cross with another that shares its agent", async (t) => {
      const s = await setup(t, { stream });
      const other = new Mailbox();
      const boxes = { first: s.mailbox, second: other };
      let release;
      const together = new Promise((resolve) => (release = resolve));
      s.always((request) => {
        if (roles(request) !== "user") return answer();
        const name = request.messages[0].content;
        if (s.requests.length === 2) release();
        return call(() => together.then(() => boxes[name].send(`for ${name}`, { sender: "pm" })));
      });
      await Promise.all([s.run("first"), s.run("second", {}, new DriftGuardRunner(other))]);
      const read = s.requests
        .slice(2)
        .map((it) => JSON.stringify(it.messages).match(/first|second/g));
      assert.deepEqual(read.sort(), [
        ["first", "first"],
        ["second", "second"],
      ]);
    });

    test("keeps its mail while another conversation of its mailbox begins", async (t) => {
      const s = await setup(t, { stream });
      s.script(
        call(s.peer),
        call(),
        call(() => s.run("another")),
        answer(),
        answer(),
      );
      await s.run();
      assert.deepEqual(s.counts("peer mail"), [0, 1, 1, 0, 1]);
    });

    for (const chat of [false, true]) {
      for (const who of ["peer", "user"]) {
        test(`shows a ${who}'s image in each later request, ${chat ? "on Chat" : "on Responses"}`, async (t) => {
          const s = await setup(t, { stream, chat });
          const session = new MemorySession();
          await s[who]("one", screenshot);
          s.script(
            call(() => s[who]("two", screenshot)),
            call(),
            answer(),
            answer(),
          );
          await s.run("go", { session });
          await s.run("next", { session });
          assert.deepEqual(
            s.requests.map((it) => it.images.length),
            [1, 2, 2, 2],
          );
          assert.deepEqual(Buffer.from(s.requests[3].images[1].data, "base64"), PNG);
          for (const n of [0, 1, 2]) assertGrows(s.requests[n], s.requests[n + 1]);
        });
      }
    }

    test("only names an image if the model takes none", async (t) => {
      const s = await setup(t, { stream, config: { images: false } });
      const session = new MemorySession();
      const send = () => Promise.all([s.peer("one", screenshot), s.user("two", screenshot)]);
      await send();
      s.script(call(send), answer(), answer());
      await s.run("go", { session });
      await s.run("next", { session });
      assert.deepEqual(
        s.requests.flatMap((it) => it.images),
        [],
      );
      assert.deepEqual(s.counts("shot.png"), [2, 4, 4]);
      assert.equal(roles(s.requests[1]), "user assistant tool user");
      assertGrows(s.requests[1], s.requests[2]);
    });

    test("adds mail to a prompt and a result that are in parts", async (t) => {
      const image = `data:image/png;base64,${PNG.toString("base64")}`;
      const tools = [lookup({ execute: () => ({ type: "image", image }) })];
      const s = await setup(t, { stream, agent: { tools } });
      const content = [
        { type: "input_text", text: "look" },
        { type: "input_image", image },
      ];
      await s.user();
      s.script(call(s.peer), answer());
      const { history } = await s.run([{ role: "user", content }]);
      assert.equal(roles(s.requests[1]), "user assistant tool");
      assert.equal(s.requests[1].images.length, 2);
      for (const items of [history, s.requests[1].body.input]) {
        assert.deepEqual([count(items[0], "user mail"), count(items[2], "peer mail")], [1, 1]);
      }
      assert.equal(content.length, 2);
    });

    test("leaves mail for the caller under leftover = return", async (t) => {
      const s = await setup(t, { stream, policy: { leftover: "return" } });
      s.script(answer(s.peer));
      await s.run();
      assert.deepEqual(
        (await s.mailbox.endRun()).returned.map((it) => it.text),
        ["peer mail"],
      );
    });

    test("goes on while the store is down", async (t) => {
      const directory = mkdtempSync(join(tmpdir(), "drift-guard-"));
      t.after(() => rmSync(directory, { recursive: true }));
      writeFileSync(join(directory, "file"), "");
      const s = await setup(t, { stream, policy: { store: join(directory, "file/mail.db") } });
      s.script(call(), answer());
      assert.equal((await s.run()).finalOutput, "done");
    });

    test("that is aborted before it begins takes no mail", async (t) => {
      const s = await setup(t, { stream });
      await s.peer();
      const outcome = (by) =>
        s.run("go", { signal: AbortSignal.abort() }, by).then((it) => it.cancelled, String);
      assert.equal(await outcome(s.runner), await outcome(new Runner()));
      s.script(answer());
      await s.run();
      assert.deepEqual([s.counts("peer mail"), s.counts("repeat")], [[1], [0]]);
    });

    test("tells the runner's listeners", async (t) => {
      const s = await setup(t, { stream });
      const heard = [];
      for (const name of ["agent_start", "agent_tool_end", "agent_end"]) {
        s.runner.on(name, (_, agent) => heard.push(agent === s.coder && name));
      }
      s.script(call(), answer());
      await s.run();
      assert.deepEqual(heard, ["agent_start", "agent_tool_end", "agent_end"]);
    });
  });
}

test("mail comes again, marked, right after the reader has left a stream", async (t) => {
  const s = await setup(t, { stream: true });
  await s.peer();
  s.script({ text: "Let me", hold: true }, answer());
  let release;
  s.coder.model = {
    // It is slow to wind up.
    async *getStreamedResponse(request) {
      try {
        yield* s.llm.getStreamedResponse(request);
      } finally {
        if (!release) await new Promise((resolve) => (release = resolve));
      }
    },
  };
  for await (const event of await s.runner.run(s.coder, "go", { stream: true })) {
    if (event.data?.type === "output_text_delta") break;
  }
  await s.run("another prompt");
  release();
  assert.deepEqual(
    [s.counts("peer mail"), s.counts("may be a repeat")],
    [
      [1, 1],
      [0, 1],
    ],
  );
});

test("mail follows a result that cannot hold text", async (t) => {
  const s = await setup(t);
  const output = { type: "image", image: `data:image/png;base64,${PNG.toString("base64")}` };
  await s.peer();
  s.script(answer());
  await s.run([
    { role: "user", content: "go" },
    { type: "function_call", callId: "a", name: "lookup", arguments: "{}" },
    { type: "function_call_result", callId: "a", name: "lookup", status: "completed", output },
  ]);
  const { input } = s.requests[0].body;
  assert.deepEqual(
    input.map((it) => count(it, "peer mail")),
    [0, 0, 0, 1],
  );
  assert.equal(input[3].role, "user");
});

test("a runner needs a mailbox", () => {
  assert.throws(() => new DriftGuardRunner({ model: "gpt-5" }), /must be a Mailbox/);
});
