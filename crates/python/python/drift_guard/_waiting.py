"""Waiting from asyncio. The waits of all loops share a few threads, and none holds one.

The threads are Python's own. One started by Rust could ask for the GIL while the interpreter shuts
down.
"""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import os
import threading
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar, cast

from drift_guard import _native

T = TypeVar("T")


class _Waits:
    """A scheduler, its threads, and the future of each wait in it."""

    def __init__(self, threads: int) -> None:
        self._scheduler = _native.Scheduler()
        self._futures: dict[int, asyncio.Future[object]] = {}
        self._tokens = itertools.count()
        self._threads_to_start = threads
        self._starting = threading.Lock()

    def add(self, wait: _native.Wait[object]) -> tuple[int, asyncio.Future[object]]:
        """The future's result is the wait's answer, or its exception."""
        with self._starting:
            while self._threads_to_start:
                threading.Thread(target=self._serve, name="drift-guard", daemon=True).start()
                self._threads_to_start -= 1
            token = next(self._tokens)
        future = self._futures[token] = asyncio.get_running_loop().create_future()
        self._scheduler.add(token, wait)
        return token, future

    def cancel(self, token: int) -> bool:
        """False if it is too late. The future then still gets a result, which may be `None`."""
        if cancelled := self._scheduler.cancel(token):
            self._futures.pop(token, None)
        return cancelled

    def _serve(self) -> None:
        while True:
            self._hand_over(*self._scheduler.next_answer())

    def _hand_over(self, token: int, answer: object) -> None:
        future = self._futures.pop(token)
        # If the loop is closed the answer is collected, and a claim is released by that.
        with contextlib.suppress(RuntimeError):
            future.get_loop().call_soon_threadsafe(_resolve, future, answer)


def _resolve(future: asyncio.Future[object], answer: object) -> None:
    if not future.cancelled():
        future.set_result(answer)


def _start_afresh() -> None:
    # Apart, so that a store that hangs does not hold up the mailboxes in memory.
    global _in_memory, _in_stores
    _in_memory, _in_stores = _Waits(threads=1), _Waits(threads=4)


_in_memory: _Waits
_in_stores: _Waits
_start_afresh()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)


async def wait_on_loop(
    wait: _native.Wait[T],
    *,
    writes: bool = False,
    undo: Callable[[Any], Awaitable[object]] | None = None,
) -> T:
    """Runs a wait, and ends it if the caller is cancelled.

    If it `writes`, the cancellation goes on only once it can write no more. `undo` gets an answer
    that came too late for the caller.
    """
    waits = _in_stores if wait.does_io else _in_memory
    token, future = waits.add(wait)
    try:
        answer = await (asyncio.shield(future) if writes else future)
    except asyncio.CancelledError:
        if not waits.cancel(token) and writes:
            answer = await future
            if undo and answer is not None and not isinstance(answer, BaseException):
                await undo(answer)
        raise
    if isinstance(answer, BaseException):
        raise answer
    return cast(T, answer)
