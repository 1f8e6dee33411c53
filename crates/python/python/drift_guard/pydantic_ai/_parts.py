"""Reading and editing the parts of a request. Each edit returns copies."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import pairwise
from typing import Any

from pydantic_ai.messages import (
    BinaryImage,
    ModelRequest,
    ModelRequestPart,
    RetryFeedbackPart,
    TextContent,
    ToolReturnPart,
    UserPromptPart,
)

from drift_guard import _images
from drift_guard._delivery import Delivery
from drift_guard._native import Image
from drift_guard._tracked import TrackedBlock, split_at_block

Part = ModelRequestPart
Parts = Sequence[ModelRequestPart]


def texts(parts: Iterable[ModelRequestPart]) -> list[str]:
    items = (item for part in parts for item in _items(part))
    return [text for text in map(_text, items) if text is not None]


def _items(part: ModelRequestPart) -> Sequence[Any]:
    if isinstance(part, UserPromptPart | ToolReturnPart) and isinstance(part.content, str):
        return [part.content]
    return part.content if isinstance(part, UserPromptPart) else []


def _text(item: object) -> str | None:
    if isinstance(item, TextContent):
        return item.content
    return item if isinstance(item, str) else None


def last_result(parts: Parts) -> ToolReturnPart | None:
    """The last tool result, unless files or a declared type keep text out of it."""
    last = next((part for part in reversed(parts) if isinstance(part, ToolReturnPart)), None)
    return None if last is None or last.files or last.tool_kind else last


def arranged(
    parts: Parts, blocks: Sequence[TrackedBlock], in_result: Callable[[TrackedBlock], bool]
) -> Parts:
    """With each block whole, and in a tool result if it should be. Only the others move."""
    for block in blocks:
        kind = ToolReturnPart if in_result(block) else UserPromptPart
        hosts = (part for part in parts if isinstance(part, kind))
        if not any(map(block.found_in, texts(hosts))):
            parts = _placed(
                edited(parts, block.marker.without_block), block.marked, in_result(block)
            )
    return parts


def _placed(parts: Parts, text: str, in_result: bool) -> Parts:
    """Mail joins a prompt that is there, since some servers refuse two user messages in a row."""
    spoken = [part for part in parts if isinstance(part, UserPromptPart | ToolReturnPart)]
    host: UserPromptPart | ToolReturnPart
    content: Any
    if in_result and (result := last_result(parts)):
        host, content = result, f"{result.model_response_str(wrap_if_error=False)}\n{text}"
    elif spoken and isinstance(prompt := spoken[-1], UserPromptPart):
        host, content = prompt, _joined(prompt, text)
    else:
        return [*parts, UserPromptPart(text)]
    return [replace(host, content=content) if part is host else part for part in parts]


def _joined(prompt: UserPromptPart, text: str) -> Any:
    old = prompt.content
    return f"{old}\n{text}" if isinstance(old, str) else [*old, text]


def with_images(parts: Parts, images: Sequence[Image]) -> Parts:
    """In the user's role: a result with files would take no more text."""
    items: list[Any] = []
    for image in images:
        items += [image.label, BinaryImage(image.content, media_type=image.media_type)]
    spoken = [part for part in parts if isinstance(part, UserPromptPart | ToolReturnPart)]
    if not items:
        return parts
    if not spoken or not isinstance(host := spoken[-1], UserPromptPart):
        return [*parts, UserPromptPart(items)]
    content = [*(item for item in _items(host) if item != ""), *items]
    return [replace(host, content=content) if part is host else part for part in parts]


def has_images(part: Part) -> bool:
    return isinstance(part, UserPromptPart) and any(map(_images.LABEL.fullmatch, texts([part])))


def without_images(parts: Parts) -> Parts:
    """A prompt that held nothing else goes with them."""
    result = []
    for part in parts:
        if not (isinstance(part, UserPromptPart) and has_images(part)):
            result.append(part)
        elif items := _images.without_images(_items(part), _text):
            is_text = len(items) == 1 and isinstance(items[0], str)
            result.append(replace(part, content=items[0] if is_text else items))
    return result


def with_texts(part: Part, new: Sequence[str]) -> Parts:
    """The part with these in place of its `texts`, unless nothing is left of a prompt."""
    if texts([part]) == list(new):
        return [part]
    assert isinstance(part, UserPromptPart | ToolReturnPart)
    remaining = iter(new)
    content: Any
    if isinstance(part.content, str):
        content = new[0]
    else:
        items = (_edited_item(item, lambda _: next(remaining)) for item in _items(part))
        content = [item for item in items if _text(item) != ""]
    return [replace(part, content=content)] if content or isinstance(part, ToolReturnPart) else []


def edited(parts: Parts, edit: Callable[[str], str]) -> Parts:
    """Applies `edit` to every text. A prompt that held nothing but mail goes with it."""
    return [new for part in parts for new in with_texts(part, list(map(edit, texts([part]))))]


def _edited_item(item: Any, edit: Callable[[str], str]) -> Any:
    if isinstance(item, TextContent):
        return replace(item, content=edit(item.content))
    return edit(item) if isinstance(item, str) else item


def without_look_alikes(parts: Parts, delivery: Delivery) -> Parts:
    """A result that is an object of the tool's own turns into its text, if that has one."""
    result = list(parts)
    for index, part in enumerate(parts):
        if not (isinstance(part, ToolReturnPart) and delivery.mailbox._removes_look_alikes):
            continue
        content: Any = delivery.remove_look_alikes(part.content)
        text = replace(part, content=content).model_response_str(wrap_if_error=False)
        if (cleaned := delivery.remove_look_alikes(text)) is not text:
            content = [cleaned, *part.files] if part.files else cleaned
        if content is not part.content:
            result[index] = replace(part, content=content)
    return result


def mail_after_feedback(
    history: Iterable[ModelRequest], has_note: Callable[[ModelRequest, Part], bool]
) -> set[datetime]:
    """The timestamps of the parts that hold mail and follow the feedback of an output retry."""
    return {
        part.timestamp
        for request in history
        for before, part in pairwise(request.parts)
        if isinstance(before, RetryFeedbackPart) and isinstance(part, UserPromptPart)
        if has_note(request, part) or any(split_at_block(text)[1] for text in texts([part]))
    }


def joined_to_feedback(parts: Parts, mail: set[datetime]) -> Parts:
    """Feedback becomes a user message only on its way out, so only then can mail join it."""
    result: list[Part] = []
    for part in parts:
        is_mail = isinstance(part, UserPromptPart) and part.timestamp in mail
        if is_mail and result and isinstance(feedback := result[-1], UserPromptPart):
            text, *images = _items(part)
            joined = replace(feedback, content=_joined(feedback, text))
            result[-1] = replace(joined, content=[*_items(joined), *images]) if images else joined
        else:
            result.append(part)
    return result
