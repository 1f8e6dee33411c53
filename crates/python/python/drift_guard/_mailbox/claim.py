"""`RunClaim`: the right to run one mailbox's agent."""

from __future__ import annotations

from typing import TYPE_CHECKING

from drift_guard import _native
from drift_guard._asyncio import offload, try_flush

if TYPE_CHECKING:
    from typing_extensions import Self

    from drift_guard._mailbox.mailbox import Mailbox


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
