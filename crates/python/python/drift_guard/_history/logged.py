"""Getting the messages back out of a transcript that has no place for notes, by the mailbox's log.

A block counts as mail only if the log says that each of its entries was delivered. So a look-alike in
a prompt or a tool's output stays there, and the log shows nothing that a guard has redacted.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from drift_guard import _images
from drift_guard._mailbox import Mailbox
from drift_guard._read_mail import ReadMail, Wording, last_block, wording_of


class Delivered:
    """The mail that a mailbox has delivered. Give it a transcript's messages from last to first,
    since the log has the newest of two messages that read the same."""

    def __init__(self, mailbox: Mailbox) -> None:
        self._unclaimed: dict[Wording, list[ReadMail]] = defaultdict(list)
        self._in_order: list[ReadMail] = []
        # In the order of reading, which urgent mail changes.
        for it in sorted(mailbox.log(), key=lambda it: (it.read_at or 0, it.seq)):
            if it.fate == "delivered" and it.text is not None:
                names = tuple(attachment.name for attachment in it.attachments)
                mail = ReadMail(it.agent, it.seq, it.sender, it.kind, it.text, it.at, names)
                self._unclaimed[wording_of(mail)].append(mail)
                self._in_order.append(mail)

    def split(self, text: str) -> tuple[str, list[ReadMail]]:
        """`text` without the blocks that end it, and their mail."""
        mail: list[ReadMail] = []
        while (found := self._last_block(text)) and found[1] and self._has_all(found[1]):
            text, entries = found
            for entry in reversed(entries):
                mail.insert(0, self._unclaimed[entry].pop())
                self._in_order.remove(mail[0])
        return text, mail

    def split_parts(self, parts: Sequence[Any]) -> tuple[list[Any], list[ReadMail]]:
        """As `split`, for parts that are strings or have a "text". An emptied one is left out."""
        kept, mail = list[Any](), list[ReadMail]()
        for part in reversed(parts):
            old = part.get("text") if isinstance(part, Mapping) else part
            text, found = self.split(old) if isinstance(old, str) else (old, [])
            if not found:
                kept.insert(0, part)
            elif text:
                kept.insert(0, text if isinstance(part, str) else {**part, "text": text})
            mail[:0] = found
        return kept, mail

    def _last_block(self, text: str) -> tuple[str, list[Wording]] | None:
        return last_block(text)

    def _has_all(self, entries: Iterable[Wording]) -> bool:
        return all(len(self._unclaimed[it]) >= count for it, count in Counter(entries).items())


def split_mail(messages: Iterable[Any], delivered: Delivered) -> list[Any]:
    """For messages in a wire format. One that held only mail is left out."""
    result = list[Any]()
    for message in reversed(_images.text_only(messages)):
        key, mail = _images.content_key(message), list[ReadMail]()
        content = message.get(key) if message.get("role") != "assistant" else None
        if isinstance(content, str):
            content, mail = delivered.split(content)
        elif isinstance(content, list):
            content, mail = delivered.split_parts(content)
        result += reversed(mail)
        if not mail:
            result.append(message)
        elif content or message.get("role") in (None, "tool"):
            result.append({**message, key: content})
    return result[::-1]
