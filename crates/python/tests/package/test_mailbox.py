import logging
import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import drift_guard
import pytest
from drift_guard import Mailbox, Mailboxes, Refused, RegistryFull, StoreError

HEADING = "\n[drift-guard site=tool_result_appendix]"
PATIENCE = 60


def texts(messages):
    return [message.text for message in messages]


def test_append_to_delivers_once(open_box):
    box, result = open_box(), "3 rows \ud83d"
    assert box.append_to(result) is result

    sent = box.send("use the staging db", sender="pm")
    assert (sent.seq, sent.duplicate, box.pending, box.fate(1)) == (1, False, 1, "pending")
    assert box.append_to(result) == f"{result}{HEADING}\n- from pm: use the staging db"
    assert box.append_to(result) is result
    assert (box.pending, box.fate(1), box.fate(2)) == (0, "delivered", None)


def test_every_field_of_a_message_arrives(open_box):
    box = open_box()
    box.send("red", sender="ci", kind="system", id=7, key="build", urgent=True, ttl="5m")
    assert box.send("red", id="7").duplicate
    assert repr(box.drain()) == (
        "[Message(text='red', sender='ci', kind='system', id='7', key='build', urgent=True, "
        "ttl=300.0)]"
    )


def test_a_with_block_commits_unless_it_raises(open_box):
    box = open_box()
    box.send("from a peer")
    box.send("from the user", kind="user")
    with pytest.raises(KeyError), box.take() as batch:
        assert box.status().in_flight == 2 and not box.take()
        raise KeyError
    assert box.pending == 2

    with box.take() as batch:
        assert [block.site for block in batch.blocks] == ["tool_result_appendix", "pending_user"]
        assert texts(batch.messages) == ["from a peer", "from the user"]
    with box.take() as batch:
        assert not batch and batch.blocks == []
    assert box.status().delivered == 2


def test_a_batch_that_is_collected_returns_and_its_receipt_still_settles(open_box):
    box = open_box()
    box.send("hello")
    receipt = box.take().receipt
    assert box.pending == 1
    assert (box.settle(receipt), box.settle(receipt), box.fate(1)) == (1, 0, "delivered")


def test_take_follows_what_the_caller_knows():
    box = Mailbox()
    box.send("a" * 100)
    box.send("b" * 100)
    assert box.take(tool_result=False).blocks[0].site == "pending_user"
    assert box.take(site="system_reminder").blocks[0].site == "system_reminder"
    assert len(box.take(budget=250).messages) == 1


def test_a_refusal_names_its_reason_and_the_setting(open_box):
    box = open_box(max_messages=1, overflow="reject")
    box.send("first")
    with pytest.raises(Refused, match="raise max_messages") as full:
        box.send("second")
    with pytest.raises(Refused, match=r"8 KiB \(send a long text as attachments=") as large:
        box.send("x" * 20_000)
    assert texts(box.close()) == ["first"]
    with pytest.raises(drift_guard.DriftGuardError) as closed:
        box.send("late")

    reasons = [pickle.loads(pickle.dumps(error.value)).reason for error in (full, large, closed)]
    assert reasons == ["full", "too_large", "closed"]
    assert box.status().refused == 3


@pytest.mark.parametrize(
    ("call", "error", "says"),
    [
        (lambda: Mailbox(max_mesages=1), ValueError, 'did you mean "max_messages"'),
        (lambda: Mailbox(max_messages=-1), ValueError, "max_messages"),
        (lambda: Mailbox(overflow=None), TypeError, "overflow must be"),
        (lambda: Mailbox(store="mail.db"), ValueError, "needs a name"),
        (lambda: Mailbox(""), ValueError, "mailbox name"),
        (lambda: Mailbox("a", store="mysql://127.0.0.1"), ValueError, "mysql"),
        (lambda: Mailbox().send("  "), ValueError, "text: it is empty"),
        (lambda: Mailbox().send(b"bytes"), TypeError, "str"),
        (lambda: Mailbox().send("\ud83d"), ValueError, "surrogate"),
        (lambda: Mailbox().send("hi", kind="usr"), ValueError, 'did you mean "user"'),
        (lambda: Mailbox().send("hi", ttl=-1), ValueError, "ttl"),
        (lambda: Mailbox().show(-1), ValueError, "seq"),
        (lambda: Mailbox().fate(-1), OverflowError, None),
        (lambda: Mailbox().events("junk"), ValueError, '"oldest"'),
        (lambda: Mailbox().log(since="2026-01-01"), ValueError, "give a datetime"),
        (lambda: Mailbox().log(since="1m", until="1h"), ValueError, "reversed"),
        (lambda: Mailbox().wait(float("nan")), ValueError, "timeout"),
        (lambda: Mailbox().take(site="footer"), ValueError, "site"),
        (lambda: Mailbox().settle("nonsense"), ValueError, "receipt"),
        (lambda: Mailbox().append_to({"rows": 3}), TypeError, "str"),
        (lambda: Mailboxes(max_mailboxes=0), ValueError, "max_mailboxes"),
        (lambda: "a" in Mailboxes(), TypeError, "iterable"),
    ],
)
def test_bad_input_is_explained(call, error, says):
    with pytest.raises(error, match=says):
        call()


def test_settings_are_read_as_people_write_them_and_can_be_read_back():
    box = Mailbox(max_bytes="1 MiB", lease=timedelta(minutes=2), block_timeout=0.5, tag=True)
    policy = box.status().policy
    assert (policy["max_bytes"], policy["lease"], policy["tag"]) == (1 << 20, "2m", True)
    assert Mailbox(**policy).status().policy == policy

    box.send("hello")
    tag = box.append_to("").split("tag=")[1].split("]")[0]
    assert tag in box.system_note()


def test_a_handle_with_no_settings_keeps_the_stored_policy():
    Mailbox("coder", max_messages=7).send("hello")
    reader = Mailbox("coder")
    assert "hello" in reader.append_to("")
    assert reader.status().policy["max_messages"] == 7


def test_the_end_of_a_run_follows_the_policy(open_box):
    for leftover, expected in {
        "hold": (1, [], 0),
        "return": (0, ["late"], 0),
        "wake": (0, [], 1),
    }.items():
        box = open_box(leftover=leftover)
        box.send("late")
        left = box.end_run()
        assert (left.held, texts(left.returned), int(bool(left.wake))) == expected
        box.drain()
    with left.wake as batch:
        assert batch.text == "[drift-guard site=pending_user]\n- from peer: late"
    assert box.status().wakes == 1


def test_waits_end_with_mail_a_fate_the_time_or_the_mailbox(open_box):
    box = open_box()
    assert not box.wait(0.01) and not box.wait(-1)
    with ThreadPoolExecutor() as pool:
        mail = pool.submit(box.wait, PATIENCE)
        seq = box.send("hello").seq
        assert mail.result() and box.wait_for_fate(seq, 0) == "pending"

        fate = pool.submit(box.wait_for_fate, seq, PATIENCE)
        box.append_to("")
        assert fate.result() == "delivered"

        closed = pool.submit(box.wait, float("inf"))
        box.close()
        assert not closed.result(PATIENCE)


def test_blocked_senders_let_the_agent_run_and_lose_nothing(open_box):
    box, received = open_box(overflow="block", max_messages=2, block_timeout=PATIENCE), []

    def send_all(sender):
        for number in range(10):
            box.send(str(number), sender=sender)

    with ThreadPoolExecutor() as pool:
        senders = [pool.submit(send_all, name) for name in "abc"]
        while len(received) < 30:
            assert box.wait(PATIENCE)
            with box.take() as batch:
                received += batch.messages
    for name, sender in zip("abc", senders, strict=True):
        sender.result()
        assert texts(m for m in received if m.sender == name) == [str(n) for n in range(10)]
    assert box.status().refused == 0


def test_other_threads_run_while_a_call_is_in_the_store(sqlite_box, store_locked):
    box, started = sqlite_box(), threading.Event()
    box.send("first")
    with ThreadPoolExecutor() as pool:
        with store_locked():
            send = pool.submit(lambda: (started.set(), box.send("second")))
            started.wait()
            time.sleep(0.1)
            assert not send.done()
        send.result()
    assert box.pending == 2


def test_a_store_that_is_down_fails_a_send_and_not_a_boundary(redis_server, caplog):
    box = Mailbox("coder", store=redis_server.url)
    box.send("hello")
    redis_server.kill()

    with pytest.raises(StoreError, match="127.0.0.1"):
        box.send("again")
    with caplog.at_level(logging.WARNING, "drift_guard"):
        assert box.append_to("3 rows") == "3 rows"
    assert "'coder' waits until its store is back" in caplog.text


def test_the_registry_finds_and_ends_mailboxes(store):
    boxes = Mailboxes(store=store, max_messages=5)
    boxes["b"].send("for b")
    boxes["a"].send("for a")
    assert isinstance(boxes["a"], Mailbox) and boxes["a"].status().policy["max_messages"] == 5
    assert boxes.names() == ["a", "b"]
    assert texts(boxes.end("a")) == ["for a"]
    assert boxes.names() == ["b"]


def test_a_full_registry_keeps_its_mail():
    boxes = Mailboxes(max_mailboxes=1)
    boxes["a"].send("keep me")
    with pytest.raises(RegistryFull, match="raise max_mailboxes"):
        boxes["b"]
    assert boxes["a"].pending == 1
