"""`Mailbox`: one agent's mail, and `RunClaim`: the right to run that agent."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterator
from typing import TYPE_CHECKING, TypeVar

from drift_guard import _json, _native
from drift_guard._asyncio import commit_soon, flush_soon, offload, try_flush
from drift_guard._events import Events
from drift_guard._follow import LogFollower
from drift_guard._native import (
    Amended,
    Batch,
    Entry,
    HandBack,
    Leftovers,
    Logged,
    LogQuery,
    Message,
    Sent,
    Staged,
    Status,
    StoreError,
    Undeliverable,
)
from drift_guard._questions import answer_to, answer_to_async, check_asker
from drift_guard._waiting import wait_on_loop

if TYPE_CHECKING:
    from os import PathLike

    from typing_extensions import Self, Unpack

    from drift_guard._types import (
        Duration,
        Fate,
        Format,
        LogFilter,
        MessageFields,
        QuestionFields,
        Settings,
        Site,
    )

Request = TypeVar("Request")


class Mailbox(_native.Mailbox):
    """One agent's mail. Any thread or task may send.

    `Mailbox()` is in memory. `Mailbox("coder")` is in the command line's store, or in `store`,
    where other processes reach it by that name. The other keywords are the policy's settings.
    """

    __module__ = "drift_guard"
    # The store and settings that it was made with, to open its subagents' mailboxes alike.
    _opened_with: tuple[str | PathLike[str], Settings] | None = None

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
        mailbox = super().__new__(cls, _native.open_mailbox(name, store, settings))
        if store is not None:
            mailbox._opened_with = store, settings
        return mailbox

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

    def events(self, since: str | None = None) -> Events:
        """Subscribes to the changes of its messages' fates: those from now on, those after the
        `position` of an earlier event, or with "oldest" all that its log still has."""
        return Events(self._events(since))

    def claim(self) -> RunClaim | None:
        """Makes the caller the one worker that runs this mailbox's agent. `None` if another is."""
        claim = self._claim()
        return None if claim is None else wrap_claim(claim)

    def ask(
        self,
        text: str,
        *,
        sender: str,
        timeout: Duration | None = None,
        **fields: Unpack[QuestionFields],
    ) -> Entry:
        """Sends a question to this mailbox, and returns its answer or raises `Unanswered`.

        The answer goes to the mailbox named `sender`, so this one must be in a store or come from
        `Mailboxes`. A second call with the same `id` waits for the same answer.
        """
        check_asker(sender, timeout)
        sent = self.send(text, sender=sender, question=True, **fields)
        return answer_to(_native.Question(self, sent.seq, sender), timeout)

    def wait_for_answer(self, seq: int, timeout: Duration | None = None) -> Entry:
        """Returns the first answer to this mailbox's message `seq`, or raises `Unanswered`. It takes
        no other mail. Any process can call it, also after the answer has come."""
        return answer_to(_native.Question(self, seq, None), timeout)

    def reply(self, seq: int, text: str, **fields: Unpack[MessageFields]) -> Sent:
        """Answers this mailbox's message `seq`: sends `text` to the mailbox of that message's sender.

        `sender` defaults to this mailbox's name. A full mailbox refuses at once.
        """
        return self._reply(seq, Message(text, **self._as_sender(fields)))

    def _as_sender(self, fields: MessageFields) -> MessageFields:
        if fields.get("sender") is None:
            fields["sender"] = self.name
        return fields

    def log(self, **filters: Unpack[LogFilter]) -> list[Logged]:
        """Who sent what, and what became of it, oldest first: all that is pending or in flight, and
        the last `history` messages that have finished."""
        return self._log(LogQuery(**filters))

    def follow_log(self, **filters: Unpack[LogFilter]) -> LogFollower:
        """As `log`, and then each change as it comes."""
        return LogFollower(self, LogQuery(**filters))

    async def send_async(self, text: str | Message, **fields: Unpack[MessageFields]) -> Sent:
        """As `send`. If cancelled, the message is queued whole or not at all: give it an `id`, and
        a retry is safe."""
        message = await compose(text, fields)
        sent = await offload(self, lambda: self._offer(message))
        return sent if isinstance(sent, Sent) else await wait_on_loop(sent, writes=True)

    async def ask_async(
        self,
        text: str,
        *,
        sender: str,
        timeout: Duration | None = None,
        **fields: Unpack[QuestionFields],
    ) -> Entry:
        """As `ask`. If cancelled, a question that was sent stays open, and its answer is ordinary mail
        for `sender`. Give it an `id`, and a retry waits for that answer."""
        check_asker(sender, timeout)
        sent = await self.send_async(text, sender=sender, question=True, **fields)
        question = await offload(self, lambda: _native.Question(self, sent.seq, sender))
        return await answer_to_async(question, timeout)

    async def wait_for_answer_async(self, seq: int, timeout: Duration | None = None) -> Entry:
        """As `wait_for_answer`. If cancelled, the answer stays in the asker's mailbox."""
        question = await offload(self, lambda: _native.Question(self, seq, None))
        return await answer_to_async(question, timeout)

    async def reply_async(self, seq: int, text: str, **fields: Unpack[MessageFields]) -> Sent:
        """As `reply`. If cancelled, the answer is queued whole or not at all."""
        answer = await compose(text, self._as_sender(fields))
        return await offload(self, lambda: self._reply(seq, answer))

    async def cancel_async(self, seq: int) -> Amended:
        """As `cancel`. If the task is cancelled, the call still runs to its end."""
        return await offload(self, lambda: self.cancel(seq))

    async def edit_async(self, seq: int, text: str) -> Amended:
        """As `edit`. If the task is cancelled, the call still runs to its end."""
        return await offload(self, lambda: self.edit(seq, text))

    async def user_spoke_async(self) -> None:
        """As `user_spoke`. If cancelled, the call still runs to its end."""
        await offload(self, self.user_spoke)

    async def peek_async(self, limit: int | None = None) -> list[Entry]:
        """As `peek`. It only reads."""
        return await offload(self, lambda: self.peek(limit))

    async def show_async(self, seq: int) -> Logged:
        """As `show`. It only reads."""
        return await offload(self, lambda: self.show(seq))

    async def log_async(self, **filters: Unpack[LogFilter]) -> list[Logged]:
        """As `log`. It only reads."""
        return await offload(self, lambda: self.log(**filters))

    async def follow_log_async(self, **filters: Unpack[LogFilter]) -> LogFollower:
        """As `follow_log`, which reads the log so far."""
        return await offload(self, lambda: self.follow_log(**filters))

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
                cleaned = self._cleaned(result, [block.text for block in batch.blocks])
                for block in batch.blocks:
                    cleaned = block.append_to(cleaned)
            return cleaned
        return self._cleaned(result, [])

    def _cleaned(self, output: str, fresh: list[str]) -> str:
        """Without its look-alikes, just after a take whose blocks have the `fresh` texts."""
        if (cleaned := self._without_look_alikes(output, fresh)) is not output:
            flush_soon(self)
        return cleaned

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
        return await wait_on_loop(self._start_wait(timeout))

    async def fate_async(self, seq: int) -> Fate | None:
        """As `fate`. It only reads."""
        return await offload(self, lambda: self.fate(seq))

    async def undeliverable_async(self) -> list[Undeliverable]:
        """As `undeliverable`. It only reads."""
        return await offload(self, self.undeliverable)

    async def wait_for_fate_async(self, seq: int, timeout: Duration | None = None) -> Fate | None:
        """As `wait_for_fate`. It only reads."""
        return await wait_on_loop(self._start_wait_for_fate(seq, timeout))

    async def message_async(self, seq: int) -> Message | None:
        """As `message`. It only reads."""
        return await offload(self, lambda: self.message(seq))

    async def events_async(self, since: str | None = None) -> Events:
        """As `events`, which reads the store to learn where "now" is."""
        return await offload(self, lambda: self.events(since))

    async def claim_async(self) -> RunClaim | None:
        """As `claim`. If cancelled, nothing is claimed."""
        return await offload(self, self.claim, lambda claim: claim.release() if claim else None)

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


async def compose(text: str | Message, fields: MessageFields) -> Message:
    """Files are read off the loop."""
    if fields.get("attachments"):
        return await asyncio.to_thread(lambda: Message(text, **fields))
    return Message(text, **fields)


class RunClaim:
    """The right to run one mailbox's agent, which one worker has at a time.

    As a context manager, sync or async, it is released at the end of the block. It is renewed in
    the background, and lapses one `lease` after its process dies.
    """

    __module__ = "drift_guard"

    def __init__(self, claim: _native.RunClaim, mailbox: Mailbox) -> None:
        self._native, self.mailbox = claim, mailbox

    @property
    def is_held(self) -> bool:
        """False once it is released, or could not be renewed in time: then stop the run, since
        another worker may have it. This does no I/O."""
        return self._native.is_held

    @property
    def is_takeover(self) -> bool:
        """Whether the last worker's claim lapsed. Its run may be unfinished, even with no mail left."""
        return self._native.is_takeover

    def release(self) -> None:
        """Lets another worker have it. If the store is down, the mailbox's next call finishes the
        release, or else the claim lapses."""
        self._native.release_later()
        try_flush(self.mailbox)

    async def release_async(self) -> None:
        """As `release`. If cancelled, it is released all the same."""
        self._native.release_later()
        await offload(self.mailbox, self.release)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.release_async()

    def __repr__(self) -> str:
        return f"<RunClaim on {self.mailbox.name!r}, {'held' if self.is_held else 'not held'}>"


def wrap_claim(claim: _native.RunClaim) -> RunClaim:
    return RunClaim(claim, _native.Mailbox.__new__(Mailbox, _native.Mailbox._of(claim)))


@contextlib.contextmanager
def despite_an_outage(mailbox: Mailbox) -> Iterator[None]:
    """Logs a failure of the store, so that the agent goes on and its mail waits."""
    try:
        yield
    except StoreError as error:
        _native.log_store_down(mailbox.name, str(error))
