"""Seeing the request that is really sent, and what became of it.

Middleware that is listed after ours can still edit the request, change the model, or turn an error
into an answer. Only a callback sees past all of that.
"""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from langchain.agents.middleware import ModelRequest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage
from langchain_core.outputs import ChatGeneration, LLMResult
from langchain_core.runnables.config import ensure_config, merge_configs, var_child_runnable_config

from drift_guard._moments import cut_short
from drift_guard._tracked import TrackedBlock
from drift_guard.langgraph import _messages


@dataclass
class Call:
    """One call of a chat model."""

    # The texts of its request, from the model's last turn on.
    texts: list[dict[str, Any]]
    # The mail, as the guards left it.
    blocks: Sequence[TrackedBlock] = ()
    is_like_the_request: bool = True
    # None once the model has answered.
    error: BaseException | None = field(default_factory=cut_short)
    has_output: bool = False
    answer_ids: list[str | None] = field(default_factory=list)


class Calls(BaseCallbackHandler):
    """Records the model calls of one step, and makes sure that each holds the mail."""

    run_inline = True
    raise_error = True

    def __init__(
        self,
        request: ModelRequest[Any],
        blocks: Sequence[TrackedBlock],
        hosts: Sequence[BaseMessage],
    ) -> None:
        self._request = request
        self._blocks, self._hosts = blocks, {_identity(host) for host in hosts}
        self._calls: dict[UUID, Call] = {}
        self._edits: dict[UUID, list[tuple[Any, str]]] = {}

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        config = merge_configs(ensure_config(), {"callbacks": [self]})
        token = var_child_runnable_config.set(config)
        try:
            yield
        finally:
            var_child_runnable_config.reset(token)

    def behind(self, answer: Sequence[BaseMessage]) -> Call | None:
        """The call that gave `answer`, or else the last one that was not some guard's own.

        Middleware may rebuild an answer, so that only the request tells whose it was. A guard that
        consults a model adds its own instructions, and offers no tools.
        """
        calls, ids = list(self._calls.values()), {message.id for message in answer if message.id}
        ours = (call for call in reversed(calls) if call.error or call.is_like_the_request)
        return next((call for call in calls if ids & set(call.answer_ids)), next(ours, None))

    def on_chat_model_start(
        self,
        serialized: dict[str, Any],
        messages: list[list[BaseMessage]],
        *,
        run_id: UUID,
        metadata: dict[str, Any] | None = None,
        invocation_params: dict[str, Any] | None = None,
        **_: Any,
    ) -> None:
        if _messages.is_for_a_helper(metadata):
            return
        request = messages[0]
        blocks = [block.as_in(_messages.texts(request)) for block in self._blocks]
        self._edits[run_id] = []
        for block in blocks:
            self._put_in(request, block, self._edits[run_id])
        unanswered = request[_messages.after_last_turn(request) :]
        is_like = self._is_like_the_request(request, invocation_params or {})
        self._calls[run_id] = Call(_messages.for_sent(unanswered), blocks, is_like)

    def _is_like_the_request(self, messages: list[BaseMessage], parameters: dict[str, Any]) -> bool:
        if self._request.tools:
            return bool(parameters.get("tools"))
        # With no tools to go by, it has no message that the request lacks.
        return len(messages) <= len(self._request.messages) + bool(self._request.system_message)

    def _put_in(
        self, request: list[BaseMessage], block: TrackedBlock, edits: list[tuple[Any, str]]
    ) -> None:
        """A callback gets the very messages that are about to be sent, but not their list. So this
        edits them in place, until the call is over."""
        is_whole = False
        for holder in (holder for message in request for holder in _text_holders(message)):
            if block.marker.is_in(text := _text_of(holder)):
                edits.append((holder, text))
                if block.found_in(text):
                    is_whole = True
                    _set_text(holder, block.marker.without_markers(text))
                else:
                    _set_text(holder, block.marker.without_block(text))
        hosts = [message for message in request if _identity(message) in self._hosts]
        if block.is_bare:
            hosts = [message for message in hosts if message.type == "human"]
        if not is_whole and (holders := _text_holders(hosts[-1]) if hosts else []):
            edits.append((holders[-1], text := _text_of(holders[-1])))
            _set_text(holders[-1], f"{text}\n{block.text}")

    def on_llm_new_token(self, token: Any, *, run_id: UUID, **_: Any) -> None:
        if call := self._calls.get(run_id):
            call.has_output = True

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        if call := self._finish(run_id):
            call.error = None
            answers = [g for all_ in response.generations for g in all_]
            call.answer_ids = [g.message.id for g in answers if isinstance(g, ChatGeneration)]

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        if (call := self._finish(run_id)) and not call.has_output:
            call.error = error

    def _finish(self, run_id: UUID) -> Call | None:
        # A retry sends the same messages through the guards again.
        for holder, text in reversed(self._edits.pop(run_id, [])):
            _set_text(holder, text)
        return self._calls.get(run_id)


def _identity(message: BaseMessage) -> str | None:
    return getattr(message, "tool_call_id", message.id)


def _text_holders(message: BaseMessage) -> list[BaseMessage | dict[str, Any]]:
    if isinstance(message.content, str):
        return [message]
    return [p for p in message.content if isinstance(p, dict) and isinstance(p.get("text"), str)]


def _text_of(holder: BaseMessage | dict[str, Any]) -> str:
    return str(holder["text"] if isinstance(holder, dict) else holder.content)


def _set_text(holder: BaseMessage | dict[str, Any], text: str) -> None:
    if isinstance(holder, dict):
        holder["text"] = text
    else:
        holder.content = text
