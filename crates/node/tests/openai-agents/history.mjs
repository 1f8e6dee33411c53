import assert from "node:assert/strict";
import { describe, test } from "node:test";
import {
  Agent,
  handoff,
  MemorySession,
  OpenAIResponsesCompactionSession,
  OutputGuardrailTripwireTriggered,
  Runner,
  RunState,
} from "@openai/agents";
import { removeAllTools } from "@openai/agents-core/extensions";
import { DriftGuardRunner } from "drift-guard/openai-agents";
import { fail } from "../scripted-model.mjs";
import { answer, assertGrows, call, count, lookup, roles, setup } from "./setup.mjs";

const prompt = (content) => ({ role: "user", content });
const both =
  (s, n = "") =>
  async () => {
    await s.peer(`peer mail${n}`);
    await s.user(`user mail${n}`);
  };

for (const stream of [false, true]) {
  describe(stream ? "the history of a streamed run" : "the history of a run", () => {
    for (const site of ["auto", "tool_result_appendix", "pending_user", "system_reminder"]) {
      test(`has the mail as it was read, once, at ${site}`, async (t) => {
        const s = await setup(t, { stream, policy: { site } });
        const session = new MemorySession();
        await both(s, " 1")();
        s.script(call(both(s, " 2")), answer(), answer(), answer(), answer(), answer());
        const { history } = await s.run("go", { session });
        const saved = await session.getItems();

        // Without us, the history alone must have it.
        await s.run([...history, prompt("next")], {}, new Runner());
        await s.run([...saved, prompt("next")], {}, new Runner());
        await s.run([...history, prompt("next")]);
        await s.run("next", { session });
        for (const later of s.requests.slice(2)) assertGrows(s.requests[1], later);
        for (const who of ["peer", "user"]) {
          assert.deepEqual(s.counts(`${who} mail 1`), [1, 1, 1, 1, 1, 1]);
          assert.deepEqual(s.counts(`${who} mail 2`), [0, 1, 1, 1, 1, 1]);
        }
      });
    }

    test("has no mail that was not answered", async (t) => {
      const s = await setup(t, { stream });
      const session = new MemorySession();
      const { seq } = await s.user();
      s.script(fail(500));
      await assert.rejects(s.run("go", { session }), { status: 500 });
      assert.equal(count(await session.getItems(), "user mail"), 0);
      assert.equal(await s.mailbox.fate(seq), "pending");
    });

    test("keeps the user's mail with the prompt if the run fails later", async (t) => {
      const s = await setup(t, { stream });
      const session = new MemorySession();
      s.script(call(s.user), call(), fail(500));
      await assert.rejects(s.run("the prompt", { session }), { status: 500 });
      const saved = await session.getItems();
      assert.equal(count(saved, "the prompt"), Number(stream));
      assert.equal(count(saved, "user mail"), Number(stream));
    });

    test("gives mail only to the prompt that it came with, of several alike", async (t) => {
      const s = await setup(t, { stream });
      const session = new MemorySession();
      s.script(answer(), answer(), answer());
      await s.run("yes", { session });
      await s.user();
      await s.run("yes", { session });
      const { history } = await s.run("yes", { session });
      for (const items of [history, await session.getItems(), s.requests[2].messages]) {
        assert.deepEqual(items.map((it) => count(it, "user mail")).slice(0, 5), [0, 0, 1, 0, 0]);
      }
    });

    for (const earlier of [0, 1]) {
      test(`begins with the mail that it was started for, after ${earlier} runs`, async (t) => {
        const s = await setup(t, { stream });
        const session = new MemorySession();
        s.script(...Array(earlier).fill(answer()), call(), answer(), answer(), answer(), answer());
        if (earlier) await s.run("go", { session });
        await both(s)();
        const { history } = await s.run([], { session });
        await s.run([...history, prompt("next")], {}, new Runner());
        await s.run([...(await session.getItems()), prompt("next")], {}, new Runner());
        await s.run("next", { session });
        assert.deepEqual(s.counts("user mail").slice(earlier), [1, 1, 1, 1, 1]);
        for (const later of s.requests.slice(earlier + 2))
          assertGrows(s.requests[earlier + 1], later);
      });
    }

    test("keeps the user's mail, in order, past a handoff that drops its step", async (t) => {
      const s = await setup(t, { stream });
      const reviewer = new Agent({ name: "reviewer", model: s.llm, tools: [lookup()] });
      s.coder.handoffs = [handoff(reviewer, { inputFilter: removeAllTools })];
      const session = new MemorySession();
      const transfer = call(() => s.user("mail 3"), "transfer_to_reviewer", {});
      await s.user("mail 1");
      s.script(
        call(() => s.user("mail 2")),
        transfer,
        call(),
        answer(),
        answer(),
      );
      const result = await s.run("go", { session });
      await s.run("next", { session });

      assert.equal(result.lastAgent, reviewer);
      assert.equal(roles(s.requests[2]), "user");
      for (const items of [result.history, ...s.requests.slice(2).map((it) => it.messages)]) {
        assert.deepEqual(JSON.stringify(items).match(/mail \d/g), ["mail 1", "mail 2", "mail 3"]);
      }
      assertGrows(s.requests[2], s.requests[4]);
    });

    for (const serialized of [false, true]) {
      test(`outlives a pause for approval, ${serialized ? "as text" : "in memory"}`, async (t) => {
        const tools = [lookup(), lookup({ name: "deploy", needsApproval: true })];
        const s = await setup(t, { stream, agent: { tools } });
        const session = new MemorySession();
        s.script(call(both(s, " 1")), call(undefined, "deploy"), answer(), answer());
        let { state } = await s.run("go", { session });
        await both(s, " 2")();
        if (serialized) state = await RunState.fromString(s.coder, state.toString());
        state.approve(state.getInterruptions()[0]);
        const { history } = await s.run(state, { session }, new DriftGuardRunner(s.mailbox));
        await s.run("next", { session });

        assertGrows(s.requests[1], s.requests[2]);
        assertGrows(s.requests[2], s.requests[3]);
        for (const items of [history, await session.getItems(), s.requests[3].messages]) {
          assert.deepEqual([count(items, "user mail 1"), count(items, "user mail 2")], [1, 1]);
        }
        assert.deepEqual(s.counts("peer mail 2"), [0, 0, 1, 1]);
      });
    }

    test("keeps the mail that began its conversation past a pause, as text", async (t) => {
      const s = await setup(t, { stream, agent: { tools: [lookup({ needsApproval: true })] } });
      const session = new MemorySession();
      await s.peer();
      s.script(call(), answer());
      const state = await RunState.fromString(
        s.coder,
        String((await s.run([], { session })).state),
      );
      state.approve(state.getInterruptions()[0]);
      const { history } = await s.run(state, { session });
      assert.deepEqual(s.counts("peer mail"), [1, 1]);
      for (const items of [history, await session.getItems()]) {
        assert.deepEqual(
          items.map((it) => count(it, "peer mail")),
          [1, 0, 0, 0],
        );
      }
    });

    test("that mail began, with no session, gets its later mail back after a pause", async (t) => {
      const tools = [lookup(), lookup({ name: "deploy", needsApproval: true })];
      const s = await setup(t, { stream, agent: { tools } });
      await s.user();
      s.script(call(s.peer), call(undefined, "deploy"), answer());
      const state = await RunState.fromString(s.coder, String((await s.run([])).state));
      state.approve(state.getInterruptions()[0]);
      await s.run(state);
      assert.deepEqual(s.counts("peer mail"), [0, 1, 1]);
      assertGrows(s.requests[1], s.requests[2]);
    });

    test("is not sent again if the server keeps it", async (t) => {
      const s = await setup(t, { stream });
      s.script(answer(), call(both(s, " 2")), call(), answer());
      const previousResponseId = (await s.run()).lastResponseId;
      await both(s, " 1")();
      await s.run([], { previousResponseId });
      assert.deepEqual(s.counts("user mail 1"), [0, 1, 1, 1]);
      assert.deepEqual(s.counts("user mail 2"), [0, 0, 1, 1]);
    });

    test("has no two user turns in a row after a run for mail has failed", async (t) => {
      const s = await setup(t, { stream, policy: { site: "tool_result_appendix" } });
      await s.model.setOrder("strict");
      const session = new MemorySession();
      s.script(answer(), call(), fail(500), answer());
      await s.run("go", { session });
      await s.user();
      await assert.rejects(s.run([], { session }), { status: 500 });
      await s.run("next", { session });
      assert.equal(roles(s.requests[3]), "user assistant user");
      assert.deepEqual(s.counts("user mail"), [0, 1, 1, 1]);
    });

    test("has no two user turns in a row after a later run's handoff drops tools", async (t) => {
      const s = await setup(t, { stream });
      const reviewer = new Agent({ name: "reviewer", model: s.llm });
      s.coder.handoffs = [handoff(reviewer, { inputFilter: removeAllTools })];
      const session = new MemorySession();
      s.script(call(s.user), answer(), call(undefined, "transfer_to_reviewer", {}), answer());
      await s.run("go", { session });
      await s.run("next", { session });
      assert.equal(roles(s.requests[3]), "user assistant user");
      assert.deepEqual(s.counts("user mail"), [0, 1, 1, 1]);
    });

    test("is put back if it is built from the output", async (t) => {
      const s = await setup(t, { stream });
      s.script(call(both(s)), answer(), answer());
      const { output } = await s.run("go");
      await s.run([prompt("go"), ...output, prompt("next")]);
      assert.deepEqual(s.counts("peer mail"), [0, 1, 1]);
      assertGrows(s.requests[1], s.requests[2]);
    });

    test("does not get the mail of an old conversation with the same prompt", async (t) => {
      const s = await setup(t, { stream });
      await s.user();
      s.script(answer(), answer());
      await s.run("go");
      await s.run("go");
      assert.deepEqual(s.counts("user mail"), [1, 0]);
    });

    test("can be resumed after an output guardrail has blocked it", async (t) => {
      let tripwireTriggered = true;
      const outputGuardrails = [{ name: "no", execute: async () => ({ tripwireTriggered }) }];
      const s = await setup(t, { stream, agent: { outputGuardrails } });
      const session = new MemorySession();
      s.script(call(both(s)), answer());
      const error = await s.run("go", { session }).catch((it) => it);
      assert.ok(error instanceof OutputGuardrailTripwireTriggered, error);
      tripwireTriggered = false;
      assert.equal((await s.run(error.state, { session })).finalOutput, "done");
      const saved = await session.getItems();
      assert.deepEqual([count(saved, "user mail"), count(saved, "peer mail")], [1, 1]);
    });

    test("is compacted, with its mail, by a session that compacts itself", async (t) => {
      const s = await setup(t, { stream });
      const seen = [];
      const session = new OpenAIResponsesCompactionSession({
        client: s.client,
        shouldTriggerCompaction: ({ sessionItems }) => !seen.push(count(sessionItems, "user mail")),
      });
      await s.user();
      s.script(call(both(s)), answer(), answer());
      await s.run("go", { session });
      await s.user();
      await s.run([], { session });
      assert.deepEqual(seen, [2, 3]);
    });
  });
}
