"""The notes that messages keep in their `metadata`, and `split_mail`, which reads them."""

from collections.abc import Iterable, Iterator, Sequence

from strands.types.content import ContentBlock, Message

from drift_guard._images import without_images
from drift_guard._read_mail import NOTES_KEY, Note, ReadMail, located, split
from drift_guard.strands import _messages
from drift_guard.strands._messages import Mail


def notes_in(message: Message) -> list[Note]:
    return list(message.get("metadata", {}).get("custom", {}).get(NOTES_KEY, []))


def note(message: Message, mail: Sequence[Mail]) -> None:
    """Says where in `message` the mail has just been placed."""
    texts = _messages.texts(message["content"])
    new = filter(None, (located(it.note, texts, it.block.text) for it in mail))
    metadata = message.get("metadata", {})
    custom = {**metadata.get("custom", {}), NOTES_KEY: [*notes_in(message), *new]}
    message["metadata"] = {**metadata, "custom": custom}


def split_mail(messages: Iterable[Message]) -> list[Message | ReadMail]:
    """A history for a chat UI: each message without its mail, and then that mail as `ReadMail`.

    A message that held only mail is left out.
    """
    result: list[Message | ReadMail] = []
    for message in messages:
        if not (notes := notes_in(message)):
            result.append(message)
            continue
        content = without_images(message["content"], _messages.text_of)
        texts, mail = split(_messages.texts(content), notes)
        if content := _with_texts(content, iter(texts)):
            result.append(_without_notes({**message, "content": content}))
        result += mail
    return result


def _with_texts(content: Iterable[ContentBlock], texts: Iterator[str]) -> list[ContentBlock]:
    """A part that held only mail is left out."""
    kept = []
    for part in content:
        if inner := _messages.result_parts(part):
            kept.append(_messages.with_result_parts(part, _with_texts(inner, texts)))
        elif (old := _messages.text_of(part)) is None:
            kept.append(part)
        elif (new := next(texts)) or not old:
            kept.append(_messages.with_text(part, new))
    return kept


def _without_notes(message: Message) -> Message:
    metadata = message.pop("metadata").copy()
    if custom := {key: it for key, it in metadata.pop("custom").items() if key != NOTES_KEY}:
        metadata["custom"] = custom
    return {**message, "metadata": metadata} if metadata else message
