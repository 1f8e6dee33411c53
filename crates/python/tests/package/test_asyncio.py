import asyncio

import pytest
from drift_guard import Mailboxes, Refused

PATIENCE = 60
REQUEST = [{"role": "user", "content": "go"}]


async def take(box):
    async with box.take_async() as batch:
        await asyncio.sleep(0)
        return batch.text


TAKERS = {
    "take": take,
    "append_to": lambda box: box.append_to_async("3 rows"),
    "inject": lambda box: box.inject_async(REQUEST),
    "drain": lambda box: box.drain_async(),
    "end_run": lambda box: box.end_run_async(),
}


def run(coroutine):
    return asyncio.run(asyncio.wait_for(coroutine, PATIENCE))


@pytest.mark.parametrize("taker", TAKERS.values(), ids=TAKERS)
def test_mail_is_handed_over_once(open_box, taker):
    async def main():
        box = open_box(leftover="return")
        await box.send_async("hello", sender="pm")
        result = await taker(box)
        assert "hello" in str(getattr(result, "returned", result))
        status = box.status()
        assert (status.pending, status.in_flight, status.delivered + status.returned) == (0, 0, 1)

    run(main())


@pytest.mark.parametrize("taker", TAKERS.values(), ids=TAKERS)
def test_a_call_cancelled_in_the_store_loses_nothing(sqlite_box, cancel_in_the_store, taker):
    async def main():
        box = sqlite_box(leftover="return")
        box.send("hello")
        await cancel_in_the_store(taker(box))
        assert [message.text for message in box.drain()] == ["hello"]

    run(main())


@pytest.mark.parametrize("name", ["take", "append_to", "inject"])
def test_a_cancellation_at_any_await_leaves_mail_with_the_caller_or_pending(sqlite_box, name):
    async def main():
        box = sqlite_box()
        box.send("hello")
        for awaits_survived in range(10):
            awaits = 0

            class CancelledAtOneAwait:
                def __await__(self, awaits_survived=awaits_survived):
                    nonlocal awaits
                    steps, error = TAKERS[name](box).__await__(), None
                    while True:
                        try:
                            waited = steps.throw(error) if error else steps.send(None)
                        except StopIteration as done:
                            return done.value
                        if (awaits := awaits + 1) == awaits_survived + 1:
                            asyncio.current_task().cancel()
                        try:
                            error = None
                            yield waited
                        except asyncio.CancelledError as cancelled:
                            error = cancelled

            try:
                assert "hello" in str(await CancelledAtOneAwait())
                break
            except asyncio.CancelledError:
                assert box.fate(1) == "pending"
        assert awaits_survived > 0 and box.fate(1) == "delivered"

    run(main())


def test_a_commit_does_not_hold_up_the_loop(sqlite_box, store_locked):
    async def main():
        box = sqlite_box()
        box.send("hello")
        taking = box.take_async()
        await taking.__aenter__()
        with store_locked():
            await taking.__aexit__(None, None, None)
            await asyncio.sleep(0.05)
        assert await box.wait_for_fate_async(1) == "delivered"

    run(main())


def test_idle_agents_do_not_starve_each_other(store):
    async def main():
        boxes = Mailboxes(store=store)
        waits = [asyncio.create_task(boxes[f"idle-{n}"].wait_async()) for n in range(40)]
        assert not await boxes["other"].wait_async(0.05)
        await boxes["idle-39"].send_async("wake up")
        assert await waits.pop()
        assert not any(wait.done() for wait in waits)

        for wait in waits:
            wait.cancel()
        assert "idle-39" in await boxes.names_async()
        assert [message.text for message in await boxes.end_async("idle-39")] == ["wake up"]

    run(main())


def test_a_blocked_send_waits_for_room_and_can_be_cancelled(open_box):
    async def main():
        box = open_box(overflow="block", max_messages=1, block_timeout=PATIENCE)
        await box.send_async("first")
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(box.send_async("given up"), 0.1)

        blocked = asyncio.create_task(box.send_async("second"))
        await asyncio.sleep(0.05)
        assert "first" in await box.append_to_async("")
        assert (await blocked).seq == (await box.status_async()).queued == 2

    run(main())


def test_a_blocked_send_gives_up_in_time(open_box):
    box = open_box(overflow="block", max_messages=1, block_timeout=0.05)
    box.send("first")
    with pytest.raises(Refused) as refused:
        run(box.send_async("second"))
    assert refused.value.reason == "timed_out"


def test_a_fate_and_undeliverable_mail_can_be_awaited(open_box):
    box = open_box()
    assert asyncio.run(box.fate_async(box.send("hello").seq)) == "pending"
    assert asyncio.run(box.undeliverable_async()) == []
