import asyncio
import time
from datetime import datetime, timedelta

import pytest
from drift_guard import Mailbox

PATIENCE = 60


def texts(log):
    return [line.text for line in log]


def test_the_log_says_who_said_what_and_what_became_of_it(boxes):
    began, longest = time.time() - 0.01, 0
    for reader, sender, text in [
        ("web", "pm", "one"),
        ("api", "ci", "two"),
        ("web", "ci", "three"),
    ]:
        turn_began = time.time()
        boxes[reader].send(text, sender=sender)
        # A server's time is known only to within the longest call so far.
        time.sleep(longest := max(longest, time.time() - turn_began + 0.003))
    boxes["api"].append_to("")
    boxes["web"].cancel(2)

    log = boxes.log()
    assert [(it.agent, it.seq, it.sender, it.text, it.fate) for it in log] == [
        ("web", 1, "pm", "one", "pending"),
        ("api", 1, "ci", "two", "delivered"),
        ("web", 2, "ci", None, "cancelled"),
    ]
    assert [it.read_at is not None for it in log] == [False, True, False]
    assert began <= log[1].at <= log[1].read_at <= time.time()
    assert asyncio.run(boxes.log_async()) == log
    assert asyncio.run(boxes["api"].log_async()) == [log[1]]


def test_the_log_is_filtered_by_sender_and_time(open_box):
    box = open_box()
    for name in "abc":
        box.send(name, sender=name)
        time.sleep(0.003)
    middle = box.show(2).at
    assert texts(box.log(sender="b")) == ["b"]
    assert texts(box.log(sender=["a", "c"])) == ["a", "c"]
    assert texts(box.log(since=middle)) == ["b", "c"]
    assert texts(box.log(until=datetime.fromtimestamp(middle - 0.001).astimezone())) == ["a"]
    assert texts(box.log(since="10m", last=2)) == ["b", "c"]
    assert box.log(until=timedelta(minutes=10)) == []


@pytest.mark.parametrize(
    "filters", [{"since": "yesterday"}, {"until": float("nan")}, {"last": -1}, {"sender": []}]
)
def test_a_bad_filter_is_named(filters):
    with pytest.raises(ValueError, match=next(iter(filters))):
        Mailbox().log(**filters)


@pytest.mark.parametrize("whole_store", [False, True])
def test_a_follower_gets_the_log_so_far_and_then_each_change(boxes, whole_store):
    box = boxes["api"]
    box.send("old", sender="pm")
    follower = (boxes if whole_store else box).follow_log(sender="pm")

    def following():
        line = follower.next(PATIENCE)
        return line.seq, line.text, line.fate

    assert following() == (1, "old", "pending")
    box.send("unwanted", sender="ci")
    box.edit(1, "new")
    assert following() == (1, "new", "pending")
    box.append_to("")
    assert following() == (1, "new", "delivered")
    assert follower.next(0.05) is None


def test_a_cancelled_follower_misses_nothing(boxes):
    async def main():
        follower = await boxes.follow_log_async()
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(anext(follower), 0.05)
        await boxes["api"].send_async("hello")
        return await asyncio.wait_for(anext(follower), PATIENCE)

    assert asyncio.run(main()).text == "hello"


def test_a_follower_that_fell_behind_gets_what_is_still_known(open_box):
    box = open_box(history=4)
    follower, events = box.follow_log(), box.events()
    box.send("waits", sender="pm")
    for n in range(40):
        box.cancel(box.send(f"m{n}").seq)
    assert events.next(PATIENCE).after_gap
    assert list(iter(lambda: follower.next(0.2), None)) == box.log()
    assert texts(box.log())[0] == "waits"
