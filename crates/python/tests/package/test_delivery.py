"""The life cycle as Python sees it. Its rules are tested in Rust, and in the fault matrix."""

import asyncio
import copy
import gc
import json
import os
from types import SimpleNamespace

import pytest
from drift_guard import Delivery, Mailbox, Mailboxes

PROMPT = [{"role": "user", "content": "go"}]
REPEAT = "[this may be a repeat]"


def error_with(text="no", cause=None, **fields):
    error = RuntimeError(text)
    vars(error).update(fields)
    error.__cause__ = cause
    return error


def test_a_request_is_copied_and_its_mail_waits_for_the_answer(open_box):
    box, original = open_box(), copy.deepcopy(PROMPT)
    box.send("hello", sender="ana", kind="user")
    delivery = Delivery(box)
    request = delivery.before(original)

    assert original == PROMPT and request[0]["content"].endswith("(user): hello")
    assert [block.from_user for block in delivery.blocks] == [True]
    assert box.fate(1) == "in_flight"
    delivery.answered()
    assert (box.fate(1), delivery.blocks, delivery.receipt) == ("delivered", [], None)


@pytest.mark.parametrize("encode", [copy.deepcopy, json.dumps])
def test_the_mail_of_a_failed_request_is_taken_out_of_a_request_that_was_kept(encode):
    box, original = Mailbox(), encode([*PROMPT, {"role": "assistant", "content": "done"}])
    box.send("hello")
    delivery = Delivery(box)
    kept = delivery.before(original)
    assert "hello" in str(kept)
    delivery.failed()
    box.drain()
    assert delivery.before(kept) == original


@pytest.mark.parametrize(
    ("error", "third_request"),
    [
        (error_with(status_code=400), "without mail"),
        (error_with(response=SimpleNamespace(status_code=413)), "without mail"),
        (error_with(response={"ResponseMetadata": {"HTTPStatusCode": 400}}), "without mail"),
        (error_with(cause=error_with("\ud800", code=422)), "without mail"),
        (error_with(exceptions=[error_with(status_code=400)] * 2), "without mail"),
        (error_with(exceptions=[error_with(status=400), error_with(status=503)]), "plain"),
        (error_with("context_length_exceeded", status_code=400), "plain"),
        (error_with(response=SimpleNamespace(status_code=400, text="prompt is too long")), "plain"),
        (error_with(status_code=429), "plain"),
        (error_with(cause=ConnectionRefusedError()), "plain"),
        (None, "plain"),
        (error_with(code="server_error"), "marked"),
        (TimeoutError(), "marked"),
        (asyncio.CancelledError(), "marked"),
    ],
)
def test_an_error_is_read_by_its_status(error, third_request):
    box = Mailbox()
    box.send("hello")
    delivery = Delivery(box)
    for _ in range(2):
        delivery.take("tools")
        delivery.failed(error)
    blocks = delivery.take("tools")
    found = "without mail" if not blocks else "marked" if REPEAT in blocks[0].text else "plain"
    assert found == third_request


def test_a_refused_message_ends_as_undeliverable_and_stays_readable(open_box):
    box = open_box()
    box.send("bad words", sender="ci")
    for _ in range(5):
        try:
            with Delivery(box) as delivery:
                if delivery.take("prompt"):
                    raise error_with("content filter", status_code=400)
                delivery.answered()
        except RuntimeError:
            pass

    [given_up] = box.undeliverable()
    assert (given_up.seq, given_up.message.text) == (1, "bad words")
    assert given_up.reason == "400: content filter"
    assert (box.fate(1), box.status().undeliverable) == ("undeliverable", 1)


def test_one_that_is_collected_returns_its_mail_and_a_forked_copy_does_not(sqlite_box):
    box = sqlite_box()
    box.send("hello")
    delivery = Delivery(box)
    delivery.take("tools")
    if (child := os.fork()) == 0:
        del delivery
        os._exit(0)
    os.waitpid(child, 0)
    assert box.fate(1) == "in_flight"
    del delivery
    gc.collect()
    assert REPEAT in box.take().text


def test_bad_arguments_are_named():
    with pytest.raises(TypeError, match="expected a Mailbox, not str"):
        Delivery("coder")
    with pytest.raises(TypeError, match="the exception that was raised, not int"):
        Delivery(Mailbox()).failed(400)
    with pytest.raises(ValueError, match="at must be"):
        Delivery(Mailbox()).take("tool")
    with pytest.raises(ValueError, match="invalid receipt"):
        Delivery(Mailbox()).resume("x", [])
    with pytest.raises(ValueError, match="malformed input at /0"):
        Delivery(Mailbox()).before([{"role": "poet"}])


CALLS = {
    "before": lambda box: Delivery(box).before_async(PROMPT),
    "take": lambda box: Delivery(box).take_async("tools"),
    "end": lambda box: Delivery(box).end_async(),
    "drain": lambda box: box.drain_async(),
    "end_run": lambda box: box.end_run_async(),
}


@pytest.mark.parametrize("leftover", ["return", "wake"])
@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_cancelled_call_leaves_mail_under_its_own_number(
    sqlite_box, cancel_in_the_store, call, leftover
):
    async def main():
        box = sqlite_box(leftover=leftover, max_messages=1)
        box.send("hello")
        await cancel_in_the_store(call(box))
        assert box.fate(1) == "pending" and REPEAT not in box.take().text

    asyncio.run(main())


def test_a_cancelled_removal_keeps_the_mailbox_and_a_finished_one_does_not(
    tmp_path, cancel_in_the_store
):
    async def main():
        boxes = Mailboxes(store=tmp_path / "locked.db")
        boxes["coder"].send("hello")
        await cancel_in_the_store(boxes.end_async("coder"))
        assert boxes["coder"].fate(1) == "pending"
        assert [message.text for message in await boxes.end_async("coder")] == ["hello"]
        assert boxes.names() == []

    asyncio.run(main())


def test_a_report_does_not_hold_up_the_loop(sqlite_box, store_locked):
    async def main():
        box = sqlite_box()
        box.send("hello")
        delivery = Delivery(box)
        await delivery.take_async("tools")
        with store_locked():
            delivery.answered()
            delivery.stop()
        assert await box.wait_for_fate_async(1) == "delivered"

    asyncio.run(main())
