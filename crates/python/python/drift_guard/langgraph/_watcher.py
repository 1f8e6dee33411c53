"""How the nodes learn what became of a request that another node sent.

No node can wrap another, so this is a callback that LangChain gives to every chat model in the
process. It looks only at requests that hold a mail node's receipt.
"""

import functools
import threading
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage
from langchain_core.outputs import LLMResult
from langchain_core.tracers.context import register_configure_hook

from drift_guard._moments import cut_short
from drift_guard.langgraph import _messages
from drift_guard.langgraph._saved import SavedMail
from drift_guard.langgraph._thread import Thread

# A run that dies leaves its entry behind.
_MOST_ENTRIES = 4096


@dataclass
class Outcome:
    """Of the last model call that was given a batch."""

    thread: Thread
    # The batch as that call got it. None until there is one.
    sent: SavedMail | None = None
    has_output: bool = False
    was_answered: bool = False


class Watcher(BaseCallbackHandler):
    run_inline = True

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._outcomes: dict[str, Outcome] = {}
        self._open_calls: dict[UUID, Outcome] = {}

    def expect(self, receipt: str, thread: Thread) -> None:
        with self._lock:
            self._outcomes[receipt] = Outcome(thread)
            if len(self._outcomes) > _MOST_ENTRIES:
                del self._outcomes[next(iter(self._outcomes))]

    def outcome(self, receipt: str) -> Outcome | None:
        """None for a batch that another process has placed."""
        return self._outcomes.get(receipt)

    def forget(self, receipt: str) -> None:
        with self._lock:
            self._outcomes.pop(receipt, None)

    def on_chat_model_start(
        self,
        serialized: dict[str, Any],
        messages: list[list[BaseMessage]],
        *,
        run_id: UUID,
        metadata: dict[str, Any] | None = None,
        **_: Any,
    ) -> None:
        if not self._outcomes or _messages.is_for_a_helper(metadata):
            return
        sent = SavedMail.newest_in(messages[0])
        if sent and not sent.has_answer and (outcome := self.outcome(sent.receipt)):
            outcome.sent, outcome.has_output, outcome.was_answered = sent, False, False
            self._open_calls[run_id] = outcome

    def on_llm_new_token(self, token: Any, *, run_id: UUID, **_: Any) -> None:
        if outcome := self._open_calls.get(run_id):
            outcome.has_output = True

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        if outcome := self._open_calls.pop(run_id, None):
            outcome.was_answered = True

    # LangChain runs a coroutine in a blocking call too, and awaits it in any other.
    async def on_llm_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        """Reports at once, since the run may end here."""
        if (outcome := self._open_calls.pop(run_id, None)) and (sent := outcome.sent):
            delivery = outcome.thread.delivery()
            if await delivery.resume_async(sent.receipt, sent.blocks) == "taken":
                delivery.failed(cut_short() if outcome.has_output else error)


@functools.cache
def watcher() -> Watcher:
    """Installs it, so that only a program that builds a mail node has it."""
    one = Watcher()
    # A default, unlike a value that is set, holds in every thread and task.
    register_configure_hook(ContextVar("drift_guard_watcher", default=one), inheritable=False)
    return one
