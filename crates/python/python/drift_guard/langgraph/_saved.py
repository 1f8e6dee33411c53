"""Mail that is known only by the receipt in its messages' metadata.

That is how the nodes keep it, and how version 0.1 of the middleware did.
"""

from collections.abc import Collection
from dataclasses import dataclass

from langchain_core.messages import BaseMessage, ToolMessage

from drift_guard._mailbox import despite_an_outage
from drift_guard._moments import cut_short
from drift_guard._tracked import Marker, split_at_block
from drift_guard._types import BlockSite
from drift_guard.langgraph import _messages, _notes
from drift_guard.langgraph._messages import Messages
from drift_guard.langgraph._thread import Thread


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
        0.1 left settled receipts in old messages, but no notes."""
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
                if _block_in(message) in unread:
                    message = _notes.with_notes(message, unnoted)
                plain = _messages.with_receipt(message, None)
                result += _messages.edited([plain], cut, self.receipt)
            else:
                result.append(message)
        return result


def _block_in(host: BaseMessage) -> str:
    return split_at_block("\n".join(_messages.texts([_messages.without_images(host)])))[1]
