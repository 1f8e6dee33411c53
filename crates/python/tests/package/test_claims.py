import asyncio
import subprocess
import sys
import time

import pytest
from drift_guard import Mailbox, Mailboxes

PATIENCE = 60


def run(coroutine):
    return asyncio.run(asyncio.wait_for(coroutine, PATIENCE))


def test_one_worker_has_the_claim_until_its_block_ends(open_box):
    box = open_box()
    with pytest.raises(KeyError), box.claim() as claim:
        assert claim.is_held and claim.mailbox.name == box.name
        assert isinstance(claim.mailbox, Mailbox) and box.claim() is None
        raise KeyError
    assert not claim.is_held
    assert box.claim().is_held
    # That one was collected.
    assert box.claim() is not None


def test_the_next_claim_is_of_a_mailbox_with_mail_and_no_worker(store):
    boxes = Mailboxes(store=store)
    assert boxes.next_claim(0) is None
    boxes["a"].send("hello")
    with boxes.next_claim(PATIENCE) as claim:
        claim.mailbox.append_to("")
        boxes["a"].send("joins the run, or starts the next")
        assert claim.mailbox.name == "a" and boxes.next_claim(0.01) is None
    assert boxes.next_claim(PATIENCE).mailbox.pending == 1


def test_workers_share_the_mailboxes_and_never_run_one_together(store):
    async def main():
        boxes, running, read = Mailboxes(store=store), set(), asyncio.Queue()

        async def work():
            while True:
                async with await boxes.next_claim_async() as claim:
                    assert claim.mailbox.name not in running
                    running.add(claim.mailbox.name)
                    async with claim.mailbox.take_async() as batch:
                        for message in batch.messages:
                            read.put_nowait(int(message.text))
                    running.remove(claim.mailbox.name)

        workers = [asyncio.create_task(work()) for _ in range(3)]
        for number in range(40):
            await boxes[f"chat-{number % 5}"].send_async(str(number))
        assert sorted([await read.get() for _ in range(40)]) == list(range(40))
        assert all(worker.cancel() for worker in workers)

    run(main())


@pytest.mark.parametrize(
    "claim",
    [lambda boxes: boxes["coder"].claim_async(), lambda boxes: boxes.next_claim_async()],
    ids=["claim", "next_claim"],
)
def test_a_claim_won_for_a_cancelled_caller_is_released(tmp_path, cancel_in_the_store, claim):
    async def main():
        boxes = Mailboxes(store=tmp_path / "locked.db")
        boxes["coder"].send("hello")
        await cancel_in_the_store(claim(boxes))
        assert Mailbox("coder", store=tmp_path / "locked.db").claim() is not None

    run(main())


def test_a_claim_won_for_a_loop_that_has_closed_is_released(tmp_path):
    boxes, loop = Mailboxes(store=tmp_path / "mail.db"), asyncio.new_event_loop()
    loop.set_exception_handler(lambda *_: None)
    abandoned = loop.create_task(boxes.next_claim_async())
    loop.run_until_complete(asyncio.sleep(0.01))
    loop.close()
    boxes["coder"].send("hello")
    time.sleep(0.1)
    assert boxes.next_claim(PATIENCE) is not None and not abandoned.done()


def test_a_killed_workers_mailbox_is_offered_even_with_no_mail_left(tmp_path):
    program = """
import sys
from drift_guard import Mailboxes
boxes = Mailboxes(store=sys.argv[1], lease=0.3)
boxes["coder"].send("hello")
claim = boxes.next_claim()
assert not claim.is_takeover and claim.mailbox.append_to("")
print(flush=True)
sys.stdin.read()
"""
    command, pipe = [sys.executable, "-c", program, tmp_path / "mail.db"], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe) as worker:
        assert worker.stdout.readline()
        worker.kill()
    claim = Mailboxes(store=tmp_path / "mail.db").next_claim(PATIENCE)
    assert claim.is_takeover and claim.mailbox.fate(1) == "delivered"
