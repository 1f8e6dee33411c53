"""Following mail through other people's code, on its way from the mailbox to the model.

A guard that redacts a block must be obeyed, while a block that was clipped must go in again, and
the changed text alone does not say which has happened. So a block travels between two marker lines.
What stands between them on arrival is the mail. If either is gone, the block was cut. The markers
are taken out before the model is called.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from drift_guard._native import Block
    from drift_guard._types import BlockSite

# In a saved message's metadata, it names the batch whose mail the message holds.
RECEIPT_KEY = "drift_guard_receipt"
# The renderer escapes this in a message's text, so its last occurrence starts the block.
HEADING = re.compile(r"\n?(?:<system-reminder>\n)?\[drift-guard site=")
_WORD, _MANY_WORDS = r"\S+", 5


@dataclass(frozen=True)
class Marker:
    """The two lines around one block."""

    name: str

    @classmethod
    def all_of(cls, receipt: str) -> list[Marker]:
        """One for each block that a batch can have. A tool's output cannot guess their names, and
        these have no digits, which a guard might take for a phone number."""
        digest = hashlib.sha256(receipt.encode()).digest()
        name = "".join(chr(ord("a") + byte % 26) for byte in digest[:10])
        return [cls(name + letter) for letter in "ab"]

    @property
    def start(self) -> str:
        return f"[mail {self.name}]"

    def around(self, text: str) -> str:
        return f"{self.start}\n{text}\n[/mail {self.name}]"

    def is_in(self, text: str) -> bool:
        return f"mail {self.name}]" in text

    def between(self, text: str) -> str | None:
        """None unless both lines are as they were, or all the lines were joined into one. So an
        excerpt with numbered lines, which may also shorten them, does not pass for the block."""
        inside = r"(?:\n(?s:(.*?))\n| (.*?) )"
        found = re.search(rf"\[mail {self.name}\]{inside}\[/mail {self.name}\]", text)
        return (found[1] or found[2]) if found else None

    def without_block(self, text: str) -> str:
        end = rf"\[/mail {self.name}\]"
        return re.sub(rf"(?s)\n?(\[mail {self.name}\].*?({end}|\Z)|{end})", "", text)

    def without_markers(self, text: str) -> str:
        """Keeps the block if it is whole."""
        if self.between(text) is None:
            return self.without_block(text)
        return re.sub(rf"\[mail {self.name}\]\s?|\s?\[/mail {self.name}\]", "", text)


@dataclass(frozen=True)
class TrackedBlock:
    site: BlockSite
    text: str
    from_user: bool
    marker: Marker

    @property
    def is_appendix(self) -> bool:
        return self.site == "tool_result_appendix"

    @property
    def is_bare(self) -> bool:
        return self.site == "pending_user" and self.from_user and is_bare(self.text)

    @property
    def marked(self) -> str:
        return self.marker.around(self.text)

    def found_in(self, text: str) -> str | None:
        """The block with the guards' changes, if it is whole in `text`."""
        found = self.marker.between(text)
        if found is None or lost_its_middle(self.text, found):
            return None
        # The user's mail shares the fate of a prompt, which a guard may shorten at will.
        return found if self.from_user or not _lost_words_unexplained(self.text, found) else None

    def as_in(self, texts: Iterable[str]) -> TrackedBlock:
        return replace(self, text=next(filter(None, map(self.found_in, texts)), self.text))


def is_bare(block: str) -> bool:
    """Whether the text of a block is the user's bare words."""
    return not HEADING.search(block)


def holds(text: str, block: str) -> bool:
    """Bare words may be as short as "yes", so they count only as whole lines."""
    return f"\n{block}\n" in f"\n{text}\n" if is_bare(block) else block in text


def lost_its_middle(old: str, new: str) -> bool:
    """A clip that keeps both ends drops a whole message, says so, or puts an ellipsis for many
    words. A mask may have an ellipsis too, but in one word."""
    says_so = r"(?i)truncated|clipped|(?:characters|chars|lines|tokens) omitted"
    return (
        _gained(r"- from \S", old, new) < 0
        or _gained(says_so, old, new) > 0
        or (_gained(r"\.\.\.|…", old, new) > 0 and _gained(_WORD, old, new) <= -_MANY_WORDS)
    )


def _lost_words_unexplained(old: str, new: str) -> bool:
    is_masked = _gained(r"(?i)redact|mask|\*\*\*", old, new) > 0
    return _gained(_WORD, old, new) <= -_MANY_WORDS and not is_masked


def _gained(pattern: str, old: str, new: str) -> int:
    return len(re.findall(pattern, new)) - len(re.findall(pattern, old))


def track(receipt: str, blocks: Iterable[Block]) -> list[TrackedBlock]:
    return [
        TrackedBlock(block.site, block.text, block.from_user, marker)
        for block, marker in zip(blocks, Marker.all_of(receipt), strict=False)
    ]


def split_at_block(text: str) -> tuple[str, str]:
    """What stands before a block that has no markers, and the block, which ends the text."""
    start = max((found.start() for found in HEADING.finditer(text)), default=len(text))
    return text[:start], text[start:].lstrip("\n")
