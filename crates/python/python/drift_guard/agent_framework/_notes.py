"""The notes that a text or a result keeps in its `additional_properties`, and `split_mail`, which
reads them. A message's own properties would not outlast a stream."""

from collections.abc import Iterable, Sequence

from agent_framework import Content, Message

from drift_guard import _images
from drift_guard._read_mail import NOTES_KEY, Note, ReadMail, located, split
from drift_guard.agent_framework import _messages


def note(messages: Sequence[Message], block: str, note: Note) -> None:
    """Gives `note` to the last content that holds `block`."""
    for content in reversed(_messages.contents(messages)):
        if found := located(note, _messages.texts(content)[:1], block):
            others = [it for it in _notes_in(content) if it["heading"] != found["heading"]]
            notes = {NOTES_KEY: [*others, found]}
            content.additional_properties = {**content.additional_properties, **notes}
            return


def split_mail(messages: Iterable[Message]) -> list[Message | ReadMail]:
    """A history for a chat UI: each message without its mail, and then that mail as `ReadMail`.

    A message that held only mail is left out.
    """
    result: list[Message | ReadMail] = []
    for whole in messages:
        is_all_mail = _messages.is_mail(whole.message_id)
        if not is_all_mail and not any(map(_notes_in, whole.contents)):
            result.append(whole)
            continue
        message = _messages.copied(whole)
        mail = [found for content in message.contents for found in _take_out(content)]
        kept = [it for it in message.contents if it.type != "text" or it.text]
        message.contents = _images.without_images(kept, lambda content: content.text)
        result += [message, *mail] if message.contents else mail
    return result


def _take_out(content: Content) -> list[ReadMail]:
    if not (notes := _notes_in(content)):
        return []
    mail = split(_messages.texts(content)[:1], notes)[1]
    if content.items:
        items = [it for it in content.items if it.type == "text"]
        texts = iter(split([it.text or "" for it in items], notes)[0])
        new = [Content.from_text(next(texts)) if it.type == "text" else it for it in content.items]
        content.items = new
    if content.type == "text":
        content.text = split([content.text or ""], notes)[0][0]
    elif isinstance(content.result, str):
        content.result = split([content.result], notes)[0][0]
    properties = content.additional_properties
    content.additional_properties = {k: v for k, v in properties.items() if k != NOTES_KEY}
    return mail


def _notes_in(content: Content) -> list[Note]:
    return list(content.additional_properties.get(NOTES_KEY, []))
