"""Each program runs in a process of its own, where a child can exit as children really do."""

import subprocess
import sys

import pytest
from drift_guard import Mailbox

PATIENCE = 120
PRELUDE = """
import asyncio, os, signal, sys, threading
from drift_guard import Delivery, Mailbox, Mailboxes
store = sys.argv[1] or None
boxes = Mailboxes(store=store)
box = boxes["coder"]

def in_a_child(call=lambda: None):
    if (child := os.fork()) == 0:
        signal.alarm(60)  # So that a child that hangs is not left behind.
        call()
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0
"""
on_a_store = pytest.mark.parametrize("store", ["sqlite", "redis", "postgres"], indirect=True)


def run(program, store):
    command = [sys.executable, "-c", PRELUDE + program, store or ""]
    subprocess.run(command, check=True, timeout=PATIENCE)


@on_a_store
def test_children_of_a_process_with_sending_threads_can_send(store):
    program = """
stop = threading.Event()
def send_on(box):
    while not stop.is_set():
        box.send("from a thread", key="k")
        box.take()
        box.append_to("")
threads = [threading.Thread(target=send_on, args=[box], daemon=True) for _ in range(3)]
for thread in threads:
    thread.start()
for number in range(40):
    in_a_child(lambda: (box.pending, boxes["children"].send(str(number)), os._exit(0)))
assert all(thread.is_alive() for thread in threads)
stop.set()
"""
    run(program, store)
    assert Mailbox("children", store=store).pending == 40


@on_a_store
def test_a_child_that_exits_gives_back_nothing_of_its_parents(store):
    program = """
box.send("hello")
with box.take() as batch:
    in_a_child()
    assert box.fate(1) == "in_flight"

box.send("hello again")
with Delivery(box) as delivery:
    delivery.take("tools")
    in_a_child()
    assert box.fate(2) == "in_flight"
    delivery.answered()

with box.claim() as claim:
    in_a_child(lambda: sys.exit(claim.is_held))
    assert claim.is_held and box.claim() is None
"""
    run(program, store)


def test_a_child_can_wait_while_its_parent_does(store):
    program = """
async def wait_and_wake(name):
    waiting = asyncio.create_task(boxes[name].wait_async())
    assert not await boxes[name].wait_async(0.01)
    (Mailbox(name, store=store) if store else boxes[name]).send("wake up")
    assert await waiting

asyncio.run(wait_and_wake("before"))
woken = []
parent = threading.Thread(target=lambda: woken.append(asyncio.run(box.wait_async())), daemon=True)
parent.start()
assert not box.wait(0.05)
in_a_child(lambda: (asyncio.run(wait_and_wake("child")), box.send("from the child")))
if not store:
    box.send("the child had a copy")
parent.join()
assert woken == [True]
"""
    run(program, store)
