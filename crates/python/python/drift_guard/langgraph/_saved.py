"""Mail that is known only by the receipt in its messages' metadata.

That is how the nodes keep it, and how version 0.1.0 of the middleware did.
"""

import itertools
from collections.abc import Callable, Collection
from dataclasses import dataclass

from langchain_core.messages import BaseMessage, ToolMessage

from drift_guard._mailbox import despite_an_outage
from drift_guard._moments import cut_short
from drift_guard._tracked import Marker, split_at_block
from drift_guard._types import BlockSite
from drift_guard.langgraph import _messages, _notes
from drift_guard.langgraph._messages import Messages
from drift_guard.langgraph._thread import Thread

# In the note of bare words, which have no heading: how many lines of their message stand before them.
OWN_LINES = "own_lines"


@dataclass(frozen=True)
class SavedMail:
    receipt: str
    # The messages that hold it.
    hosts: list[BaseMessage]
    # Whether a turn of the model's stands after it.
    has_answer: bool

    @classmethod
    def newest_in(cls, messages: Messages) -> "SavedMail | None":
        """Mail from before the model's last two turns was settled long ago."""
        last_turn = _messages.after_last_turn(messages)
        start = _messages.after_last_turn(messages[: max(last_turn - 1, 0)])
        for index in range(len(messages) - 1, start - 1, -1):
            if receipt := _messages.receipt_of(messages[index]):
                hosts = [m for m in messages[start:] if _messages.receipt_of(m) == receipt]
                return cls(receipt, hosts, index < last_turn)
        return None

    @classmethod
    def newest_for(cls, thread: Thread, messages: Messages) -> "SavedMail | None":
        saved = cls.newest_in(messages)
        return saved if saved and thread.owns(saved.hosts) else None

    @classmethod
    def before_a_subgraph(cls, thread: Thread, messages: Messages) -> "SavedMail | None":
        """A subgraph that shares the messages may take many turns after its parent's mail. Version
        0.1.0 left settled receipts in old messages, but no notes."""
        for message in reversed(messages):
            receipt = _messages.receipt_of(message)
            if receipt and thread.has_notes_in([message]):
                return cls(
                    receipt, [m for m in messages if _messages.receipt_of(m) == receipt], True
                )
        return None

    @property
    def blocks(self) -> list[tuple[BlockSite, str]]:
        """The site and the text of each."""
        return [
            ("tool_result_appendix" if isinstance(host, ToolMessage) else "pending_user", block)
            for host in self.hosts
            if (block := _block_in(host))
        ]

    def settled_in(self, messages: Messages, thread: Thread) -> Messages:
        """When nothing is known of its request: it was read if an answer follows it."""
        if self.has_answer:
            with despite_an_outage(thread.mailbox):
                thread.mailbox.settle(self.receipt)
                return self.finished_in(messages, unread=())
            return messages
        delivery = thread.delivery()
        verdict = delivery.resume(self.receipt, self.blocks)
        if verdict == "taken":
            delivery.failed(cut_short())
        return self.finished_in(messages, () if verdict == "read" else self.texts)

    @property
    def texts(self) -> list[str]:
        return [text for _, text in self.blocks]

    def finished_in(self, messages: Messages, unread: Collection[str]) -> Messages:
        """Without its receipt, and without the `unread` blocks."""

        def cut(text: str) -> str:
            before, block = split_at_block(text)
            return before if block in unread else text

        if unread and all(text in unread for text in self.texts):
            messages = _messages.without_unread_images(messages, self.receipt)
        unnoted = dict.fromkeys(marker.name for marker in Marker.all_of(self.receipt))
        result: list[BaseMessage] = []
        for message in messages:
            if _messages.receipt_of(message) == self.receipt:
                edit: Callable[[str], str] = cut
                if _block_in(message) in unread:
                    if (own_lines := _own_lines(message)) is not None:
                        edit = _keeping_lines(own_lines)
                    message = _notes.with_notes(message, unnoted)
                plain = _messages.with_receipt(message, None)
                result += _messages.edited([plain], edit, self.receipt)
            else:
                result.append(message)
        return result


def _block_in(host: BaseMessage) -> str:
    text = "\n".join(_messages.texts([_messages.without_images(host)]))
    own_lines = _own_lines(host)
    return split_at_block(text)[1] if own_lines is None else "\n".join(text.split("\n")[own_lines:])


def _own_lines(host: BaseMessage) -> int | None:
    """None unless its newest mail is bare words."""
    notes, markers = _notes.notes_in(host), Marker.all_of(_messages.receipt_of(host) or "")
    return next((notes[it.name].get(OWN_LINES) for it in markers if it.name in notes), None)


def _keeping_lines(count: int) -> Callable[[str], str]:
    """An edit for the texts of one message, which keeps that many of their lines."""
    numbers = itertools.count()
    return lambda text: "\n".join(it for it in text.split("\n") if next(numbers) < count)
