"""The command that the wheel installs, Ctrl-C, and fork."""

import json
import signal
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import drift_guard
import pytest
from drift_guard import Mailbox

COMMAND = Path(sysconfig.get_path("scripts")) / "drift-guard"
PATIENCE = 60


def command(*arguments):
    return subprocess.run(
        [COMMAND, *arguments], capture_output=True, text=True, timeout=PATIENCE, check=False
    )


def start(*arguments):
    return subprocess.Popen(
        arguments,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A shell's background job inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509
    )


def interrupt(process):
    try:
        process.send_signal(signal.SIGINT)
        return process.communicate(timeout=PATIENCE)[1]
    finally:
        process.kill()


def test_the_command_and_python_share_a_store():
    assert command("send", "coder", "use the staging db", "--from", "pm").returncode == 0
    assert Mailbox("coder").append_to("").endswith("- from pm: use the staging db")
    assert json.loads(command("status", "coder", "--json").stdout)["agents"][0]["delivered"] == 1


def test_the_command_keeps_its_version_and_exit_codes():
    assert command("--version").stdout.split() == ["drift-guard", drift_guard.__version__]
    assert command("no-such-command").returncode == 2


def test_the_command_starts_without_the_heavy_imports():
    imports = "import sys, drift_guard.__main__; print('asyncio' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", imports], text=True) == "False\n"


def test_every_public_name_can_be_imported():
    names = drift_guard.__all__
    assert [getattr(drift_guard, name).__name__ for name in names] == names


def test_ctrl_c_ends_the_command():
    waiting = start(COMMAND, "send", "coder", "hello", "--wait")
    assert Mailbox("coder").wait(PATIENCE)
    assert "Traceback" not in interrupt(waiting)
    assert waiting.returncode == -signal.SIGINT


@pytest.mark.parametrize(
    "wait",
    [
        "box.append_to(''); ready(); box.wait()",
        "ready(); box.wait_for_fate(1)",
        "ready(); box.send('blocked')",
        "events = box.events(); ready(); next(events)",
        "ready(); Mailboxes().next_claim()",
        "box.append_to(''); ready(); asyncio.run(box.wait_async())",
    ],
)
def test_ctrl_c_ends_a_wait(store, wait):
    program = f"""
import asyncio
from drift_guard import Mailbox, Mailboxes
ready = lambda: print(flush=True)
box = Mailbox({store and "coder"!r}, store={store!r}, overflow="block", max_messages=1, block_timeout="1h")
box.send("first")
{wait}
"""
    waiting = start(sys.executable, "-c", program)
    assert waiting.stdout.readline()
    time.sleep(0.1)
    assert interrupt(waiting).endswith("KeyboardInterrupt\n")


@pytest.mark.parametrize("store", ["sqlite", "redis", "postgres"], indirect=True)
def test_a_forked_child_shares_its_parents_mailbox(store):
    program = f"""
import os
from drift_guard import Mailbox
box = Mailbox("coder", store={store!r})
box.send("before the fork")
child = os.fork()
for number in range(50):
    box.send(str(number), sender="parent" if child else "child")
if child:
    assert os.waitpid(child, 0)[1] == 0
    box.send("after the child has closed its store")
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=PATIENCE)
    assert len(Mailbox("coder", store=store).drain()) == 102
