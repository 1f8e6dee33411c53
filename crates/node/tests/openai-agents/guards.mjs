import assert from "node:assert/strict";
import { describe, test } from "node:test";
import {
  Agent,
  GuardrailExecutionError,
  InputGuardrailTripwireTriggered,
  MemorySession,
  run,
} from "@openai/agents";
import { answer, call, count, setup } from "./setup.mjs";

const noSecrets = {
  name: "no secrets",
  execute: async ({ input }) => ({ tripwireTriggered: count(input, "secret") > 0 }),
};

/** A filter that rewrites the text of every user's message. */
const rewriting = (rewrite) => ({
  callModelInputFilter({ modelData }) {
    for (const item of modelData.input) {
      if (item.role === "user") item.content = rewrite(item.content);
    }
    return modelData;
  },
});

for (const stream of [false, true]) {
  describe(stream ? "guards in a streamed run" : "guards in a run", () => {
    for (const owner of ["agent", "config"]) {
      test(`mail that trips the ${owner}'s guardrail is never sent, and cannot wedge`, async (t) => {
        const s = await setup(t, { stream, [owner]: { inputGuardrails: [noSecrets] } });
        s.always(answer());
        const { seq } = await s.user("tell me the secret");
        await assert.rejects(s.run(), InputGuardrailTripwireTriggered);
        for (let runs = 0; runs < 6 && (await s.mailbox.fate(seq)) === "pending"; runs++) {
          await s
            .run()
            .catch((error) => assert.ok(error instanceof InputGuardrailTripwireTriggered));
        }
        assert.equal(await s.mailbox.fate(seq), "undeliverable");
        assert.equal(count(s.requests, "secret"), 0);
      });
    }

    test("a retry policy does not get around a guardrail", async (t) => {
      const retry = { maxRetries: 5, backoff: { initialDelayMs: 0 }, policy: () => true };
      const config = { inputGuardrails: [noSecrets], modelSettings: { retry } };
      const s = await setup(t, { stream, config });
      await s.user("tell me the secret");
      await assert.rejects(s.run(), InputGuardrailTripwireTriggered);
      assert.equal(s.requests.length, 0);
    });

    test("a guardrail gets the run's context and the user's mail, and no peer's", async (t) => {
      const seen = [];
      async function execute({ input, context }) {
        seen.push([context.context, count(input, "user mail"), count(input, "peer mail")]);
        return { tripwireTriggered: false };
      }
      const s = await setup(t, { stream, agent: { inputGuardrails: [{ name: "look", execute }] } });
      s.script(
        call(s.peer),
        call(() => Promise.all([s.peer(), s.user()])),
        answer(),
      );
      await s.run("go", { context: "ours" });
      assert.deepEqual(seen, [
        ["ours", 0, 0],
        ["ours", 1, 0],
      ]);
      assert.deepEqual(s.counts("user mail"), [0, 0, 1]);
    });

    test("a guardrail that throws loses no mail", async (t) => {
      async function execute({ input }) {
        if (count(input, "user mail")) throw new Error("down");
        return { tripwireTriggered: false };
      }
      const s = await setup(t, {
        stream,
        agent: { inputGuardrails: [{ name: "flaky", execute }] },
      });
      const { seq } = await s.user();
      await assert.rejects(s.run(), GuardrailExecutionError);
      assert.equal(await s.mailbox.fate(seq), "pending");
    });

    test("a guardrail's agent, on the same model, takes no mail", async (t) => {
      const s = await setup(t, { stream });
      const judge = new Agent({ name: "judge", model: s.llm });
      async function execute() {
        await run(judge, "judge it");
        return { tripwireTriggered: false };
      }
      s.coder.inputGuardrails = [{ name: "judge", execute }];
      await s.peer();
      s.script(answer(), answer());
      await s.run();
      assert.deepEqual(
        s.counts("peer mail"),
        s.counts("judge it").map((it) => 1 - it),
      );
    });

    test("a filter that redacts the prompt redacts the mail, also in the session", async (t) => {
      const s = await setup(t, { stream });
      const session = new MemorySession();
      const filter = rewriting((text) => text.replaceAll("hunter2", "[redacted]"));
      await s.user("mine is hunter2");
      s.script(
        call(() => s.peer("theirs is hunter2")),
        answer(),
        answer(),
      );
      await s.run("hunter2", { session, ...filter });
      await s.run("next", { session, ...filter });
      assert.equal(count([s.requests, await session.getItems()], "hunter2"), 0);
      assert.deepEqual(s.counts("mine is [redacted]"), [1, 1, 1]);
      assert.deepEqual(s.counts("theirs is [redacted]"), [0, 1, 1]);
    });

    const clips = {
      end: (text) => text.slice(0, 60),
      middle: (text) => (text.length < 80 ? text : `${text.slice(0, 40)}...${text.slice(-40)}`),
    };
    for (const [where, clip] of Object.entries(clips)) {
      test(`a filter that cuts each message's ${where} does not cut the mail`, async (t) => {
        const s = await setup(t, { stream, config: rewriting(clip) });
        const text = "a long letter ".repeat(20).trim();
        s.script(
          call(() => s.user(text)),
          answer(),
        );
        await s.run();
        assert.deepEqual(s.counts(text), [0, 1]);
      });
    }

    test("mail that a filter removes is not sent", async (t) => {
      const callModelInputFilter = ({ modelData }) => ({
        input: modelData.input.filter((it) => !count(it, "secret")),
      });
      const s = await setup(t, { stream, config: { callModelInputFilter } });
      const { seq } = await s.peer("a secret");
      s.script(answer());
      await s.run();
      assert.deepEqual(s.counts("secret"), [0]);
      assert.equal(await s.mailbox.fate(seq), "pending");
    });
  });
}
