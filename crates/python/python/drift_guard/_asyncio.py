"""Running the blocking calls from asyncio."""

import asyncio
import contextlib
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from drift_guard import _native

T = TypeVar("T")


async def offload(
    owner: _native.Mailbox | _native.Registry,
    call: Callable[[], T],
    undo: Callable[[T], object] | None = None,
) -> T:
    """Runs a call that does not wait: in place in memory, in the loop's executor on a store.

    Once started, the call runs to its end. If the caller is cancelled, `undo` gets the result, and
    the cancellation goes on when that is done.
    """
    if not owner.is_shared:
        return call()
    loop = asyncio.get_running_loop()
    result: Future[T] = Future()
    called = loop.run_in_executor(None, _fulfil, result, call)
    try:
        await asyncio.shield(called)
    except asyncio.CancelledError:
        if undo is not None:

            def undo_when_done() -> None:
                if result.exception() is None:
                    undo(result.result())

            await asyncio.shield(loop.run_in_executor(None, undo_when_done))
        raise
    return result.result()


def commit_soon(mailbox: _native.Mailbox, batch: _native.Batch | _native.Staged) -> None:
    """Commits with no `await`, so that no cancellation can part the commit from the transcript.

    The store is told in the background, or by the mailbox's next call if that comes first.
    """
    if batch._commit_later():
        flush_soon(mailbox)


def flush_soon(mailbox: _native.Mailbox) -> None:
    """Tells the store what it has not heard of: in the background on an event loop, else now."""
    if not mailbox.is_shared:
        return
    try:
        asyncio.get_running_loop().run_in_executor(None, try_flush, mailbox)
    except RuntimeError:  # There is no loop, or its executor has been shut down.
        try_flush(mailbox)


def try_flush(mailbox: _native.Mailbox) -> None:
    """If this fails, the next call tries again, and has a caller to tell."""
    with contextlib.suppress(_native.StoreError):
        mailbox._flush()


def _fulfil(result: Future[T], call: Callable[[], T]) -> None:
    try:
        result.set_result(call())
    except BaseException as error:  # noqa: BLE001 (the caller raises it)
        result.set_exception(error)
