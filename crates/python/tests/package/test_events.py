import asyncio
import itertools
import logging
import signal
import time

import pytest
from drift_guard import Delivery, Mailbox, Mailboxes

PATIENCE = 60


def so_far(events):
    return list(iter(lambda: events.next(0), None))


def fates(events):
    return [(event.seq, event.fate) for event in events]


def test_a_subscription_begins_at_the_call_and_resumes_from_a_position(open_box):
    box = open_box()
    box.send("before", key="k")
    events = box.events()
    box.send("after", key="k")
    box.drain()

    seen = so_far(events)
    assert (1, "pending") not in fates(seen) and (1, "superseded") in fates(seen)
    assert fates(seen)[-1] == (2, "returned")
    assert so_far(box.events(seen[0].position)) == seen[1:]
    assert so_far(box.events(events.position)) == []
    first, *rest = itertools.islice(box.events("oldest"), len(seen) + 1)
    assert (first.seq, first.fate, rest) == (1, "pending", seen)


def test_an_event_says_whose_it_is_and_the_mailbox_has_the_text(store):
    boxes = Mailboxes(store=store)
    events = boxes.events()
    boxes["a"].send("a secret", sender="ana", kind="user")
    boxes["b"].send("another")
    first, second = next(events), next(events)

    assert (first.agent, first.seq, first.sender, first.kind) == ("a", 1, "ana", "user")
    assert abs(first.at - time.time()) < 3600 and not first.after_gap
    assert "secret" not in repr(first) and second.agent == "b"
    assert boxes.events(first.position).next(PATIENCE) == second
    boxes["a"].append_to("")
    assert (boxes["a"].message(1).text, boxes["a"].message(2)) == ("a secret", None)


def test_no_text_is_kept_with_no_room_in_the_log(open_box):
    box = open_box(log_bytes=0)
    assert box.append_to("") == ""
    box.send("hello")
    assert box.message(1).text == "hello"
    box.append_to("")
    assert box.message(1) is None


def test_a_bad_position_is_explained():
    with pytest.raises(ValueError, match="position"):
        Mailbox().events("yesterday")


def test_no_event_is_lost_to_a_cancelled_wait(open_box):
    async def main():
        box, seen = open_box(), []
        events = await box.events_async()
        assert await events.next_async(0) is None
        for number in range(30):
            task = asyncio.create_task(anext(events))
            await asyncio.sleep(0)
            box.send(str(number))
            for _ in range(number):
                await asyncio.sleep(0)
            task.cancel()
            await asyncio.wait([task])
            seen += [] if task.cancelled() else [task.result()]
        box.send("last")
        async for event in events:
            seen.append(event)
            if event.seq == 31:
                return seen

    seen = asyncio.run(asyncio.wait_for(main(), PATIENCE))
    assert fates(seen) == [(seq, "pending") for seq in range(1, 32)]


def test_lost_mail_is_logged_without_its_text(open_box, caplog):
    box = open_box(max_messages=1, overflow="drop-oldest")
    box.take()
    box.send("secret 1", sender="it's %s")
    box.send("secret 2", sender="ci", ttl=0.001)
    time.sleep(0.01)
    assert box.take().messages == []
    box.send("secret 3", sender="ci")
    for _ in range(5):
        with Delivery(box) as delivery:
            if any("secret" in block.text for block in delivery.take("prompt")):
                delivery.refused("no")
            else:
                delivery.answered()

    name = repr(box.name)
    assert caplog.record_tuples == [
        ("drift_guard", logging.WARNING, f"message {seq} from {sender} to {name} {ending}")
        for seq, sender, ending in [
            (1, '"it\'s %s"', "was not delivered: evicted"),
            (2, "'ci'", "was not delivered: expired"),
            (3, "'ci'", "was not delivered: undeliverable"),
        ]
    ]


def test_ctrl_c_during_the_log_of_a_loss_is_not_swallowed(monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    box = Mailbox(max_messages=1, overflow="drop-oldest")
    box.send("first")
    monkeypatch.setattr(logging.getLogger("drift_guard"), "warning", interrupted)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            box.send("second")
            time.sleep(0.01)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert box.fate(2) == "pending"
