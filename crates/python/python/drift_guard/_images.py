"""Attached images in a list of parts. Each follows a text part, its label, which says whose it is."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from drift_guard._native import Block, Image

Part = TypeVar("Part")

LABEL = re.compile(r"\[drift-guard: attachment [^\n\]]*\]")


def images_of(blocks: Iterable[Block]) -> list[Image]:
    return [image for block in blocks for image in block.images]


def chat_parts(images: Iterable[Image]) -> list[dict[str, Any]]:
    """In the shape of OpenAI Chat, which LangChain and CrewAI also take."""
    parts: list[dict[str, Any]] = []
    for image in images:
        parts.append({"type": "text", "text": image.label})
        parts.append({"type": "image_url", "image_url": {"url": image.data_url}})
    return parts


def without_images(parts: Sequence[Part], text_of: Callable[[Part], str | None]) -> list[Part]:
    """Leaves out each label, and the part after it unless a guard has taken that image away."""
    kept, follows_a_label = [], False
    for part in parts:
        text = text_of(part)
        is_label = text is not None and LABEL.fullmatch(text) is not None
        if not is_label and not (follows_a_label and text is None):
            kept.append(part)
        follows_a_label = is_label
    return kept


def has_images(message: object) -> bool:
    """Whether a message in a wire format holds an image of the mail."""
    return any(LABEL.fullmatch(_text(part) or "") or has_images(part) for part in _parts(message))


def text_only(messages: Iterable[Any]) -> list[Any]:
    """Messages in a wire format, without the mail's images. One that held nothing else is left out."""
    kept = []
    for message in messages:
        if not has_images(message):
            kept.append(message)
            continue
        # In Anthropic's format, a part that is a tool result has parts of its own.
        match text_only(without_images(_parts(message), _text)):
            case [{"type": _, "text": str() as text, **more}] if not more:
                kept.append({**message, content_key(message): text})
            case parts if parts or message.get("role") != "user":
                kept.append({**message, content_key(message): parts or ""})
    return kept


def content_key(message: Mapping[str, Any]) -> str:
    return "output" if "output" in message else "content"


def _parts(message: object) -> list[Any]:
    parts = message.get(content_key(message)) if isinstance(message, Mapping) else None
    return parts if isinstance(parts, list) else []


def _text(part: object) -> str | None:
    text = part.get("text") if isinstance(part, Mapping) else part
    return text if isinstance(text, str) else None
