// The event loop, libuv's pool, the garbage collector, threads and the end of the process.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readdir, stat } from "node:fs/promises";
import { test } from "node:test";
import { setImmediate as tick } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { Worker } from "node:worker_threads";
import { Delivery, Mailbox, Mailboxes } from "drift-guard";
import { run } from "./support/consumer.mjs";
import { PACKAGE } from "./support/programs.mjs";
import { locked, sqlite } from "./support/stores.mjs";

setFlagsFromString("--expose-gc");
const gc = runInNewContext("gc");

/** A store whose calls wait for its lock for as long as a test may take. */
const patient = (file) => `sqlite://${file}?timeout=120s`;
const LOAD = `const { Delivery, Mailbox, Mailboxes } = require(${JSON.stringify(PACKAGE)});`;
const script = (body) => `${LOAD} (async () => { ${body} })();`;

/** Collects garbage until the object that `make` gives has been finalized. */
async function collected(make) {
  const reference = new WeakRef(await make());
  do {
    await tick();
    gc();
  } while (reference.deref());
  await tick();
}

test("while the store is locked, everything else goes on", async () => {
  const file = sqlite();
  const boxes = new Mailboxes({ store: patient(file) });
  for (const name of ["reported", "dropped", "aborted"]) await boxes.get(name).send("one");
  const delivery = new Delivery(boxes.get("reported"));
  await delivery.take("prompt");
  const held = [await boxes.get("dropped").take(), await boxes.get("dropped").claim()];
  const unlock = await locked(file);

  let settled = 0;
  const names = Array.from({ length: 20 }, (_, number) => `box-${number}`);
  const sends = names.map((name) => new Mailbox(name, { store: patient(file) }).send("one"));
  for (const send of sends) send.then(() => settled++);
  delivery.answered();
  while (held.length > 0) await collected(() => held.pop());
  const abort = new AbortController();
  const taken = boxes.get("aborted").take({ signal: abort.signal });
  await tick();
  abort.abort();
  await assert.rejects(taken, { name: "AbortError" });
  await stat(file);
  await new Mailbox().send("in memory");
  await new Mailbox("a", { store: sqlite() }).send("in another store");
  assert.equal(settled, 0);

  await unlock();
  await Promise.all(sends);
  assert.equal(await boxes.get("reported").fate(1), "delivered");
  assert.equal(await boxes.get("aborted").fate(1), "pending");
  assert.equal(await boxes.get("dropped").fate(1), "pending");
  assert.equal((await boxes.get("dropped").claim()).isTakeover, false);
});

test("a thousand waits with one signal take no threads and cause no warning", async (t) => {
  const warnings = t.mock.method(process, "emitWarning");
  const threads = async () => (await readdir("/proc/self/task")).length;
  const [before, boxes] = [await threads(), new Mailboxes({ store: sqlite() })];
  const abort = new AbortController();
  const waits = Array.from({ length: 1000 }, (_, number) =>
    boxes.get(`${number}`).wait({ signal: abort.signal }),
  );
  await boxes.names();
  assert((await threads()) - before <= 16);
  await boxes.get("999").send("one");
  assert.equal(await waits.pop(), true);
  abort.abort();
  const ends = await Promise.allSettled(waits);
  assert(ends.every(({ reason }) => reason.name === "AbortError"));
  assert.equal(warnings.mock.callCount(), 0);
});

test("an abort ends a loop over events, and one `next` leaves its event", async () => {
  const [box, whole, one] = [new Mailbox(), new AbortController(), new AbortController()];
  const events = await box.events({ signal: whole.signal });
  const next = events.next({ signal: one.signal });
  box.send("one");
  one.abort();
  await assert.rejects(next, { name: "AbortError" });
  const seen = [];
  const loop = async () => {
    for await (const { seq } of events) setImmediate(() => seen.push(seq) && whole.abort());
  };
  await assert.rejects(loop, { name: "AbortError" });
  assert.deepEqual(seen, [1]);
});

test("a delivery that is collected gives its mail back, as a possible repeat", async () => {
  const box = new Mailbox("a", { store: sqlite() });
  await box.send("one");
  await collected(async () => {
    const delivery = new Delivery(box);
    await delivery.take("prompt");
    return delivery;
  });
  assert.match(await box.appendTo(""), /repeat/);
});

test("a mailbox can answer after its `Mailboxes` is out of reach", async () => {
  const box = new Mailboxes().get("a");
  await box.send("frozen?", { sender: "b", question: true });
  await collected(() => ({}));
  await box.reply(1, "yes");
  assert.equal((await box.waitForAnswer(1)).text, "yes");
});

for (const ending of ["", "process.exit()"]) {
  test(`a process ends with ${ending || "idle handles"}, after its last report`, async () => {
    const store = sqlite();
    const box = new Mailbox("a", { store });
    await box.send("one");
    const child = script(`
      const boxes = new Mailboxes({ store: process.argv[1] });
      const delivery = new Delivery(boxes.get("a"));
      await boxes.get("b").wait({ timeout: 1 });
      globalThis.idle = [await boxes.events(), await boxes.get("b").claim(), delivery];
      await delivery.take("prompt");
      // The report has to wait its turn.
      for (let number = 0; number < 5; number++) boxes.get("a").send("more");
      delivery.answered();
      ${ending}`);
    await run(process.execPath, ["--eval", child, store]);
    assert.equal(await box.fate(1), "delivered");
  });
}

test("a worker thread shares a store, and gives its mail back when it is stopped", async () => {
  const store = sqlite();
  const box = new Mailbox("a", { store });
  const code = script(`
    const { parentPort, workerData: store } = require("node:worker_threads");
    const box = new Mailbox("a", { store });
    await box.wait();
    globalThis.batch = await box.take();
    parentPort.postMessage(batch.messages);
    new Mailbox("b", { store }).wait();
    for (;;) await box.status();`);
  const worker = new Worker(code, { eval: true, workerData: store });
  const told = once(worker, "message");
  await box.send("one");
  assert.equal((await told)[0][0].text, "one");
  assert.equal(await box.fate(1), "in_flight");
  await worker.terminate();
  assert.equal(await box.fate(1), "pending");
});
