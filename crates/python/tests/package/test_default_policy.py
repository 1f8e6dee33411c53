"""Under the default policy the user goes first, and no mail is lost or starves."""

import asyncio
import contextlib
import itertools
import threading

from drift_guard import Mailbox, Refused


def offer(box, text, **fields):
    with contextlib.suppress(Refused):
        return box.send(text, **fields)


def test_a_cancelled_drain_of_a_full_mailbox_loses_nothing(sqlite_box):
    box, accepted, stop, numbers = sqlite_box(), set(), threading.Event(), itertools.count()

    def send_one():
        if offer(box, text := f"m{next(numbers)}", sender="ci"):
            accepted.add(text)

    def keep_sending():
        while not stop.wait(0.002):
            send_one()

    async def cancel_a_drain():
        task = asyncio.create_task(box.drain_async())
        await asyncio.sleep(0)
        task.cancel()
        [result] = await asyncio.gather(task, return_exceptions=True)
        return result if isinstance(result, list) else []

    for _ in range(256):
        send_one()
    (sender := threading.Thread(target=keep_sending)).start()
    try:
        drained = asyncio.run(cancel_a_drain())
    finally:
        stop.set()
        sender.join()
    assert {message.text for message in drained + box.drain()} == accepted


def test_peers_cannot_make_the_user_be_refused():
    box = Mailbox()
    for n in range(256):
        box.send("hello", sender=f"worker{n}")
    assert box.fate(box.send("STOP", sender="ana", kind="user").seq) == "pending"


def test_peers_cannot_evict_the_user():
    box = Mailbox()
    seq = box.send("u" * 6000, sender="ana", kind="user").seq
    for n in range(300):
        offer(box, "p" * 1000, sender=f"worker{n // 5}")
    assert box.fate(seq) == "pending"


def test_the_user_does_not_wait_behind_peers():
    box = Mailbox()
    for n in range(20):
        box.send("r" * 3000, sender=f"worker{n}")
    box.send("STOP", sender="ana", kind="user")
    assert "STOP" in box.append_to("ok")


def test_no_refreshed_key_starves():
    box, heard = Mailbox(), set()
    for _ in range(20):
        for job in range(12):
            box.send("x" * 1000, sender="ci", key=f"job{job}")
        with box.take() as batch:
            heard |= {message.key for message in batch.messages}
    assert len(heard) == 12
