"""Showing new mail to the user's own hooks and filters, as they are shown a prompt.

Each block is shown as a user message of its own, and is put in its real place afterwards. So a hook
that shortens tool results cannot cut it, and a hook that rewrites prompts does rewrite it.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from drift_guard._delivery import Delivery
from drift_guard._tracked import TrackedBlock, track


def new_mail(delivery: Delivery) -> list[TrackedBlock]:
    return track(delivery.receipt or "", delivery.blocks)


def shown(mail: Sequence[TrackedBlock]) -> list[Any]:
    """The blocks as messages. Every wire format takes this shape."""
    return [{"role": "user", "content": block.marked} for block in mail]


def take_back(delivery: Delivery, mail: Sequence[TrackedBlock], messages: list[Any]) -> bool:
    """Takes the shown blocks out of `messages`, and reports what the hooks have made of them.

    A block that was cut short stays as it was. If one is gone, a guard has turned it away: the
    answer is then false, and the request goes without new mail.
    """
    removed = False
    for block in mail:
        text = _pop(messages, block)
        if text is None:
            removed = True
        elif found := block.found_in(text):
            delivery.rewritten(block.text, found)
    if removed:
        delivery.refused("a hook or filter of the agent removed it from the request")
    return not removed


def _pop(messages: list[Any], block: TrackedBlock) -> str | None:
    for index in reversed(range(len(messages))):
        content = messages[index].get("content") if isinstance(messages[index], Mapping) else None
        if not block.marker.is_in(text := text_of(content)):
            continue
        # A hook may have joined it to the message before.
        rest = _without(content, block)
        if text_of(rest).strip():
            messages[index] = {**messages[index], "content": rest}
        else:
            del messages[index]
        return text
    return None


def _without(content: Any, block: TrackedBlock) -> Any:
    if isinstance(content, str):
        return block.marker.without_block(content)
    parts = [
        {**part, "text": _without(part["text"], block)} if "text" in part else part
        for part in content
    ]
    return [part for part in parts if part.get("text") != ""]


def text_of(content: object) -> str:
    """A message's content, which is a string or a list of parts, as one text."""
    if isinstance(content, list):
        return "\n".join(p["text"] for p in content if isinstance(p, Mapping) and "text" in p)
    return content if isinstance(content, str) else ""
