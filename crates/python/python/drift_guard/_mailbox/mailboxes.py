"""`Mailboxes`: many mailboxes, by name."""

from __future__ import annotations

import weakref
from collections.abc import Iterable
from typing import TYPE_CHECKING, overload

from drift_guard import _native
from drift_guard._asyncio import offload
from drift_guard._events import Events
from drift_guard._follow import LogFollower
from drift_guard._mailbox.mailbox import Mailbox, RunClaim, compose, wrap_claim
from drift_guard._native import HandBack, Logged, LogQuery, Message, Pruned, Sent
from drift_guard._waiting import wait_on_loop

if TYPE_CHECKING:
    from os import PathLike

    from typing_extensions import Unpack

    from drift_guard._types import Duration, LogFilter, MessageFields, Settings


class Mailboxes:
    """Mailboxes by name, made on first use: one for each thread, session or agent.

    They are in memory unless there is a `store`; `default_store()` is the command line's. Past
    `max_mailboxes` (100,000), those that are empty and unused are let go, but never mail.
    """

    __module__ = "drift_guard"
    # Without this, `in` and `for` would ask for boxes[0], boxes[1] and so on.
    __iter__ = None

    def __init__(
        self,
        *,
        store: str | PathLike[str] | None = None,
        max_mailboxes: int | None = None,
        **settings: Unpack[Settings],
    ) -> None:
        self._registry = _native.Registry(store, max_mailboxes, settings)
        # `end_async` leaves the removal to the background, and a listing must not overtake it.
        self._being_removed: weakref.WeakSet[Mailbox] = weakref.WeakSet()

    def __getitem__(self, name: str) -> Mailbox:
        return _native.Mailbox.__new__(Mailbox, self._registry.get(name))

    def names(self, *, after: str | None = None, limit: int | None = None) -> list[str]:
        """The names of its mailboxes, sorted. With a store, those of all that are in the store.

        For a page, give a `limit`, and as `after` the last name of the page before.
        """
        self._finish_removals()
        return self._registry.names(after, limit)

    def _finish_removals(self) -> None:
        for box in list(self._being_removed):
            box._flush()

    def events(self, since: str | None = None) -> Events:
        """As `Mailbox.events`, for all its mailboxes. With a store, for all in the store."""
        return Events(self._registry.events(since))

    def broadcast(
        self, text: str | Message, *, to: str | Iterable[str] = "*", **fields: Unpack[MessageFields]
    ) -> dict[str, Sent | Exception]:
        """Sends to each mailbox whose name matches a pattern in `to`, but not to the sender's own.
        Returns each one's `Sent`, or the exception that a send to it would have raised.

        `*` stands for any text and `?` for one character. If a pattern matches nobody, it raises
        `ValueError` and sends nothing. It makes no mailbox and never waits for room.
        """
        self._finish_removals()
        return self._registry.broadcast(to, Message(text, **fields))

    def log(self, **filters: Unpack[LogFilter]) -> list[Logged]:
        """As `Mailbox.log`, for all its mailboxes. It reads each of them: in a large store, give
        `last` to bound its memory."""
        self._finish_removals()
        return self._registry.log(LogQuery(**filters))

    def follow_log(self, **filters: Unpack[LogFilter]) -> LogFollower:
        """As `log`, and then each change as it comes."""
        return LogFollower(self._registry, LogQuery(**filters))

    @overload
    def next_claim(self, timeout: None = None) -> RunClaim: ...
    @overload
    def next_claim(self, timeout: Duration) -> RunClaim | None: ...
    def next_claim(self, timeout: Duration | None = None) -> RunClaim | None:
        """Waits until any mailbox has mail and no worker, or a worker that died, and claims it.
        `None` if the time ran out."""
        claim = self._registry.next_claim(timeout)
        return None if claim is None else wrap_claim(claim)

    def prune(self, idle: Duration, *, dry_run: bool = False) -> Pruned:
        """Removes the mailboxes that are empty and have been idle for that long, but none
        with an open question."""
        self._finish_removals()
        return self._registry.prune(idle, dry_run)

    def end(self, name: str) -> list[Message]:
        """Removes a mailbox and hands back its undelivered mail."""
        return self._registry.end(name)

    def end_damaged(self, name: str) -> list[Message]:
        """As `end`, but it also removes a damaged mailbox, and hands back what can still be read."""
        return self._registry.end_damaged(name)

    async def names_async(self, *, after: str | None = None, limit: int | None = None) -> list[str]:
        """As `names`. It only reads."""
        return await offload(self._registry, lambda: self.names(after=after, limit=limit))

    async def events_async(self, since: str | None = None) -> Events:
        """As `events`, which reads the store to learn where "now" is."""
        return await offload(self._registry, lambda: self.events(since))

    async def broadcast_async(
        self, text: str | Message, *, to: str | Iterable[str] = "*", **fields: Unpack[MessageFields]
    ) -> dict[str, Sent | Exception]:
        """As `broadcast`. If cancelled, it is tried for all or for none: give it an `id`, and a retry
        is safe."""
        message = await compose(text, fields)
        return await offload(self._registry, lambda: self.broadcast(message, to=to))

    async def log_async(self, **filters: Unpack[LogFilter]) -> list[Logged]:
        """As `log`. It only reads."""
        return await offload(self._registry, lambda: self.log(**filters))

    async def follow_log_async(self, **filters: Unpack[LogFilter]) -> LogFollower:
        """As `follow_log`, which reads the log so far."""
        return await offload(self._registry, lambda: self.follow_log(**filters))

    @overload
    async def next_claim_async(self, timeout: None = None) -> RunClaim: ...
    @overload
    async def next_claim_async(self, timeout: Duration) -> RunClaim | None: ...
    async def next_claim_async(self, timeout: Duration | None = None) -> RunClaim | None:
        """As `next_claim`. If cancelled, nothing is claimed."""
        wait = self._registry.start_next_claim(timeout)
        claim = await wait_on_loop(
            wait, writes=True, undo=lambda late: wrap_claim(late).release_async()
        )
        return None if claim is None else wrap_claim(claim)

    async def prune_async(self, idle: Duration, *, dry_run: bool = False) -> Pruned:
        """As `prune`. If cancelled, it still runs to its end."""
        return await offload(self._registry, lambda: self.prune(idle, dry_run=dry_run))

    async def end_async(self, name: str) -> list[Message]:
        """As `end`. If cancelled, the mailbox and its mail are still there."""
        if not self._registry.is_shared:
            return self.end(name)
        box = self[name]
        loan = await offload(box, lambda: box._hand_back(True), HandBack.release)
        self._being_removed.add(box)
        return box._confirm(loan)


def check_mail(mail: object) -> None:
    """So that a mailbox's name, given in its place, fails here and not in the middle of a run."""
    if not isinstance(mail, Mailbox | Mailboxes):
        raise TypeError(f"expected a Mailbox or Mailboxes, not {type(mail).__name__}")
