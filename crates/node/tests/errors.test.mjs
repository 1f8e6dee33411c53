// Bad input, a store that fails, and warnings.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import {
  Delivery,
  DriftGuardError,
  defaultStore,
  Mailbox,
  Mailboxes,
  Refused,
  RegistryFull,
  StoreError,
} from "drift-guard";
import { redisServer, sqlite } from "./support/stores.mjs";

process.env.DRIFT_GUARD_STORE = sqlite();
process.removeAllListeners("warning");

const box = new Mailbox();
const delivery = new Delivery(box);
await box.send("keep me");

for (const [bad, kind, message] of [
  [() => new Mailbox(7), TypeError, /name must be a string, not number/],
  [() => new Mailbox({ store: sqlite() }), TypeError, /needs a name/],
  [() => new Mailbox(""), RangeError, /mailbox name: it is empty/],
  [() => new Mailbox("a", { store: "ftp://x" }), RangeError, /ftp/],
  [
    () => new Mailbox({ maxMesages: 1 }),
    RangeError,
    /"maxMesages" is unknown; did you mean "maxMessages"/,
  ],
  [() => new Mailbox({ max_messages: 1 }), RangeError, /write "max_messages" as "maxMessages"/],
  [() => new Mailbox({ maxMessages: -1 }), RangeError, /invalid maxMessages: "-1"/],
  [() => new Mailbox({ lease: Number.NaN }), RangeError, /invalid lease: NaN/],
  [() => new Mailbox({ tag: {} }), TypeError, /tag must be .*, not Object/],
  [() => new Mailboxes("mail.db"), TypeError, /options must be an object, not string/],
  [() => new Mailboxes({ maxMailboxes: 0 }), RangeError, /maxMailboxes/],
  [() => new Mailboxes().get(), TypeError, /name must be a string, not undefined/],
  [() => new Delivery("coder"), TypeError, /must be a Mailbox, not string/],
  [() => new Delivery(box, { format: "openai" }), RangeError, /not a known format/],
  [() => new Delivery(box, { put_back: true }), TypeError, /"put_back" is no option here.*putBack/],
  [() => box.send(), TypeError, /text must be a string, not undefined/],
  [() => box.send(" "), RangeError, /text: it is empty/],
  [() => box.send("a", "pm"), TypeError, /options must be an object/],
  [() => box.send("a", { from: "pm" }), TypeError, /"from" is no option here.*sender/],
  [() => box.send("a", { kind: "boss" }), RangeError, /kind/],
  [() => box.send("a", { ttl: "soon" }), RangeError, /invalid ttl: "soon"/],
  [() => box.send({ text: "a" }, { sender: "pm" }), TypeError, /"sender" is no option/],
  [() => box.send("a", { attachments: "a.log" }), TypeError, /attachments must be an array/],
  [
    () => box.send("a", { attachments: [Buffer.from("a")] }),
    TypeError,
    /attachments\[0\] must be a path/,
  ],
  [() => box.send("a", { attachments: [sqlite()] }), RangeError, /cannot read .*\.db/],
  [() => box.send("a".repeat(1e6)), Refused, /attachments: \[{ name, content }\]/],
  [() => box.ask("a?"), TypeError, /sender must be the name/],
  [() => box.ask("a?", { sender: "b", timeout: "soon" }), RangeError, /invalid timeout/],
  [() => box.fate("1"), TypeError, /seq must be a number, not string/],
  [() => box.fate(1.5), RangeError, /invalid seq: 1.5/],
  [() => box.wait(1000), TypeError, /options must be an object, not number/],
  [() => box.wait({ signal: new AbortController() }), TypeError, /not AbortController/],
  [() => box.wait(AbortSignal.abort()), TypeError, /options must be an object, not AbortSignal/],
  [() => box.appendTo({ rows: 3 }), TypeError, /result must be a string, not Object/],
  [() => box.take({ budget: -1 }), RangeError, /invalid budget/],
  [() => box.settle("nonsense"), RangeError, /receipt/],
  [() => box.inject("{"), RangeError, /JSON/],
  [() => box.inject([{ role: "user", content: "a" }], { site: "top" }), RangeError, /site/],
  [() => box.events({ since: "then" }), RangeError, /"oldest"/],
  [() => box.log({ since: 2, until: 1 }), RangeError, /reversed/],
  [() => box.log({ since: new Date("?") }), RangeError, /invalid since/],
  [() => delivery.before(), RangeError, /top level/],
  [() => delivery.before([7], { format: "anthropic" }), RangeError, /at \/0/],
  [() => delivery.take("tool"), RangeError, /at must be "prompt"/],
  [() => delivery.resume("r", [{}]), TypeError, /blocks\[0\].site must be a string/],
  [() => delivery.refused(), TypeError, /reason must be a string/],
]) {
  test(`${bad}`.slice(6), async () => {
    await assert.rejects(async () => bad(), { constructor: kind, message });
    const { queued, pending } = await box.status();
    assert.deepEqual([queued, pending], [1, 1]);
  });
}

test("the largest numbers are no trouble", async () => {
  const boxes = new Mailboxes({ store: sqlite() });
  const most = Number.MAX_SAFE_INTEGER;
  await boxes.get("a").send("one", { ttl: Number.MAX_VALUE });
  assert.equal(await boxes.get("a").wait({ timeout: Number.MAX_VALUE }), true);
  assert.equal(await boxes.get("a").fate(most), undefined);
  assert.deepEqual((await boxes.prune(Number.MAX_VALUE)).removed, []);
  assert.deepEqual(await boxes.names({ limit: most }), ["a"]);
  assert.equal((await boxes.log({ last: most, until: Number.POSITIVE_INFINITY })).length, 1);
});

test("a policy is read back as it can be given", async () => {
  const { policy } = await new Mailbox({ lease: 1500, maxBytes: "1 MiB", tag: true }).status();
  assert.deepEqual([policy.lease, policy.maxBytes, policy.tag], ["1s 500ms", 1 << 20, true]);
  assert.deepEqual((await new Mailbox(policy).status()).policy, policy);
});

test("a name alone means the command line's store", async () => {
  assert.equal(defaultStore(), process.env.DRIFT_GUARD_STORE);
  await new Mailbox("coder").send("one");
  assert.equal(await new Mailbox("coder", { store: pathToFileURL(defaultStore()) }).pending(), 1);
});

test("an error's stack leads to its caller", async () => {
  async function theCaller() {
    await box.cancel(99);
  }
  await assert.rejects(theCaller, { stack: /theCaller/ });
});

test("a registry that is full of mail says so", async () => {
  const boxes = new Mailboxes({ maxMailboxes: 1 });
  await boxes.get("a").send("one");
  assert.throws(() => boxes.get("b"), RegistryFull);
});

test("a file that is no store is a StoreError, and is left as it was", async () => {
  const store = sqlite();
  writeFileSync(store, "my notes\n".repeat(100));
  const error = await new Mailbox("a", { store }).send("one").catch((it) => it);
  assert(error instanceof StoreError && error instanceof DriftGuardError);
  assert.equal(readFileSync(store, "utf8"), "my notes\n".repeat(100));
});

test("while the store is down a send fails, and a run goes on with a warning", async () => {
  const redis = await redisServer();
  const down = new Mailbox("a", { store: redis.url });
  await down.send("one").finally(redis.stop);
  await assert.rejects(down.pending(), { constructor: StoreError, kind: "down" });
  const request = [{ role: "user", content: "hi" }];
  for (const [call, expected] of [
    [() => down.appendTo("3 rows"), "3 rows"],
    [() => down.inject(request), request],
    [() => new Delivery(down).before(request), request],
  ]) {
    const warned = once(process, "warning");
    assert.equal(await call(), expected);
    const [{ name, message }] = await warned;
    assert.match(`${name}: ${message}`, /^DriftGuardWarning: mail for "a" waits until its store/);
  }
});

test("mail that is given up is a warning without its text", async () => {
  const small = new Mailbox({ maxMessages: 1, overflow: "drop-oldest" });
  await small.send("secret", { sender: "pm" });
  const warned = once(process, "warning");
  await small.send("newer");
  assert.equal(
    (await warned)[0].message,
    'message 1 from "pm" to "agent" was not delivered: evicted to make room',
  );
});
