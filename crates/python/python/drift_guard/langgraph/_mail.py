"""The batch that the middleware has under way, as the graph's state keeps it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

from langchain.agents.middleware import AgentState
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from typing_extensions import NotRequired

from drift_guard._read_mail import Note, located
from drift_guard._tracked import Marker, TrackedBlock
from drift_guard._types import BlockSite
from drift_guard.langgraph import _messages, _notes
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
    # One for each block.
    notes: Sequence[Note] = ()

    @classmethod
    def load(cls, state: Mapping[str, Any]) -> "Mail | None":
        if not (saved := state.get(STATE_KEY)):
            return None
        markers = Marker.all_of(saved["receipt"])
        blocks = [
            TrackedBlock(**b, marker=marker)
            for b, marker in zip(saved["blocks"], markers, strict=False)
        ]
        notes = saved.get("notes", ())
        return cls(saved["receipt"], blocks, saved["follows"], saved["is_on_its_way"], notes)

    def dump(self) -> dict[str, Any]:
        blocks = [{"site": b.site, "text": b.text, "from_user": b.from_user} for b in self.blocks]
        return {**vars(self), "blocks": blocks, "notes": list(self.notes)}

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

    def noted(self, messages: Messages) -> Messages:
        """With each block's note in the message that holds the block now, and in no other."""
        return [self._noted(m) if self._touches(m) else m for m in messages]

    def _touches(self, message: BaseMessage) -> bool:
        return _messages.receipt_of(message) == self.receipt or self.is_marked_in([message])

    def _noted(self, message: BaseMessage) -> BaseMessage:
        texts, changes = _messages.texts([message]), dict[str, Note | None]()
        for marker, note in zip(Marker.all_of(self.receipt), self.notes, strict=False):
            is_here = any(map(marker.between, texts))
            changes[marker.name] = located(note, texts, marker.start) if is_here else None
        return _notes.with_notes(message, changes)

    def has_calls_after_it(self, messages: Messages) -> bool:
        """Whether the turn that follows it calls tools, as no guard's answer does."""
        last = messages[_messages.after_last_turn(messages) - 1] if messages else None
        is_before = self.is_marked_in(messages[: _messages.after_last_turn(messages)])
        return is_before and isinstance(last, AIMessage) and bool(last.tool_calls)

    def kept_in(self, messages: Messages) -> Messages:
        """The history after the model has read it: each block at its site, without markers."""
        if followed := [n for n, m in enumerate(messages, 1) if m.id and m.id == self.follows]:
            later = range(followed[0], len(messages))
            answer = next((n for n in later if isinstance(messages[n], AIMessage)), len(messages))
            request = self.as_in(messages).arranged(messages[:answer], lambda b: b.is_appendix)
            messages = [*request, *messages[answer:]]
        return self._finished(self.noted(messages), Marker.without_markers)

    def cut(self, messages: Messages) -> Messages:
        messages = _messages.without_unread_images(messages, self.receipt)
        unnoted = dict.fromkeys(marker.name for marker in Marker.all_of(self.receipt))
        messages = [_notes.with_notes(m, unnoted) if self._touches(m) else m for m in messages]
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
