// The whole API, on every store.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { Delivery, Mailbox, Mailboxes, Refused, Unanswered } from "drift-guard";
import { PNG } from "./scripted-model.mjs";
import { run, scratch } from "./support/consumer.mjs";
import { everyStore } from "./support/stores.mjs";

const PYTHON = process.env.DRIFT_GUARD_PYTHON ?? "python3";
const stores = await everyStore();
const files = scratch();
const texts = (list) => list.map((it) => it.text);
const prompt = () => [{ role: "user", content: "hi" }];

process.removeAllListeners("warning");

for (const [kind, emptyStore] of Object.entries(stores)) {
  /** A test with an empty `Mailboxes` of these settings, and its mailbox "a". */
  const it = (name, settings, body) =>
    test(name, () => {
      const store = emptyStore();
      const boxes = new Mailboxes({ store, ...settings });
      return body(boxes.get("a"), boxes, store);
    });

  describe(kind, () => {
    it("mail is appended to a result, once", {}, async (box) => {
      const sent = await box.send("use staging", { sender: "pm", id: 7 });
      assert.deepEqual(sent, { seq: 1, duplicate: false, hops: 1, looksLikeLoop: false });
      assert.equal((await box.send("use staging", { sender: "pm", id: "7" })).duplicate, true);
      assert.deepEqual([await box.pending(), await box.fate(1)], [1, "pending"]);
      const block = "[drift-guard site=tool_result_appendix]\n- from pm: use staging";
      assert.equal(await box.appendTo("3 rows"), `3 rows\n${block}`);
      assert.equal(await box.appendTo("3 rows"), "3 rows");
      assert.deepEqual([await box.fate(1), await box.fate(2)], ["delivered", undefined]);
      const { queued, delivered, duplicates, inFlight } = await box.status();
      assert.deepEqual([queued, delivered, duplicates, inFlight], [1, 1, 1, 0]);
      assert.equal(box.isShared, kind !== "memory");
    });

    it("calls that nobody awaits keep their order", {}, async (_, boxes) => {
      const numbers = Array.from({ length: 30 }, (_, number) => `${number}`);
      for (const number of numbers) boxes.get("a").send(number);
      assert.deepEqual(texts(await boxes.log()), numbers);
      assert.deepEqual(texts(await boxes.get("a").peek({ limit: 2 })), ["0", "1"]);
    });

    it("a batch is lent until it is committed or released", {}, async (box) => {
      assert.equal(await box.take(), undefined);
      await box.send("one", { kind: "user" });
      const first = await box.take({ toolResult: false });
      const { site, fromUser } = first.blocks[0];
      assert.deepEqual([site, fromUser, texts(first.messages)], ["pending_user", true, ["one"]]);
      assert.deepEqual([await box.fate(1), await box.take()], ["in_flight", undefined]);
      await first[Symbol.asyncDispose]();
      await first.commit();
      assert.equal(await box.fate(1), "pending");
      const second = await box.take({ site: "system_reminder" });
      assert.equal(second.blocks[0].site, "system_reminder");
      await second.commit();
      assert.equal(await box.fate(1), "delivered");

      await box.send("two");
      const third = await box.take();
      await third.release();
      assert.deepEqual([await box.settle(third.receipt), await box.fate(2)], [1, "delivered"]);
    });

    it("inject edits an object or a text", {}, async (box) => {
      await box.send("one");
      assert.match((await box.inject({ messages: prompt() })).messages[0].content, /^hi\n.*one$/s);
      await box.send("two");
      const text = await box.inject('[ {"role": "user",  "content": "hi"} ]');
      assert.match(text, /^\[ {"role": "user", {2}"content": "hi\\n.*two"} \]$/);
      assert.equal((await box.status()).delivered, 2);
    });

    it("a delivery counts mail once it is answered", {}, async (box, boxes) => {
      await box.send("one");
      const delivery = new Delivery(box, { conversation: "c", putBack: true });
      await delivery.before(prompt());
      delivery.failed({ status: 500 });
      assert.equal(await box.fate(1), "pending");
      const request = await delivery.before(prompt());
      delivery.answered();
      assert.equal((await boxes.log())[0].fate, "delivered");
      const later = new Delivery(box, { conversation: "c", putBack: true });
      assert.deepEqual(await later.restore(prompt()), request);
      await later.forget();
      assert.deepEqual(await later.restore(prompt()), prompt());
    });

    it("leftovers are held", {}, async (box) => {
      await box.send("late");
      assert.deepEqual(await box.endRun(), { held: 1, returned: [] });
      assert.equal(await box.claimWake(), false);
    });

    it("leftovers are returned, and can be sent on", { leftover: "return" }, async (box, boxes) => {
      const attachments = [{ name: "shot", content: PNG }];
      await box.send("late", { sender: "pm", key: "k", urgent: true, ttl: "1h", attachments });
      const [message] = (await box.endRun()).returned;
      assert.deepEqual([await box.fate(1), message.ttl], ["returned", 3_600_000]);
      await boxes.get("b").send(message);
      assert.deepEqual(await boxes.get("b").drain(), [message]);
      assert.equal(await boxes.get("b").fate(1), "returned");
    });

    it("leftovers wake the agent", { leftover: "wake", maxWakes: 2 }, async (box) => {
      await box.send("late");
      const { wake } = await box.endRun();
      assert.match(wake.text, /late/);
      await wake.commit();
      await box.send("later");
      assert.deepEqual([await box.claimWake(), await box.claimWake()], [true, false]);
    });

    it("a wait ends with mail, a fate, the time or a close", {}, async (box) => {
      assert.equal(await box.wait({ timeout: 1 }), false);
      const hasMail = box.wait();
      await box.send("one");
      assert.equal(await hasMail, true);
      assert.equal(await box.waitForFate(1, { timeout: 0 }), "pending");
      const fate = box.waitForFate(1, { timeout: Number.POSITIVE_INFINITY });
      await box.appendTo("");
      assert.equal(await fate, "delivered");
      const closed = box.wait();
      assert.deepEqual([await box.close(), await closed], [[], false]);
      await assert.rejects(box.send("two"), { constructor: Refused, reason: "closed" });
    });

    it("a send waits for room", { maxMessages: 1, overflow: "block" }, async (box) => {
      await box.send("one");
      const abort = new AbortController();
      const [never, blocked] = [box.send("no", { signal: abort.signal }), box.send("two")];
      await box.pending();
      abort.abort();
      await assert.rejects(never, { name: "AbortError" });
      assert.deepEqual(texts(await box.drain()), ["one"]);
      await blocked;
      assert.deepEqual(texts(await box.peek()), ["two"]);
    });

    it("a pending message is edited or cancelled", {}, async (box) => {
      await box.send("one");
      const edited = await box.edit(1, "uno");
      assert.deepEqual(edited, { done: true, fate: "pending", mayHaveBeenRead: false });
      assert.equal((await box.message(1)).text, "uno");
      assert.equal((await box.cancel(1)).fate, "cancelled");
      assert.equal((await box.edit(1, "eins")).done, false);
      assert.equal(await box.message(1), undefined);
      await assert.rejects(box.cancel(9), RangeError);
    });

    it("attachments come from paths and from content", {}, async (box) => {
      const path = join(files, `${kind}.log`);
      writeFileSync(path, "from a file");
      const content = Uint8Array.from(PNG);
      const sent = box.send("", { attachments: [path, { name: "shot", content }] });
      content.fill(0);
      const [log, shot] = (await box.show((await sent).seq)).attachments;
      assert.deepEqual([log.name, log.text], [`${kind}.log`, "from a file"]);
      assert.deepEqual([shot.mediaType, Buffer.from(shot.content)], ["image/png", PNG]);
      const [{ message }] = await box.peek();
      await assert.rejects(box.send(message), /attachments\[0\] is from a listing/);
      const [image] = (await box.take()).blocks[0].images;
      assert.equal(image.dataUrl, `data:image/png;base64,${PNG.toString("base64")}`);
    });

    it("a question gets its answer, and no other mail", {}, async (box, boxes) => {
      await boxes.get("b").send("other");
      const asked = box.ask("frozen?", { sender: "b" });
      await box.wait();
      await box.reply(1, "yes");
      const { sender, text, seq, message } = await asked;
      assert.deepEqual([sender, text], ["a", "yes"]);
      assert.deepEqual(message.answers, { agent: "a", seq: 1, text: "frozen?" });
      assert.equal(await boxes.get("b").fate(seq), "delivered");
      assert.deepEqual(texts(await boxes.get("b").peek()), ["other"]);
    });

    it("a question without an answer says why", {}, async (box, boxes) => {
      const timedOut = { constructor: Unanswered, reason: "timed_out", seq: 1 };
      await assert.rejects(box.ask("one?", { sender: "b", timeout: 0 }), timedOut);
      await box.cancel(1);
      await assert.rejects(box.waitForAnswer(1), { reason: "unread", fate: "cancelled" });
      await boxes.get("b").send("first?", { sender: "a", question: true });
      const askedBack = { reason: "asked_back", askedBack: 1 };
      await assert.rejects(box.ask("two?", { sender: "b" }), askedBack);
    });

    it(
      "a broadcast tells of each mailbox",
      { maxMessages: 1, overflow: "reject" },
      async (_, boxes) => {
        for (const name of ["t-1", "t-2", "other"]) await boxes.get(name).send("hello");
        await boxes.get("t-1").drain();
        const told = await boxes.broadcast("stop", { to: "t-*", sender: "ana" });
        assert.deepEqual([...told.keys()], ["t-1", "t-2"]);
        assert.equal(told.get("t-1").seq, 2);
        assert(told.get("t-2") instanceof Refused);
        await assert.rejects(boxes.broadcast("stop", { to: ["nobody"] }), RangeError);
      },
    );

    it("events come in order, and go on from a position", {}, async (box, boxes) => {
      const [events, all] = [await box.events(), await boxes.events()];
      assert.equal(await events.next({ timeout: 0 }), undefined);
      const first = events.next();
      await box.send("one", { sender: "pm" });
      const { agent, seq, fate, sender, position } = await first;
      assert.deepEqual([agent, seq, fate, sender], ["a", 1, "pending", "pm"]);
      assert.equal(events.position, position);
      await box.cancel(1);
      const fates = [];
      for await (const event of all) if (fates.push(event.fate) === 2) break;
      assert.deepEqual(fates, ["pending", "cancelled"]);
      assert.equal((await (await box.events({ since: position })).next()).fate, "cancelled");
    });

    it("the log is filtered and followed", {}, async (box, boxes) => {
      await box.send("one", { sender: "pm" });
      await box.send("two", { sender: "ci" });
      assert.deepEqual(texts(await box.log({ sender: "pm", since: "1h" })), ["one"]);
      assert.deepEqual(texts(await box.log({ last: 1 })), ["two"]);
      assert.deepEqual(await box.log({ until: new Date(0) }), []);
      const followers = [
        await box.followLog({ sender: "pm" }),
        await boxes.followLog({ sender: "pm" }),
      ];
      await box.edit(2, "dos");
      await box.send("three", { sender: "pm" });
      await box.cancel(3);
      for (const follower of followers) {
        const lines = [];
        for await (const { seq, fate } of follower) if (lines.push(`${seq} ${fate}`) === 2) break;
        assert.deepEqual(lines, ["1 pending", "3 cancelled"]);
        assert.equal(await follower.next({ timeout: 0 }), undefined);
      }
    });

    it("a follower that falls behind misses no message", { history: 4 }, async (box) => {
      const [follower, events] = [await box.followLog(), await box.events()];
      await box.send("waits");
      for (let seq = 2; seq < 40; seq++) await box.cancel((await box.send("gone")).seq);
      assert.equal((await events.next()).afterGap, true);
      assert.equal((await follower.next()).text, "waits");
    });

    it("one worker has the claim", {}, async (box, boxes) => {
      assert.equal(await boxes.nextClaim({ timeout: 0 }), undefined);
      const next = boxes.nextClaim();
      await box.send("one");
      const claim = await next;
      assert.deepEqual([claim.mailbox.name, claim.isHeld, claim.isTakeover], ["a", true, false]);
      assert.equal(await box.claim(), undefined);
      claim.release();
      assert.equal(claim.isHeld, false);
      await claim[Symbol.asyncDispose]();
      await (await box.claim()).release();
    });

    it("mailboxes are listed, pruned and ended", {}, async (box, boxes) => {
      for (const name of ["a", "b", "c"]) await boxes.get(name).send(name);
      assert.deepEqual(await boxes.names({ after: "a", limit: 1 }), ["b"]);
      assert.deepEqual(texts(await boxes.end("b")), ["b"]);
      assert.deepEqual(texts(await boxes.endDamaged("c")), ["c"]);
      assert.deepEqual(await boxes.names(), ["a"]);
      await box.drain();
      assert.deepEqual(await boxes.prune("1h"), { removed: [], damaged: [] });
      // In memory, a mailbox with a handle is in use.
      const removed = kind === "memory" ? [] : ["a"];
      assert.deepEqual((await boxes.prune(0, { dryRun: true })).removed, removed);
      assert.deepEqual(await boxes.names(), ["a"]);
    });

    it("a call that is aborted loses no mail", { leftover: "return" }, async (box, boxes) => {
      await box.send("one");
      const delivery = new Delivery(box);
      const calls = [
        (options) => box.take(options),
        (options) => box.appendTo("", options),
        (options) => box.inject(prompt(), options),
        (options) => box.drain(options),
        (options) => box.endRun(options),
        (options) => box.claim(options),
        (options) => boxes.nextClaim(options),
        (options) => delivery.before(prompt(), options),
        (options) => delivery.take("prompt", options),
        (options) => delivery.end(options),
        ...(kind === "memory" ? [] : [(options) => boxes.end("a", options)]),
      ];
      for (const call of calls) {
        const [abort, reason] = [new AbortController(), new Error("enough")];
        const called = call({ signal: abort.signal });
        abort.abort(reason);
        const fate = box.fate(1);
        await assert.rejects(called, (error) => error === reason);
        assert.equal(await fate, "pending", `${call}`);
        await assert.rejects(call({ signal: abort.signal }), (error) => error === reason);
      }
      assert.deepEqual(delivery.blocks, []);
      assert.equal((await box.claim()).isHeld, true);
      assert.doesNotMatch(await box.appendTo(""), /repeat/);
      assert.equal(await box.fate(1), "delivered");
    });

    if (kind === "memory") return;

    it("mail from Python is read in Node, and answered", {}, async (_, __, store) => {
      const box = new Mailbox("coder", { store });
      const ask = `
import sys
from drift_guard import Attachment, Mailbox
log = Attachment("build.log", "no linker")
box = Mailbox("coder", store=sys.argv[1])
print(box.ask("größe 🙂?", sender="py", attachments=[log], timeout=120).text)`;
      const python = run(PYTHON, ["-X", "utf8", "-c", ask, store]);
      const abort = new AbortController();
      await Promise.race([box.wait({ signal: abort.signal }), python]).finally(() => abort.abort());
      assert.match(await box.appendTo(""), /from py.*größe 🙂\?.*no linker/s);
      await box.reply(1, "groß 🙃");
      assert.equal((await python).stdout, "groß 🙃\n");
    });
  });
}
