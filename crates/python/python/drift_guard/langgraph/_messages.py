"""Reading and editing LangChain's messages. Each edit returns copies."""

import operator
import uuid
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    RemoveMessage,
    SystemMessage,
    ToolMessage,
)
from langgraph.graph.message import REMOVE_ALL_MESSAGES

from drift_guard import _images
from drift_guard._native import Image
from drift_guard._read_mail import NOTES_KEY
from drift_guard._tracked import RECEIPT_KEY

Messages = Sequence[BaseMessage]
Boundary = Literal["tools", "prompt", "answer"]


def texts(messages: Iterable[BaseMessage]) -> list[str]:
    return [
        text
        for message in messages
        for part in ([message.content] if isinstance(message.content, str) else message.content)
        if (text := _text(part)) is not None
    ]


def _text(part: str | dict[str, Any]) -> str | None:
    text = part if isinstance(part, str) else part.get("text")
    return text if isinstance(text, str) else None


def after_last_turn(messages: Messages) -> int:
    """The index of the first message that the model has not answered."""
    turns = (n for n in range(len(messages), 0, -1) if isinstance(messages[n - 1], AIMessage))
    return next(turns, 0)


def boundary(messages: Messages) -> Boundary | None:
    """Where the conversation stands. None in the middle of a tool batch."""
    start = after_last_turn(messages)
    unanswered = [m for m in messages[start:] if not isinstance(m, SystemMessage)]
    calls = getattr(messages[start - 1], "tool_calls", ()) if start else ()
    results = sum(isinstance(message, ToolMessage) for message in unanswered)
    # A prompt can follow a call whose tool raised.
    if len(calls) > results and not (unanswered and isinstance(unanswered[-1], HumanMessage)):
        return None
    if not unanswered:
        return "answer"
    return "tools" if isinstance(unanswered[-1], ToolMessage) else "prompt"


def for_sent(messages: Messages) -> list[dict[str, Any]]:
    """Their texts, each with the role that tells a tool's output from the user's bare words."""
    return [{"role": message.type, "content": texts([message])} for message in messages]


def with_new_results(messages: Messages, edit: Callable[[Any], Any]) -> Messages:
    """Edits the content of each result that no model has seen: one with notes has had mail."""
    result = list(messages)
    for index in range(after_last_turn(result), len(result)):
        message = result[index]
        is_new = isinstance(message, ToolMessage) and NOTES_KEY not in message.response_metadata
        if is_new and (content := edit(message.content)) is not message.content:
            result[index] = message.model_copy(update={"content": content})
    return messages if all(map(operator.is_, messages, result)) else with_ids(result)


def with_ids(messages: Messages) -> Messages:
    """deepagents leaves a message that was given as a string without one."""
    return [m if m.id else m.model_copy(update={"id": str(uuid.uuid4())}) for m in messages]


def receipt_of(message: BaseMessage) -> str | None:
    return message.response_metadata.get(RECEIPT_KEY)


def with_receipt(message: BaseMessage, receipt: str | None) -> BaseMessage:
    metadata = {k: v for k, v in message.response_metadata.items() if k != RECEIPT_KEY}
    if receipt:
        metadata[RECEIPT_KEY] = receipt
    return message.model_copy(update={"response_metadata": metadata})


def placed(messages: Messages, text: str, in_result: bool, receipt: str) -> list[BaseMessage]:
    """Adds `text` to the last tool result, or else in the user's role. It joins a user message
    that is there, since some servers refuse two in a row."""
    result = list(messages)
    tail = range(after_last_turn(result), len(result))
    # Without an id, the graph would add the copy beside the message instead of replacing it.
    hosts = [n for n in tail if result[n].id and not isinstance(result[n], SystemMessage)]
    results = [n for n in hosts if isinstance(result[n], ToolMessage)]
    if in_result and results:
        host = results[-1]
    elif hosts and isinstance(result[hosts[-1]], HumanMessage):
        host = hosts[-1]
    else:
        return [*result, with_receipt(HumanMessage(text, id=_own_id(receipt)), receipt)]
    old = result[host].content
    content = f"{old}\n{text}" if isinstance(old, str) else [*old, {"type": "text", "text": text}]
    result[host] = with_receipt(result[host].model_copy(update={"content": content}), receipt)
    return result


def with_images(messages: Messages, images: Sequence[Image], receipt: str) -> Messages:
    """In the user's role, since many of LangChain's models take no image in a tool result."""
    if not images:
        return messages
    result = list(messages)
    tail = [n for n in range(after_last_turn(result), len(result)) if result[n].type != "system"]
    if not (tail and result[tail[-1]].id and isinstance(result[tail[-1]], HumanMessage)):
        tail.append(len(result))
        result.append(HumanMessage([], id=_own_id(receipt)))
    host = result[tail[-1]]
    old = host.content
    parts = old if isinstance(old, list) else [{"type": "text", "text": old}] if old else []
    content = [*parts, *_images.chat_parts(images)]
    result[tail[-1]] = with_receipt(host.model_copy(update={"content": content}), receipt)
    return result


def has_images(message: BaseMessage) -> bool:
    return isinstance(message, HumanMessage) and any(map(_images.LABEL.search, texts([message])))


def without_images(message: BaseMessage) -> BaseMessage:
    if not has_images(message):
        return message
    content = message.content
    if isinstance(content, list):
        content = _images.without_images(content, _text)
        match content:
            case [{"type": "text", "text": str() as text, **more}] if not more:
                content = text
    # A guard may have joined the parts into one text.
    content = edited_content(content, lambda text: _images.LABEL.sub("", text))
    return message.model_copy(update={"content": content})


def without_unread_images(messages: Messages, receipt: str) -> list[BaseMessage]:
    """A message that held nothing else goes with them."""
    own_id = _own_id(receipt)
    cut = (without_images(m) if receipt_of(m) == receipt or m.id == own_id else m for m in messages)
    return [message for message in cut if message.content or message.id != own_id]


def _own_id(receipt: str) -> str:
    # A receipt starts with its mailbox's epoch and its batch's number, so this is unique.
    return f"{receipt[:40]}-0"


def edited(messages: Messages, edit: Callable[[str], str], receipt: str) -> list[BaseMessage]:
    """Applies `edit` to every text. A part or a message that held nothing but mail goes with it."""
    result = []
    for message in messages:
        content = edited_content(message.content, edit)
        if content == message.content:
            result.append(message)
        elif content or not (message.id or "").startswith(receipt[:40]):
            result.append(message.model_copy(update={"content": content}))
    return result


def edited_content(content: str | list[Any], edit: Callable[[str], str]) -> str | list[Any]:
    if isinstance(content, str):
        return edit(content)
    parts = []
    for part in content:
        old = _text(part)
        if old is None or (new := edit(old)) == old:
            parts.append(part)
        elif new:
            parts.append(new if isinstance(part, str) else {**part, "text": new})
    return parts


def update(old: Messages, new: Messages) -> dict[str, Any]:
    """The update that makes the `add_messages` reducer turn `old` into `new`."""
    before, after = {m.id: m for m in old}, {m.id for m in new}
    kept = [m.id for m in old if not m.id or m.id in after]
    # The reducer can only replace, remove or append, and needs an id for the first two.
    if [m.id for m in new[: len(kept)]] != kept:
        return {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), *new]}
    removed = [RemoveMessage(m.id) for m in old if m.id and m.id not in after]
    changes = [*removed, *(m for m in new if m.id and before.get(m.id) is not m)]
    return {"messages": changes} if changes else {}


def is_for_a_helper(metadata: dict[str, Any] | None) -> bool:
    """LangChain's summariser, tool selector and so on name themselves in a call's metadata."""
    return "lc_source" in (metadata or {})
