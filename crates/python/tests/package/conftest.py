import asyncio
import contextlib
import subprocess
import sys

import pytest
from drift_guard import Mailbox, Mailboxes


@pytest.fixture
def open_box(store):
    """Opens a mailbox, on the store that the test is parametrized with."""
    return lambda **settings: Mailbox(store and "coder", store=store, **settings)


@pytest.fixture
def open_boxes(store):
    """As `open_box`, for `Mailboxes`."""
    return lambda **settings: Mailboxes(store=store, **settings)


@pytest.fixture
def boxes(open_boxes):
    return open_boxes()


@pytest.fixture
def sqlite_box(tmp_path):
    """Opens a mailbox on the file that `store_locked` locks."""
    return lambda **settings: Mailbox("coder", store=tmp_path / "locked.db", **settings)


@pytest.fixture
def store_locked(tmp_path):
    """A context manager during which another process holds the write lock of `sqlite_box`."""

    @contextlib.contextmanager
    def locked():
        hold = (
            "import sqlite3, sys; db = sqlite3.connect(sys.argv[1], timeout=60);"
            "db.execute('begin immediate'); print(flush=True); sys.stdin.read()"
        )
        command = [sys.executable, "-c", hold, tmp_path / "locked.db"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
            assert holder.stdout.readline()
            yield

    return locked


@pytest.fixture
def cancel_in_the_store(store_locked):
    """Runs a coroutine until it waits for that lock, cancels it, and sees it end."""

    async def cancel(coroutine):
        with store_locked():
            task = asyncio.create_task(coroutine)
            # This returns only if the store's call is not on the loop.
            await asyncio.sleep(0.1)
            assert task.cancel()
            await asyncio.sleep(0)
        with pytest.raises(asyncio.CancelledError):
            await task

    return cancel


def pytest_generate_tests(metafunc):
    marks = metafunc.definition.iter_markers("parametrize")
    if "store" in metafunc.fixturenames and all(mark.args[0] != "store" for mark in marks):
        metafunc.parametrize("store", ["memory", "sqlite", "redis", "postgres"], indirect=True)
