"""Reading and editing messages.

Edits are in place. A tool's result is one `Content` in the next request, in a stream's updates and in
the history that is saved, while the messages around it are copied or made anew.
"""

import copy
import uuid
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from agent_framework import Content, Message

from drift_guard import _images
from drift_guard._native import Image
from drift_guard._tracked import TrackedBlock

# A message that is all mail is known by its id, which a stream's updates carry too.
_ID_PREFIX = "drift-guard-"
# Without a name it would be given the agent's, and read differently in later requests.
_AUTHOR = "mailbox"


def new_message(contents: Sequence[Content]) -> Message:
    return Message("user", contents, author_name=_AUTHOR, message_id=_ID_PREFIX + uuid.uuid4().hex)


def is_mail(message_id: str | None) -> bool:
    return message_id is not None and message_id.startswith(_ID_PREFIX)


def contents(messages: Iterable[Message]) -> list[Content]:
    return [content for message in messages for content in message.contents]


def texts(content: Content) -> list[str]:
    """A result has its text twice, and clients differ in which they send."""
    if content.type != "function_result":
        return [content.text or ""] if content.type == "text" else []
    found = [content.result] if isinstance(content.result, str) else []
    if content.items:
        found.append("\n".join(text for item in content.items for text in texts(item)))
    return found


def all_texts(messages: Iterable[Message]) -> list[str]:
    return [text for content in contents(messages) for text in texts(content)]


def has_output(contents: Iterable[Content]) -> bool:
    return any(
        it.text if it.type == "text" else it.type not in ("usage", "error") for it in contents
    )


def newest(messages: Sequence[Message]) -> Sequence[Message]:
    """Those that follow the model's last turn."""
    turns = [index for index, message in enumerate(messages) if message.role == "assistant"]
    return messages[max(turns, default=-1) + 1 :]


def ends_with_prompt(messages: Sequence[Message]) -> bool:
    """An approval is in the user's role too, but it never reaches the model."""
    if not messages or messages[-1].role != "user":
        return False
    kinds = [content.type for content in messages[-1].contents]
    return bool(kinds) and not any(kind.startswith("function_") for kind in kinds)


def last_result(messages: Sequence[Message]) -> Content | None:
    """The last tool result, if it can hold text. That of a shell is parsed again as JSON."""
    results = contents(message for message in newest(messages) if message.role == "tool")
    if not results or results[-1].type != "function_result":
        return None
    is_shells = any("shell" in key for key in results[-1].additional_properties)
    return results[-1] if isinstance(results[-1].result, str) and not is_shells else None


def copied(message: Message) -> Message:
    """A copy whose texts can be edited."""
    new = copy.copy(message)
    new.contents = [copy.copy(content) for content in message.contents]
    return new


def edit_content(content: Content, edit: Callable[[str], str]) -> None:
    if content.type == "text" and content.text:
        content.text = edit(content.text)
    elif content.type == "function_result":
        if isinstance(content.result, str):
            content.result = edit(content.result)
        if content.items:
            # They may be a tool's own objects, which it returns again.
            content.items = [copy.copy(item) for item in content.items]
            for item in content.items:
                edit_content(item, edit)


def edit(messages: list[Message], edit: Callable[[str], str]) -> None:
    """Applies `edit` to every text. A message that held nothing but mail goes with it."""
    for content in contents(messages):
        if any(edit(text) != text for text in texts(content)):
            edit_content(content, edit)
    for message in messages:
        if is_mail(message.message_id):
            message.contents = [it for it in message.contents if it.type != "text" or it.text]
    messages[:] = [it for it in messages if it.contents or not is_mail(it.message_id)]


def arrange(
    messages: list[Message],
    blocks: Iterable[TrackedBlock],
    in_result: Callable[[TrackedBlock], bool],
) -> None:
    """Leaves each block whole, between its markers, and in the last result if it should be."""
    for block in blocks:
        result = last_result(messages) if in_result(block) else None
        hosts = [result] if result else contents(it for it in messages if it.role == "user")
        if any(set(map(block.found_in, texts(host))) == {block.text} for host in hosts):
            continue
        edit(messages, block.marker.without_block)
        if result:
            _append(result, block.marked)
        else:
            join(messages, block.marked)


def _append(result: Content, text: str) -> None:
    result.result = f"{result.result}\n{text}"
    if result.items:
        *items, last = map(copy.copy, result.items)
        if last.type == "text":
            last.text = f"{last.text or ''}\n{text}"
        result.items = [*items, last, *([] if last.type == "text" else [Content.from_text(text)])]


def join(messages: list[Message], text: str) -> None:
    """Mail joins the prompt's own text. The Chat Completions client would send a further `Content`
    as a further message, and some servers refuse two user messages in a row."""
    for message in reversed(newest(messages)):
        if not ends_with_prompt([message]):
            break
        for content in reversed(message.contents):
            if content.type == "text" and not _images.LABEL.fullmatch(content.text or ""):
                content.text = f"{content.text or ''}\n{text}"
                return
        if not is_mail(message.message_id):
            break
    messages.append(new_message([Content.from_text(text)]))


def add_images(messages: list[Message], images: Sequence[Image]) -> None:
    """Never beside mail's text in a message of ours: a stream would run text and label together."""
    parts = []
    for image in images:
        parts += [
            Content.from_text(image.label),
            Content.from_data(image.content, image.media_type),
        ]
    if not parts or images[0].label in all_texts(newest(messages)):
        return
    if ends_with_prompt(messages) and not is_mail(messages[-1].message_id):
        messages[-1].contents = [*messages[-1].contents, *parts]
    else:
        messages.append(new_message(parts))


def remove_images(messages: Iterable[Message], images: Iterable[Image]) -> None:
    labels = {image.label for image in images}
    for message in messages:
        if labels.intersection(all_texts([message])):
            message.contents = _images.without_images(message.contents, partial(_label, labels))


def _label(labels: set[str], content: Content) -> str | None:
    if content.type != "text":
        return None
    return content.text if content.text in labels else ""
