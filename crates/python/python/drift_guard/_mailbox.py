"""`Mailbox` and `Mailboxes`: the native classes, with their constructors and asyncio methods."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import AsyncIterator, Iterator
from typing import TYPE_CHECKING, TypeVar

from drift_guard import _json, _native
from drift_guard._asyncio import commit_soon, flush_soon, offload, wait_in_thread
from drift_guard._native import (
    Batch,
    HandBack,
    Leftovers,
    Message,
    Sent,
    Staged,
    Status,
    StoreError,
)

if TYPE_CHECKING:
    from os import PathLike

    from typing_extensions import Self, Unpack

    from drift_guard._types import Duration, Fate, Format, MessageFields, Settings, Site

Request = TypeVar("Request")


class Mailbox(_native.Mailbox):
    """One agent's mail. Any thread or task may send.

    `Mailbox()` is in memory. `Mailbox("coder")` is in the command line's store, or in `store`,
    where other processes reach it by that name. The other keywords are the policy's settings.
    """

    __module__ = "drift_guard"

    def __new__(
        cls,
        name: str | None = None,
        *,
        store: str | PathLike[str] | None = None,
        **settings: Unpack[Settings],
    ) -> Self:
        if name is None and store is not None:
            raise ValueError('a mailbox in a store needs a name: Mailbox("coder", store=...)')
        if name is not None and store is None:
            store = _native.default_store()
        return super().__new__(cls, _native.open_mailbox(name, store, settings))

    def inject(
        self, request: Request, *, format: Format | None = None, site: Site | None = None
    ) -> Request:
        """Returns a copy of a model request with pending mail in it, and commits that mail as
        handed over. `Delivery` waits for the model's answer instead.

        `request` is a dict, its list of messages, or either as JSON text. Keep what is returned:
        the mail has to be in every later request.
        """
        request, staged = self._stage(request, format, site)
        staged.commit()
        return request

    def _stage(
        self, request: Request, format: Format | None, site: Site | None
    ) -> tuple[Request, Staged]:
        if isinstance(request, str):
            staged = _native.stage(self, request, format, site)
            return _native.splice(request, _json.dumps(staged.edits)), staged  # type: ignore[return-value]
        staged = _native.stage(self, _json.dumps(request), format, site)
        return _json.edited(request, staged.edits), staged

    async def send_async(self, text: str, **fields: Unpack[MessageFields]) -> Sent:
        """As `send`. If cancelled, the message is queued whole or not at all: give it an `id`, and
        a retry is safe."""
        sent = await offload(self, lambda: self._offer(text, **fields))
        return sent or await wait_in_thread(self, lambda box: box.send(text, **fields))

    @contextlib.asynccontextmanager
    async def take_async(
        self, *, site: Site | None = None, budget: int | None = None, tool_result: bool = True
    ) -> AsyncIterator[Batch]:
        """As `with take()`, for `async with`. If cancelled, the mail is pending again."""
        batch = await offload(
            self,
            lambda: self.take(site=site, budget=budget, tool_result=tool_result),
            Batch.release,
        )
        try:
            yield batch
        except BaseException:
            await offload(self, batch.release)
            raise
        commit_soon(self, batch)

    async def append_to_async(self, result: str, /) -> str:
        """As `append_to`. If cancelled, the mail is still pending."""
        if not isinstance(result, str):
            raise TypeError(f"result must be a string, not {type(result).__name__}")
        with despite_an_outage(self):
            async with self.take_async(site="tool_result_appendix") as batch:
                for block in batch.blocks:
                    result = block.append_to(result)
        return result

    async def inject_async(
        self, request: Request, *, format: Format | None = None, site: Site | None = None
    ) -> Request:
        """As `inject`. If cancelled, the mail is still pending."""
        edited, staged = await offload(
            self, lambda: self._stage(request, format, site), lambda done: done[1].release()
        )
        commit_soon(self, staged)
        return edited

    async def wait_async(self, timeout: Duration | None = None) -> bool:
        """As `wait`. It takes nothing, so cancelling it loses nothing."""
        return await wait_in_thread(self, lambda box: box.wait(timeout))

    async def wait_for_fate_async(self, seq: int, timeout: Duration | None = None) -> Fate | None:
        """As `wait_for_fate`. It only reads; a `timeout` of 0 makes it `fate`."""
        return await wait_in_thread(self, lambda box: box.wait_for_fate(seq, timeout))

    async def status_async(self) -> Status:
        """As `status`. It only reads."""
        return await offload(self, self.status)

    async def end_run_async(self) -> Leftovers:
        """As `end_run`. If cancelled, the mail is still pending."""

        def undo(ended: tuple[Leftovers, HandBack]) -> None:
            if wake := ended[0].wake:
                wake.release()
            ended[1].release()

        leftovers, loan = await offload(self, self._end_run_lending, undo)
        self._confirm(loan)
        return leftovers

    async def drain_async(self) -> list[Message]:
        """As `drain`. If cancelled, the mail is still pending."""
        return self._confirm(await offload(self, lambda: self._hand_back(False), HandBack.release))

    def _confirm(self, loan: HandBack) -> list[Message]:
        """With no `await`, so that no cancellation can come between this and the caller."""
        messages = loan.commit_later()
        flush_soon(self)
        return messages

    async def claim_wake_async(self) -> bool:
        """As `claim_wake`. It takes nothing, so cancelling it loses nothing."""
        return await offload(self, self.claim_wake)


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

    def names(self) -> list[str]:
        """The names of its mailboxes, sorted. With a store, those of all that are in the store."""
        for box in list(self._being_removed):
            box._flush()
        return self._registry.names()

    def end(self, name: str) -> list[Message]:
        """Removes a mailbox and hands back its undelivered mail."""
        return self._registry.end(name)

    async def names_async(self) -> list[str]:
        """As `names`. It only reads."""
        return await offload(self._registry, self.names)

    async def end_async(self, name: str) -> list[Message]:
        """As `end`. If cancelled, the mailbox and its mail are still there."""
        if not self._registry.is_shared:
            return self.end(name)
        box = self[name]
        loan = await offload(box, lambda: box._hand_back(True), HandBack.release)
        self._being_removed.add(box)
        return box._confirm(loan)


@contextlib.contextmanager
def despite_an_outage(mailbox: Mailbox) -> Iterator[None]:
    """Logs a failure of the store, so that the agent goes on and its mail waits."""
    try:
        yield
    except StoreError as error:
        _native.log_store_down(mailbox.name, str(error))


def check_mail(mail: object) -> None:
    """So that a mailbox's name, given in its place, fails here and not in the middle of a run."""
    if not isinstance(mail, Mailbox | Mailboxes):
        raise TypeError(f"expected a Mailbox or Mailboxes, not {type(mail).__name__}")
