"""Telling whether an agent was started by another agent's tool."""

from collections.abc import AsyncGenerator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

from drift_guard._mailbox import Mailbox

Event = TypeVar("Event")
_UNNAMED = Mailbox().name


@dataclass
class _ToolCall:
    mailbox: Mailbox
    # A task that the tool has started may outlive it.
    is_running: bool = True


_calls: ContextVar[tuple[_ToolCall, ...]] = ContextVar("drift_guard.strands", default=())


async def as_a_tool_call(
    mailbox: Mailbox, events: AsyncGenerator[Event, None]
) -> AsyncGenerator[Event, None]:
    """Runs a tool of the agent that reads `mailbox`."""
    call = _ToolCall(mailbox)
    try:
        while True:
            # Not across a `yield`: whoever reads the stream is not in the tool.
            token = _calls.set((*_calls.get(), call))
            try:
                event = await anext(events)
            except StopAsyncIteration:
                return
            finally:
                _calls.reset(token)
            yield event
    finally:
        call.is_running = False


def has_a_parent() -> bool:
    return any(call.is_running for call in _calls.get())


def is_a_parents(mailbox: Mailbox) -> bool:
    return any(call.is_running and _is_same(call.mailbox, mailbox) for call in _calls.get())


def _is_same(one: Mailbox, other: Mailbox) -> bool:
    """A mailbox may have several handles, but each `Mailbox()` is a new one."""
    is_anonymous = one.name == _UNNAMED and not (one.is_shared and other.is_shared)
    return one is other or (one.name == other.name and not is_anonymous)
