"""Many waits, on several loops, through an outage and the interpreter's exit."""

import asyncio
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from drift_guard import Mailbox, Mailboxes, StoreError

PATIENCE = 60


def run(coroutine):
    return asyncio.run(asyncio.wait_for(coroutine, PATIENCE))


def test_many_waits_hold_no_threads_and_each_gets_its_own_mail(store):
    async def main():
        boxes, threads = Mailboxes(store=store), threading.active_count()
        waits = [asyncio.create_task(boxes[f"idle-{n}"].wait_async()) for n in range(200)]
        await asyncio.sleep(0)
        assert not await boxes["other"].wait_async(0.01)
        assert threading.active_count() <= threads + 4

        for number in range(0, 200, 10):
            boxes[f"idle-{number}"].send("wake up")
        assert all(await asyncio.gather(*waits[::10]))
        assert sum(wait.done() for wait in waits) == 20

    run(main())


def test_waits_share_a_few_connections(redis_server):
    async def main():
        boxes = [Mailbox(f"idle-{n}", store=redis_server.url) for n in range(100)]
        waits = [asyncio.create_task(box.wait_async()) for box in boxes]
        assert not any(await asyncio.gather(*(box.wait_async(0.01) for box in boxes)))
        assert not any(wait.done() for wait in waits)
        # One of them is the one that asks.
        assert redis_server.clients() <= 8 + 1

    run(main())


def test_each_loop_gets_its_own_answers(store):
    boxes = Mailboxes(store=store)

    async def relay(number):
        assert await boxes[f"loop-{number}"].wait_async()
        await boxes[f"loop-{number + 1}"].send_async("pass it on")

    with ThreadPoolExecutor(4) as pool:
        loops = [pool.submit(run, relay(number)) for number in range(4)]
        boxes["loop-0"].send("pass it on")
    assert [loop.result() for loop in loops] == [None] * 4 and boxes["loop-4"].pending == 1


def test_a_wait_raises_its_stores_error(tmp_path):
    (tmp_path / "notes.txt").write_text("not a database, " * 100)
    with pytest.raises(StoreError, match="notes.txt"):
        run(Mailbox("coder", store=tmp_path / "notes.txt").wait_async())


def test_waits_live_through_a_restart_of_redis(redis_server):
    async def main():
        boxes = Mailboxes(store=redis_server.url)
        events = await boxes.events_async()
        waits = [
            asyncio.create_task(boxes["a"].wait_async()),
            asyncio.create_task(asyncio.to_thread(boxes["a"].wait, PATIENCE)),
            asyncio.create_task(events.next_async()),
            asyncio.create_task(boxes.next_claim_async()),
        ]
        assert not await boxes["b"].wait_async(0.1)
        redis_server.kill()
        await asyncio.sleep(0.3)
        redis_server.start()
        assert not any(wait.done() for wait in waits)

        await boxes["a"].send_async("back again")
        woken, woken_thread, event, claim = await asyncio.gather(*waits)
        assert woken and woken_thread and event.agent == claim.mailbox.name == "a"

    run(main())


def test_the_interpreter_exits_while_waits_are_ending(store):
    program = f"""
import asyncio, threading, time
from drift_guard import Mailboxes
boxes, busy = Mailboxes(store={store!r}), threading.Event()
async def again_and_again(name):
    while True:
        await boxes[name].wait_async(0.002)
        busy.set()
async def main():
    await asyncio.gather(boxes.next_claim_async(), *map(again_and_again, "abcdefgh"))
threading.Thread(target=asyncio.run, args=[main()], daemon=True).start()
class SlowToGo:
    def __del__(self, sleep=time.sleep):
        sleep(0.1)
slow = SlowToGo()
busy.wait()
"""
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, timeout=PATIENCE, check=False
    )
    assert (done.returncode, done.stderr) == (0, b"")
