"""The notes that requests keep in their `metadata`, and `split_mail`, which reads them.

They are by part, and then by the name of a block's marker. A part with only images has no note, but
it has its key.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from pydantic_ai.messages import ModelMessage, ModelRequest, ToolReturnPart, UserPromptPart

from drift_guard._read_mail import NOTES_KEY, Note, ReadMail, located, split
from drift_guard._tracked import RECEIPT_KEY, Marker
from drift_guard.pydantic_ai import _parts

_Notes = dict[str, dict[str, Note]]


def note(request: ModelRequest, receipt: str, notes: Sequence[Note]) -> None:
    """Gives each part the `notes` of the marked blocks that it holds, and no others of that batch."""
    markers, old, new = Marker.all_of(receipt), _notes_in(request), _Notes()
    for part in request.parts:
        texts, key = _parts.texts([part]), _key(part)
        ours = {name: it for name, it in old.get(key, {}).items() if Marker(name) not in markers}
        for marker, it in zip(markers, notes, strict=False):
            if any(map(marker.between, texts)) and (found := located(it, texts, marker.start)):
                ours[marker.name] = found
        if ours or _parts.has_images(part):
            new[key] = ours
    _set(request, new)


def has_note(request: ModelRequest, part: _parts.Part) -> bool:
    return bool(_notes_in(request).get(_key(part)))


def keep(known: _Notes, history: Iterable[ModelMessage]) -> None:
    """Adds a history's notes to `known`, and gives back those that it has lost: Pydantic AI drops
    the metadata of two requests that it merges, such as an output tool's result and the next prompt."""
    for request in history:
        if not isinstance(request, ModelRequest) or RECEIPT_KEY in (request.metadata or {}):
            continue
        if notes := _notes_in(request):
            known.update(notes)
        if known:
            keys = (key for key in map(_key, request.parts) if key in known and key not in notes)
            if lost := {key: known[key] for key in keys}:
                _set(request, {**notes, **lost})


def split_mail(messages: Iterable[ModelMessage]) -> list[ModelMessage | ReadMail]:
    """A history for a chat UI: each message without its mail, and then that mail as `ReadMail`.

    A request that held only mail is left out, and so is mail that the model has yet to answer.
    """
    result: list[ModelMessage | ReadMail] = []
    for message in messages:
        if not isinstance(message, ModelRequest) or not _notes_in(message):
            result.append(message)
            continue
        own, mail = _split(message)
        result += [own] if own.parts else []
        result += [] if RECEIPT_KEY in (message.metadata or {}) else mail
    return result


def _split(request: ModelRequest) -> tuple[ModelRequest, list[ReadMail]]:
    parts, mail, all_notes = list[_parts.Part](), list[ReadMail](), _notes_in(request)
    for whole in request.parts:
        if (notes := all_notes.get(_key(whole))) is None:
            parts.append(whole)
            continue
        for part in _parts.without_images([whole]):
            texts = _parts.texts([part])
            for name in notes:
                texts = list(map(Marker(name).without_markers, texts))
            texts, found = split(texts, notes.values())
            parts += _parts.with_texts(part, texts)
            mail += found
    own = replace(request, parts=parts)
    _set(own, {})
    return own, mail


def _key(part: _parts.Part) -> str:
    """It is the same after an edit, a merge, or a trip through JSON."""
    if isinstance(part, ToolReturnPart):
        return f"{part.timestamp.isoformat()} {part.tool_call_id}"
    return part.timestamp.isoformat() if isinstance(part, UserPromptPart) else ""


def _notes_in(request: ModelRequest) -> _Notes:
    return dict((request.metadata or {}).get(NOTES_KEY, {}))


def _set(request: ModelRequest, notes: _Notes) -> None:
    metadata: dict[str, Any] = {k: v for k, v in (request.metadata or {}).items() if k != NOTES_KEY}
    request.metadata = ({**metadata, NOTES_KEY: notes} if notes else metadata) or None
