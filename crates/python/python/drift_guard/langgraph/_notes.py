"""The notes that messages keep in their `response_metadata`, and `split_mail`, which reads them."""

from collections.abc import Iterable, Mapping

from langchain_core.messages import (
    BaseMessage,
    HumanMessage,
    MessageLikeRepresentation,
    convert_to_messages,
)

from drift_guard._read_mail import NOTES_KEY, Note, ReadMail, split
from drift_guard._tracked import Marker
from drift_guard.langgraph import _messages


def notes_in(message: BaseMessage) -> dict[str, Note]:
    """Each is under the name of its block's marker."""
    return dict(message.response_metadata.get(NOTES_KEY, {}))


def with_notes(message: BaseMessage, changes: Mapping[str, Note | None]) -> BaseMessage:
    """`None` removes a note. A message with the mail's images has the key even with no note."""
    notes = {name: note for name, note in {**notes_in(message), **changes}.items() if note}
    metadata = {k: v for k, v in message.response_metadata.items() if k != NOTES_KEY}
    if notes or (_messages.receipt_of(message) and _messages.has_images(message)):
        metadata[NOTES_KEY] = notes
    if metadata == message.response_metadata:
        return message
    return message.model_copy(update={"response_metadata": metadata})


def split_mail(messages: Iterable[MessageLikeRepresentation]) -> list[BaseMessage | ReadMail]:
    """A thread's messages for a chat UI: each without its mail, and then that mail as `ReadMail`.

    A message that held only mail is left out, and so is mail that the model has yet to answer.
    """
    transcript = convert_to_messages(messages)
    answered = _messages.after_last_turn(transcript)
    result: list[BaseMessage | ReadMail] = []
    for index, message in enumerate(transcript):
        if NOTES_KEY not in message.response_metadata:
            result.append(message)
            continue
        own, mail = _split(message)
        if own.content or not isinstance(own, HumanMessage):
            result.append(own)
        if index < answered or not _messages.receipt_of(message):
            result += mail
    return result


def _split(message: BaseMessage) -> tuple[BaseMessage, list[ReadMail]]:
    notes, own = notes_in(message), _messages.without_images(message)
    texts = _messages.texts([own])
    for name in notes:
        texts = list(map(Marker(name).without_markers, texts))
    texts, mail = split(texts, notes.values())
    new_texts = iter(texts)
    content = _messages.edited_content(own.content, lambda _: next(new_texts))
    own = _messages.with_receipt(own.model_copy(update={"content": content}), None)
    return with_notes(own, dict.fromkeys(notes)), mail
