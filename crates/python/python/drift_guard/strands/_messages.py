"""Reading and editing Strands' messages. An edit gives a message new content, and changes no part."""

import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import cast
from uuid import uuid4

from strands.types.content import ContentBlock, Message, Messages
from strands.types.media import ImageFormat

from drift_guard._native import Image
from drift_guard._read_mail import Note
from drift_guard._tracked import TrackedBlock


@dataclass(frozen=True)
class Mail:
    """A block, with all that goes into a message beside it."""

    block: TrackedBlock
    note: Note
    # By their labels.
    images: dict[str, ContentBlock]

    @property
    def image_parts(self) -> list[ContentBlock]:
        pairs = ((ContentBlock(text=label), image) for label, image in self.images.items())
        return [part for pair in pairs for part in pair]


def image_part(image: Image) -> ContentBlock:
    kind = cast(ImageFormat, image.media_type.removeprefix("image/"))
    return {"image": {"format": kind, "source": {"bytes": image.content}}}


def text_of(part: ContentBlock) -> str | None:
    return part["guardContent"]["text"]["text"] if _is_guarded_text(part) else part.get("text")


def with_text(part: ContentBlock, text: str) -> ContentBlock:
    if _is_guarded_text(part):
        return {"guardContent": {"text": {**part["guardContent"]["text"], "text": text}}}
    return {**part, "text": text}


def _is_guarded_text(part: ContentBlock) -> bool:
    return "text" in part.get("guardContent", {})


def result_parts(part: ContentBlock) -> list[ContentBlock]:
    """What a tool's result holds. Its texts have the shape of a message's."""
    items = part["toolResult"].get("content") if "toolResult" in part else None
    return cast(list[ContentBlock], items or [])


def with_result_parts(part: ContentBlock, parts: Sequence[ContentBlock]) -> ContentBlock:
    return cast(ContentBlock, {**part, "toolResult": {**part["toolResult"], "content": [*parts]}})


def texts(content: Iterable[ContentBlock]) -> list[str]:
    parts = (inner for part in content for inner in (part, *result_parts(part)))
    return [text for text in map(text_of, parts) if text is not None]


def has_results(message: Message) -> bool:
    return any("toolResult" in part for part in message["content"])


def edit_results(
    message: Message, edit: Callable[[list[ContentBlock]], list[ContentBlock]]
) -> None:
    old = list(map(result_parts, message["content"]))
    new = list(map(edit, old))
    if any(map(operator.is_not, old, new)):
        changes = zip(message["content"], old, new, strict=True)
        message["content"] = [
            part if after is before else with_result_parts(part, after)
            for part, before, after in changes
        ]


def users_turn(messages: Messages) -> Message:
    """The last message, or a new one after the model's. Some servers refuse two of the user's in a row."""
    if not messages or messages[-1]["role"] != "user":
        messages.append({"role": "user", "content": [], "tracking_id": str(uuid4())})
    return messages[-1]


def place(messages: Messages, mail: Sequence[Mail], trailing: int = 0) -> None:
    """Puts each block at its site. Text that is injected for one request, and `trailing` parts, stay last."""
    # If any text is marked for Bedrock's guardrail, it reads no other.
    is_guarded = any("guardContent" in part for it in messages for part in it["content"])
    host = users_turn(messages)
    end = max(len(host["content"]) - trailing, 0)
    while end and "injected" in host["content"][end - 1]:
        end -= 1
    content, rest = host["content"][:end], host["content"][end:]
    results = [index for index, part in enumerate(content) if "toolResult" in part]
    for block in (it.block for it in mail):
        if block.is_appendix and results:
            last = content[results[-1]]
            content[results[-1]] = with_result_parts(last, _joined(result_parts(last), block.text))
        elif is_guarded and block.from_user:
            content.append(cast(ContentBlock, {"guardContent": {"text": {"text": block.text}}}))
        else:
            content = _joined(content, block.text)
    # Not in a result, where Strands' OpenAI model would part an image from its label.
    host["content"] = [*content, *(part for it in mail for part in it.image_parts), *rest]


def _joined(parts: Sequence[ContentBlock], text: str) -> list[ContentBlock]:
    """Some providers make a message of each text, and some run the texts together."""
    if parts and set(parts[-1]) == {"text"}:
        return [*parts[:-1], {"text": f"{parts[-1]['text']}\n{text}"}]
    return [*parts, {"text": text}]
