"""The start of an extra turn under `leftover = "wake"`, which Strands makes when a hook sets `resume`."""

import asyncio
from collections.abc import Callable

from strands.hooks import AfterInvocationEvent, BeforeInvocationEvent

from drift_guard.strands import _guards
from drift_guard.strands._step import Step


class Wake:
    """The agent's hooks get the mail as that turn's prompt."""

    def __init__(self, end: AfterInvocationEvent, step: Step, give_up: Callable[[], None]) -> None:
        end.resume = _guards.as_parts(step.mail)
        self._context, self._step, self._give_up = end.invocation_context, step, give_up
        self._has_begun = self._is_over = False
        # No event says that a limit has ruled the turn out, or that a hook has raised at its start.
        asyncio.get_running_loop().call_soon(self._end_unless_begun)
        self._task = asyncio.current_task()
        if self._task:
            self._task.add_done_callback(self._end)

    def begins_with(self, event: BeforeInvocationEvent) -> bool:
        """Whether this is the turn's start, and the mail is still in flight for it."""
        self._has_begun = event.invocation_context is self._context and not self._is_over
        if not self._has_begun:
            self._end()
            for mail in self._step.mail:
                _guards.take_out(event.messages or [], mail)
        return self._has_begun

    def was_guarded(self, event: BeforeInvocationEvent) -> None:
        self._stop_watching()
        self._step.obey(event, self._step.mail)
        # Strands would save a prompt before it is answered.
        event.messages = []

    def _end_unless_begun(self) -> None:
        if not self._has_begun:
            self._end()

    def _end(self, _: object = None) -> None:
        self._stop_watching()
        self._is_over = True
        self._give_up()

    def _stop_watching(self) -> None:
        if self._task:
            self._task.remove_done_callback(self._end)
            self._task = None
