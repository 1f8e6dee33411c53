"""`LogFollower`: a log that goes on, as an iterator and an asynchronous one."""

from __future__ import annotations

import functools
import logging
import math
import time
from collections import OrderedDict, deque
from typing import TYPE_CHECKING, overload

from drift_guard import _native
from drift_guard._asyncio import offload
from drift_guard._events import Events
from drift_guard._native import Event, Logged, LogQuery, StoreError

if TYPE_CHECKING:
    from typing_extensions import Self

    from drift_guard._types import Duration

_log = logging.getLogger("drift_guard")
# Several events can lead to the same line. So many messages' last lines are remembered.
_REMEMBERED = 16_384


class LogFollower:
    """The log so far, then each message again when it is sent or edited, or its fate changes. Changes
    in quick succession may show as one. `for` and `async for` wait for each, and never end.

    It has one reader at a time and needs no closing. After a `StoreError` it goes on where it was.
    """

    __module__ = "drift_guard"

    def __init__(self, source: _native.Mailbox | _native.Registry, query: LogQuery) -> None:
        self._source, self._query = source, query
        self._complete_until = time.time()
        # Before the log is read, so that no change falls between the two.
        subscribe = source._events if isinstance(source, _native.Mailbox) else source.events
        self._events = Events(subscribe(None))
        self._lines = deque(self._read(query))
        self._event: Event | None = None
        self._shown: OrderedDict[tuple[str, int], int] = OrderedDict()

    @overload
    def next(self, timeout: None = None) -> Logged: ...
    @overload
    def next(self, timeout: Duration) -> Logged | None: ...
    def next(self, timeout: Duration | None = None) -> Logged | None:
        """Waits for the next line. `None` if the time ran out."""
        deadline = _deadline(timeout)
        while (line := self._pop()) is None:
            self._event = self._event or self._events.next(deadline - time.monotonic())
            if self._event is None:
                break
            self._add(self._event, self._look_up(self._event))
        return line

    @overload
    async def next_async(self, timeout: None = None) -> Logged: ...
    @overload
    async def next_async(self, timeout: Duration) -> Logged | None: ...
    async def next_async(self, timeout: Duration | None = None) -> Logged | None:
        """As `next`. If cancelled, the line is left for the next call."""
        deadline = _deadline(timeout)
        while (line := self._pop()) is None:
            self._event = self._event or await self._events.next_async(deadline - time.monotonic())
            if self._event is None:
                break
            look_up = functools.partial(self._look_up, self._event)
            self._add(self._event, await offload(self._source, look_up))
        return line

    def _read(self, query: LogQuery) -> list[Logged]:
        source = self._source
        return source._log(query) if isinstance(source, _native.Mailbox) else source.log(query)

    def _look_up(self, event: Event) -> list[Logged]:
        """It changes nothing, since its caller may have been cancelled."""
        if event.after_gap:
            log, since = self._read(self._query.without_last()), self._complete_until - 0.001
            return [it for it in log if it.finished_at is None or it.finished_at >= since]
        if isinstance(self._source, _native.Mailbox):
            line = self._source._logged(event.seq)
        else:
            try:
                line = self._source.logged(event.agent, event.seq)
            except StoreError as error:
                if error.kind != "damaged":
                    raise
                _log.warning("the log leaves out %r, which is damaged", event.agent)
                return []
        return [line] if line is not None and self._query.matches(line) else []

    def _add(self, event: Event, lines: list[Logged]) -> None:
        self._lines.extend(lines)
        self._event, self._complete_until = None, event.at

    def _pop(self) -> Logged | None:
        while self._lines:
            line = self._lines.popleft()
            # A finished message cannot change, though its text may be forgotten.
            state = hash((line.at, line.fate, line.finished_at or line.text))
            shown = self._shown.pop((line.agent, line.seq), None)
            self._shown[line.agent, line.seq] = state
            if len(self._shown) > _REMEMBERED:
                self._shown.popitem(last=False)
            if state != shown:
                return line
        return None

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Logged:
        return self.next()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Logged:
        return await self.next_async()


def _deadline(timeout: Duration | None) -> float:
    seconds = _native.timeout_seconds(timeout)
    return math.inf if seconds is None else time.monotonic() + seconds
