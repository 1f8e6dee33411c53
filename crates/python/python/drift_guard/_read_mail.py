"""Getting the messages back out of a transcript, for a chat UI.

Beside each block an adapter keeps a note: which of its message's headings is really ours, and the
number, kind and time of each entry. A note has no sender or text. Those are read from the block, so
whatever a guard redacts there, now or later, is nowhere else in the transcript.

The user's bare words stay in the transcript as the user's own. Their note has no heading.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from drift_guard._tracked import HEADING, is_bare, split_at_block

if TYPE_CHECKING:
    from drift_guard._delivery import Delivery
    from drift_guard._native import Entry
    from drift_guard._types import Kind

# Where the notes are in a message's metadata.
NOTES_KEY = "drift_guard_notes"
Note = dict[str, Any]
# An entry's sender, kind and text, with every escape undone: a block does not show which were ours.
Wording = tuple[str, str, str]

_QUOTED = r'"(?:[^"\\\n]|\\.)*"'
_ENTRY = re.compile(
    rf"\n- from (?P<sender>{_QUOTED}|.*?)(?: \((?P<kind>peer|user|system)\))?: "
    r"(?P<body>.*(?:\n    .*)*)(?P<notes>(?:\n  .*)*)"
)
_BLOCK = re.compile(
    rf"{HEADING.pattern}.*(?P<entries>(?:\n- from .*(?:\n  .*)*)*)"
    r"(?:\n\[(?!drift-guard ).*\])*(?:\n</system-reminder>)?"
)
_ATTACHED = re.compile(rf"\n  \[attached (?:file|image) ({_QUOTED})")
_INDENT = re.compile("(?<=[\n\r\u2028\u2029])    ")
_ESCAPES = {"&lt;": "<", "&#91;": "[", r"\n": "\n", r"\r": "\r", r"\t": "\t", r"\0": "\0"}
_ESCAPE = re.compile(r"&lt;|&#91;|\\u\{[0-9a-f]{1,2}\}")
_ESCAPE_IN_QUOTES = re.compile(r"&lt;|&#91;|\\u\{[0-9a-f]{1,6}\}|\\[nrt0\"\\]")


@dataclass(frozen=True)
class ReadMail:
    """A message that the model has read, as `split_mail` finds it in a transcript."""

    __module__ = "drift_guard"

    agent: str
    """The name of its mailbox."""
    seq: int
    sender: str
    kind: Kind
    text: str
    """As it was sent, but for what a guard has changed."""
    at: float | None
    """When it was sent, as `time.time()` gives it."""
    attachments: tuple[str, ...]
    """Their names."""


def notes_of(delivery: Delivery) -> list[Note]:
    """One for each block of the request under way. Call it before a guard rewrites them."""
    blocks = zip(delivery.blocks, delivery.entries, strict=True)
    return [_note(delivery.mailbox.name, block.text, entries) for block, entries in blocks]


def _note(agent: str, block: str, entries: Sequence[Entry]) -> Note:
    if is_bare(block):
        return {"agent": agent, "entries": [], "heading": None}
    envelopes = []
    for entry, found in zip(entries, _ENTRY.finditer(block), strict=False):
        envelope = {"seq": entry.seq, "kind": entry.kind, "at": entry.at}
        literal = _literal_escapes(_INDENT.sub("", found["body"]), entry.text)
        envelopes.append({**envelope, "literal": literal} if literal else envelope)
    return {"agent": agent, "entries": envelopes}


def _literal_escapes(rendered: str, text: str) -> list[int]:
    """Which of the escapes in `rendered` are none: the sender wrote them so."""
    literal, growth = [], 0
    for number, found in enumerate(_ESCAPE.finditer(rendered)):
        if text.startswith(found[0], found.start() - growth):
            literal.append(number)
        else:
            growth += len(found[0]) - 1
    return literal


def located(note: Note, texts: Iterable[str], start: str) -> Note | None:
    """With the place of its block, if that is in a message with these texts. `start` is the block,
    or its marker line. A look-alike in a tool's output can only stand before it."""
    before, found, _ = "\n".join(texts).rpartition(start)
    if found and is_of_bare_words(note):
        return note
    return {**note, "heading": len(HEADING.findall(before))} if found else None


def is_of_bare_words(note: Note) -> bool:
    return note.get("heading", 0) is None


def split(texts: Sequence[str], notes: Iterable[Note]) -> tuple[list[str], list[ReadMail]]:
    """A message's texts without the blocks that `notes` name, and the mail of those blocks. A block
    that has lost its shape stays in the text."""
    by_heading = {note["heading"]: note for note in notes if not is_of_bare_words(note)}
    headings = [(n, it.start()) for n, text in enumerate(texts) for it in HEADING.finditer(text)]
    texts, mail = list(texts), list[ReadMail]()
    # Otherwise the message was cut or added to, and a look-alike may stand where our block did.
    if len(headings) != max(by_heading, default=-1) + 1:
        return texts, mail
    for heading, note in sorted(by_heading.items(), reverse=True):
        index, start = headings[heading]
        if not (block := _BLOCK.match(texts[index], start)):
            continue
        found = list(_ENTRY.finditer(block["entries"]))
        if len(found) == len(note["entries"]):
            texts[index] = texts[index][:start] + texts[index][block.end() :]
            mail[:0] = map(_read, [note["agent"]] * len(found), note["entries"], found)
    return texts, mail


def last_block(text: str) -> tuple[str, list[Wording]] | None:
    """If `text` ends with a block that has entries: what stands before it, and those entries."""
    before = split_at_block(text)[0]
    block = _BLOCK.fullmatch(text, len(before))
    entries = [
        (_name(it["sender"]), it["kind"] or "peer", unescaped(_INDENT.sub("", it["body"])))
        for it in _ENTRY.finditer(block["entries"] if block else "")
    ]
    return (before, entries) if entries else None


def wording_of(mail: ReadMail) -> Wording:
    return mail.sender, mail.kind, unescaped(mail.text)


def unescaped(text: str) -> str:
    return _ESCAPE.sub(_unescaped, text)


def _read(agent: str, envelope: Mapping[str, Any], entry: re.Match[str]) -> ReadMail:
    literal, numbers = envelope.get("literal", ()), itertools.count()
    text = _ESCAPE.sub(
        lambda found: found[0] if next(numbers) in literal else _unescaped(found),
        _INDENT.sub("", entry["body"]),
    )
    attachments = tuple(map(_name, _ATTACHED.findall(entry["notes"])))
    seq, kind, at = envelope["seq"], envelope["kind"], envelope["at"]
    return ReadMail(agent, seq, _name(entry["sender"]), kind, text, at, attachments)


def _name(written: str) -> str:
    is_quoted = re.fullmatch(_QUOTED, written)
    return _ESCAPE_IN_QUOTES.sub(_unescaped, written[1:-1]) if is_quoted else written


def _unescaped(found: re.Match[str]) -> str:
    escape = found[0]
    if escape.startswith("\\u{"):
        return chr(int(escape[3:-1], 16))
    return _ESCAPES.get(escape, escape[1:])
