"""The batch that the middleware has under way, as the graph's state keeps it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any

from langchain.agents.middleware import AgentState
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from typing_extensions import NotRequired

from drift_guard._tracked import Marker, TrackedBlock
from drift_guard._types import BlockSite
from drift_guard.langgraph import _messages
from drift_guard.langgraph._messages import Messages

STATE_KEY = "drift_guard_mail"


class State(AgentState[Any]):
    drift_guard_mail: NotRequired[Annotated[dict[str, Any] | None, PrivateStateAttr]]


@dataclass(frozen=True)
class Mail:
    receipt: str
    blocks: list[TrackedBlock]
    # The id of the message that was last when the mail was taken.
    follows: str | None
    # Whether it has yet to pass our own `before_model` hook.
    is_on_its_way: bool

    @classmethod
    def load(cls, state: Mapping[str, Any]) -> "Mail | None":
        if not (saved := state.get(STATE_KEY)):
            return None
        markers = Marker.all_of(saved["receipt"])
        blocks = [
            TrackedBlock(**b, marker=marker)
            for b, marker in zip(saved["blocks"], markers, strict=False)
        ]
        return cls(saved["receipt"], blocks, saved["follows"], saved["is_on_its_way"])

    def dump(self) -> dict[str, Any]:
        blocks = [{"site": b.site, "text": b.text, "from_user": b.from_user} for b in self.blocks]
        return {**vars(self), "blocks": blocks}

    @property
    def pairs(self) -> list[tuple[BlockSite, str]]:
        return [(block.site, block.text) for block in self.blocks]

    def as_in(self, messages: Messages) -> "Mail":
        """With the changes that guards have made to it in `messages`."""
        texts = _messages.texts(messages)
        return replace(self, blocks=[block.as_in(texts) for block in self.blocks])

    def is_marked_in(self, messages: Messages) -> bool:
        markers = Marker.all_of(self.receipt)
        return any(marker.is_in(text) for text in _messages.texts(messages) for marker in markers)

    def arranged(self, messages: Messages, in_result: Callable[[TrackedBlock], bool]) -> Messages:
        """With each block whole, and in a tool result if it should be. Only the others move."""
        for block in self.blocks:
            if not any(_holds(message, block, in_result(block)) for message in messages):
                messages = _messages.edited(messages, block.marker.without_block, self.receipt)
                messages = _messages.placed(messages, block.marked, in_result(block), self.receipt)
        return messages

    def kept_in(self, messages: Messages) -> Messages:
        """The history after the model has read it: each block at its site, without markers."""
        if followed := [n for n, m in enumerate(messages, 1) if m.id and m.id == self.follows]:
            later = range(followed[0], len(messages))
            answer = next((n for n in later if isinstance(messages[n], AIMessage)), len(messages))
            request = self.as_in(messages).arranged(messages[:answer], lambda b: b.is_appendix)
            messages = [*request, *messages[answer:]]
        return self._finished(messages, Marker.without_markers)

    def cut(self, messages: Messages) -> Messages:
        return self._finished(messages, Marker.without_block)

    def _finished(self, messages: Messages, edit: Callable[[Marker, str], str]) -> Messages:
        first, second = Marker.all_of(self.receipt)
        messages = _messages.edited(messages, lambda t: edit(second, edit(first, t)), self.receipt)
        return [
            _messages.with_receipt(m, None) if _messages.receipt_of(m) == self.receipt else m
            for m in messages
        ]


def _holds(message: BaseMessage, block: TrackedBlock, in_result: bool) -> bool:
    is_whole = any(map(block.found_in, _messages.texts([message])))
    return is_whole and isinstance(message, ToolMessage) == in_result
