"""Waiting for the answer to a question, which stays in the asker's mailbox until the caller has it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from drift_guard import _native
from drift_guard._asyncio import flush_soon, offload, try_flush
from drift_guard._native import Entry
from drift_guard._waiting import wait_on_loop

if TYPE_CHECKING:
    from drift_guard._types import Duration


def check_asker(sender: object, timeout: Duration | None) -> None:
    """So that bad input sends no question."""
    if not isinstance(sender, str):
        raise TypeError("sender must be the name of the mailbox that gets the answer")
    _native.timeout_seconds(timeout)


def answer_to(question: _native.Question, timeout: Duration | None) -> Entry:
    entry = question.wait(timeout).commit_later()
    try_flush(question.asker)
    return entry


async def answer_to_async(question: _native.Question, timeout: Duration | None) -> Entry:
    asker = question.asker

    def give_back(answer: _native.Answer) -> None:
        answer.release()
        try_flush(asker)

    answer = await wait_on_loop(
        question.start_wait(timeout),
        writes=True,
        undo=lambda late: offload(asker, lambda: give_back(late)),
    )
    # With no `await` from here on, so that no cancellation can come between this and the caller.
    entry = answer.commit_later()
    flush_soon(asker)
    return entry
