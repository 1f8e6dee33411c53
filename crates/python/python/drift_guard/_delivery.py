"""`Delivery`: the native life cycle, with Python's requests, exceptions and asyncio."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from types import TracebackType
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from drift_guard import _failures, _json, _native
from drift_guard._asyncio import flush_soon, offload
from drift_guard._mailbox import Mailbox, despite_an_outage
from drift_guard._native import Block, Entry, HandBack, Message

if TYPE_CHECKING:
    from typing_extensions import Self

    from drift_guard._types import At, BlockSite, Format, Site

Request = TypeVar("Request")
T = TypeVar("T")
Resumed = Literal["taken", "read", "unread"]


@dataclass(frozen=True)
class Ending:
    """What became of the mail that was pending when a run had its answer."""

    held: int
    """How many messages wait for the next run."""
    returned: list[Message]
    """Under `leftover="return"`: the messages that are now the caller's."""
    wake: list[Block]
    """Under `leftover="wake"`: the blocks for one more turn. The next `take` or `before` gives them."""


class Delivery:
    """One conversation's mail, from before each model request until the model has answered it.

    Call `before` (or `take`) for each request, and then `answered` or `failed`, also when it has no
    mail. As a context manager around a run, it reports an exception as a failure, and then stops.

    A named `conversation` that is resumed after a crash gets its mail without waiting for the lease.
    Set `put_back` for a runtime that forgets an edit after one request. `site` overrides the
    policy's, and `budget` lowers `boundary_bytes`.

    While the store is down, a run goes on without new mail. The reports never block an event loop.
    """

    __module__ = "drift_guard"

    def __init__(
        self,
        mailbox: Mailbox,
        conversation: str = "",
        *,
        put_back: bool = False,
        format: Format | None = None,
        site: Site | None = None,
        budget: int | None = None,
        _as_hermes: bool = False,
        _images_beside_results: bool = False,
    ) -> None:
        if not isinstance(mailbox, Mailbox):
            raise TypeError(f"expected a Mailbox, not {type(mailbox).__name__}")
        self.mailbox, self._format, self._process = mailbox, format, os.getpid()
        self._native = _native.Delivery(
            mailbox, conversation, put_back, site, budget, _as_hermes, _images_beside_results
        )

    @classmethod
    def _hermes(cls, name: str, session_id: str) -> Self:
        """With Hermes's wording, on the command line's store and policy file."""
        mailbox = _native.Mailbox.__new__(Mailbox, _native.open_configured(name))
        return cls(mailbox, f"hermes:{session_id}", put_back=True, _as_hermes=True)

    @property
    def blocks(self) -> list[Block]:
        """The new blocks of the request under way."""
        return self._native.blocks

    @property
    def entries(self) -> list[list[Entry]]:
        """For each of those blocks, its messages as they were sent, for a chat UI to show in its
        place. Their attachments have no content. After `resume`, each list is empty."""
        return self._native.entries

    @property
    def receipt(self) -> str | None:
        """The receipt of those blocks."""
        return self._native.receipt

    def before(self, request: Request, *, format: Format | None = None) -> Request:
        """Returns a copy of a model request, or of its list of messages, with pending mail in it.

        Without `put_back`, keep it: mail has to be in every later request. The blocks of a request
        that failed are taken out again. A request that ends with the model's own turn gets a new
        user turn, so leave this call out for a prefill.
        """
        return self._edited(self._native.before, request, format)

    def check(self, request: Request, *, format: Format | None = None) -> Request:
        """Returns a copy of the request that is really going out, with any mail that was cut from it
        placed again."""
        return self._edited(self._native.check, request, format)

    def restore(self, request: Request, *, format: Format | None = None) -> Request:
        """Returns a copy of a side request, such as one for a summary, with earlier blocks put back.
        It takes no mail, and is not reported."""
        return self._edited(self._native.restore, request, format)

    def _edited(
        self,
        edit: Callable[[str, str | None], list[dict[str, Any]]],
        request: Request,
        format: Format | None,
    ) -> Request:
        if isinstance(request, str):
            edits = edit(request, format or self._format)
            return _native.splice(request, _json.dumps(edits))  # type: ignore[return-value]
        return _json.edited(request, edit(_json.dumps(request), format or self._format))

    def take(self, at: At) -> list[Block]:
        """Takes the mail for a request whose messages you edit yourself. Place every block.

        `at` is what the request ends with: a new "prompt", the results of "tools", "no_result" that
        can hold text, or the model's "answer" in a run that was started only for mail.
        """
        return self._native.take(at)

    def sent(self, texts: object) -> list[Block]:
        """Returns the blocks that are not whole in `texts`, which is what follows the model's last
        turn in the request that is really going out. Unless you put them in and call this again,
        that request does not deliver them.

        Give a tool's result as `{"role": "tool", "content": text}`, so that it cannot pass for the
        user's bare words.
        """
        return self._native.sent(_json.dumps(texts))

    def remove_look_alikes(self, output: T) -> T:
        """Under `look_alikes="remove"`, returns a tool's `output` without whatever looks like a
        block of mail, and logs and counts each. If there is none, that is `output` itself.

        `output` is a string, or lists and dicts that hold strings. Call it after `take` on each
        result that the model has yet to see, and keep what it returns. `before` does this itself.
        """
        if not self.mailbox._removes_look_alikes:
            return output
        fresh = [block.text for block in self.blocks]
        # The empty search shows that this adapter searches, also if the output has no text.
        self.mailbox._cleaned("", fresh)
        return _json.with_strings(output, lambda text: self.mailbox._cleaned(text, fresh))

    def rewritten(self, old: str, new: str) -> None:
        """Says that a guard, such as a redaction, rewrote a block. The new text counts as its mail."""
        self._native.rewritten(old, new)

    def answered(self) -> None:
        """Says that the working model has begun to answer. The mail is delivered."""
        self._native.answered()
        flush_soon(self.mailbox)

    def failed(self, error: BaseException | None = None) -> None:
        """Says that the request got no answer, or with no `error` that it was never sent. The mail
        is pending again. The error's HTTP status tells a refusal from an outage."""
        if error is None:
            self._native.unread()
        elif isinstance(error, BaseException):
            self._native.failed(_failures.statuses(error))
        else:
            raise TypeError(f"expected the exception that was raised, not {type(error).__name__}")
        flush_soon(self.mailbox)

    def refused(self, reason: str) -> None:
        """Says that one of the runtime's guards stopped the request. That counts as a refusal."""
        self._native.refused(reason)
        flush_soon(self.mailbox)

    def end(self, *, wake: bool = True, hand_back: bool = True) -> Ending:
        """Applies `leftover`, once the model has given its answer. Turn off `wake` if the run cannot
        take another turn, and `hand_back` if there is nobody to return mail to."""
        return self._ending(self._native.end(wake, hand_back))

    def _ending(self, ended: tuple[int, list[Block], HandBack]) -> Ending:
        held, wake, loan = ended
        return Ending(held, self.mailbox._confirm(loan), wake)

    def stop(self) -> None:
        """Says that the run is over and cannot go on. All mail waits for the next."""
        self._native.stop()
        flush_soon(self.mailbox)

    def begin_run(self) -> None:
        """Says that the next request brings a new prompt, if the last run's end was not seen."""
        self._native.begin_run()

    def reset(self) -> None:
        """Says that the conversation was cleared. Mail that is waiting says that it is from before."""
        self._native.reset()
        flush_soon(self.mailbox)

    def forget(self) -> None:
        """Drops the conversation's blocks to put back."""
        with despite_an_outage(self.mailbox):
            self._native.forget()

    def detach(self, *, guarded: bool = False) -> str | None:
        """For a runtime that saves its transcript in one step and sends it in a later one. Save the
        receipt with the blocks, and `resume` it when the request goes out. With `guarded`, a batch
        that is never resumed counts as refused by a guard in between."""
        receipt = self._native.detach(guarded)
        flush_soon(self.mailbox)
        return receipt

    def resume(self, receipt: str, blocks: Iterable[Block | tuple[BlockSite, str]]) -> Resumed:
        """Says that a request with these saved blocks is about to be sent, perhaps again. If the
        answer is "unread", take them out of it."""
        pairs = [(it.site, it.text) if isinstance(it, Block) else (it[0], it[1]) for it in blocks]
        return self._native.resume(receipt, pairs)

    def was_read(self, receipt: str) -> bool | None:
        """Whether the blocks of a saved receipt belong in the transcript. If not, take them out
        before the next `take`. `None` while the store is down."""
        with despite_an_outage(self.mailbox):
            return self._native.was_read(receipt)
        return None

    async def _taking(self, call: Callable[[], T]) -> T:
        return await offload(self.mailbox, call, lambda _: self.failed())

    async def before_async(self, request: Request, *, format: Format | None = None) -> Request:
        """As `before`. If cancelled, the mail is still pending."""
        return await self._taking(lambda: self.before(request, format=format))

    async def check_async(self, request: Request, *, format: Format | None = None) -> Request:
        """As `check`, which with `put_back` reads the store. If cancelled, the mail is pending."""
        return await self._taking(lambda: self.check(request, format=format))

    async def take_async(self, at: At) -> list[Block]:
        """As `take`. If cancelled, the mail is still pending."""
        return await self._taking(lambda: self.take(at))

    async def resume_async(
        self, receipt: str, blocks: Iterable[Block | tuple[BlockSite, str]]
    ) -> Resumed:
        """As `resume`. If cancelled, the mail is pending."""
        return await self._taking(lambda: self.resume(receipt, blocks))

    async def was_read_async(self, receipt: str) -> bool | None:
        """As `was_read`. It only reads."""
        return await offload(self.mailbox, lambda: self.was_read(receipt))

    async def end_async(self, *, wake: bool = True, hand_back: bool = True) -> Ending:
        """As `end`. If cancelled, the mail is still pending."""

        def undo(ended: tuple[int, list[Block], HandBack]) -> None:
            ended[2].release()
            self.failed()

        return self._ending(
            await offload(self.mailbox, lambda: self._native.end(wake, hand_back), undo)
        )

    def __enter__(self) -> Self:
        self._process = os.getpid()
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if os.getpid() != self._process:
            return  # A child that was forked in the run is leaving. The run is its parent's.
        if error is not None:
            self.failed(error)
        self.stop()
