import asyncio
import subprocess
import sys
import time

import pytest
from drift_guard import Mailbox, Mailboxes, StoreError


def test_names_come_in_pages(store):
    boxes = Mailboxes(store=store)
    for name in "dbeac":
        boxes[name].send("hello")
    assert boxes.names(limit=2) == ["a", "b"]
    assert asyncio.run(boxes.names_async(after="b", limit=2)) == ["c", "d"]
    assert (boxes.names(after="c"), boxes.names(after="e", limit=2)) == (["d", "e"], [])


def test_pruning_removes_only_what_is_empty_and_idle(store):
    boxes = Mailboxes(store=store, forget_after="30d")
    for name in ("empty", "with mail"):
        boxes[name].send("hello")
    boxes["empty"].append_to("")
    time.sleep(0.01)

    assert boxes.prune("1h").removed == []
    assert boxes.prune(0.001, dry_run=True).removed == ["empty"]
    assert boxes.names() == ["empty", "with mail"]
    assert asyncio.run(boxes.prune_async(0.001)).removed == ["empty"]
    assert boxes.names() == ["with mail"]


def test_a_damaged_mailbox_harms_no_other_and_can_be_removed(tmp_path):
    boxes = Mailboxes(store=tmp_path / "mail.db")
    for name in ("bad", "good"):
        boxes[name].send(f"for {name}")
    # "n" is the key of a mailbox's root record.
    damage = (
        "import sqlite3, sys; db = sqlite3.connect(sys.argv[1]); db.execute('''update records"
        " set value = x'00' where mailbox = 'bad' and key = cast('n' as blob)'''); db.commit()"
    )
    subprocess.run([sys.executable, "-c", damage, tmp_path / "mail.db"], check=True)

    with pytest.raises(StoreError) as error:
        boxes.end("bad")
    assert error.value.kind == "damaged"
    assert boxes.prune(0, dry_run=True).damaged == ["bad"]
    assert [message.text for message in boxes.end_damaged("bad")] == ["for bad"]
    assert [message.text for message in boxes.end_damaged("good")] == ["for good"]
    assert boxes.names() == []


def test_an_error_says_that_the_store_is_down(redis_server):
    redis_server.kill()
    with pytest.raises(StoreError) as error:
        Mailbox("coder", store=redis_server.url).send("hello")
    assert error.value.kind == "down"
