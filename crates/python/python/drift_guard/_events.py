"""`Events`: a subscription, as an iterator and an asynchronous one."""

from __future__ import annotations

from typing import TYPE_CHECKING, overload

from drift_guard import _native
from drift_guard._native import Event
from drift_guard._waiting import wait_on_loop

if TYPE_CHECKING:
    from typing_extensions import Self

    from drift_guard._types import Duration


class Events:
    """The changes of messages' fates, in order. `for` and `async for` wait for each, and never end.

    It needs no closing, and it lives through an outage of the store.
    """

    __module__ = "drift_guard"

    def __init__(self, events: _native.Events) -> None:
        self._native = events

    @property
    def position(self) -> str:
        """Pass it as `since` to go on from here, in any process."""
        return self._native.position

    @overload
    def next(self, timeout: None = None) -> Event: ...
    @overload
    def next(self, timeout: Duration) -> Event | None: ...
    def next(self, timeout: Duration | None = None) -> Event | None:
        """Waits for the next event. `None` if the time ran out."""
        while (event := self._native.pop()) is None and self._native.fill(timeout):
            pass
        return event

    @overload
    async def next_async(self, timeout: None = None) -> Event: ...
    @overload
    async def next_async(self, timeout: Duration) -> Event | None: ...
    async def next_async(self, timeout: Duration | None = None) -> Event | None:
        """As `next`. If cancelled, the event is left for the next call."""
        while (event := self._native.pop()) is None:
            if not await wait_on_loop(self._native.start_fill(timeout)):
                break
        return event

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Event:
        return self.next()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        return await self.next_async()
