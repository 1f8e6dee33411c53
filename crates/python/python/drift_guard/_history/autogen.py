"""Reading and editing AutoGen's messages. Each edit returns copies."""

import base64
import logging
from collections.abc import Callable, Iterable, Sequence
from typing import Literal

from autogen_core import Image
from autogen_core.models import (
    AssistantMessage,
    FunctionExecutionResultMessage,
    LLMMessage,
    UserMessage,
)
from PIL.Image import DecompressionBombError

from drift_guard import Block, Mailbox, _images
from drift_guard._history.logged import Delivered
from drift_guard._read_mail import ReadMail

_log = logging.getLogger("drift_guard")

SOURCE = "drift_guard"


def _last(messages: Sequence[LLMMessage]) -> int | None:
    """A memory adds its system messages after the prompt."""
    turns = (i for i in reversed(range(len(messages))) if messages[i].type != "SystemMessage")
    return next(turns, None)


def moment(messages: Sequence[LLMMessage]) -> Literal["tools", "prompt", "answer"] | None:
    index = _last(messages)
    match None if index is None else messages[index]:
        case FunctionExecutionResultMessage():
            return "tools"
        case UserMessage():
            return "prompt"
        case AssistantMessage(content=list()):
            return None
        case _:
            return "answer"


def placed(messages: Sequence[LLMMessage], blocks: Sequence[Block]) -> list[LLMMessage]:
    result = list(messages)
    for block in blocks:
        index = _last(result)
        if index is not None and (joined := _joined(result[index], block)):
            result[index] = joined
        else:
            result.append(UserMessage(content=block.text, source=SOURCE))
    return result


def _joined(message: LLMMessage, block: Block) -> LLMMessage | None:
    content: object
    match message:
        case UserMessage(content=str() as text):
            content = block.append_to(text)
        case UserMessage(content=parts):
            content = [*parts, block.text]
        case FunctionExecutionResultMessage(content=[*others, last]) if (
            block.site == "tool_result_appendix"
        ):
            content = [*others, last.model_copy(update={"content": block.append_to(last.content)})]
        case _:
            return None
    return message.model_copy(update={"content": content})


def new_texts(messages: Sequence[LLMMessage]) -> list[str]:
    """The texts that follow the model's last turn."""
    texts: list[str] = []
    for message in messages:
        match message:
            case AssistantMessage():
                texts = []
            case FunctionExecutionResultMessage(content=results):
                texts += [result.content for result in results]
            case UserMessage(content=str() as text):
                texts.append(text)
            case UserMessage(content=parts):
                texts += [part for part in parts if isinstance(part, str)]
    return texts


def for_sent(messages: Sequence[LLMMessage]) -> list[dict[str, object]]:
    """Those texts, each with the role that tells a tool's output from the user's bare words."""
    start = max((n for n, it in enumerate(messages) if isinstance(it, AssistantMessage)), default=0)
    return [
        {"role": "user" if isinstance(it, UserMessage) else "tool", "content": texts}
        for it in messages[start:]
        if (texts := new_texts([it]))
    ]


def with_results(message: LLMMessage, edit: Callable[[list[str]], list[str]]) -> LLMMessage:
    """With the texts of its results edited, if it has any."""
    if not isinstance(message, FunctionExecutionResultMessage):
        return message
    old = [result.content for result in message.content]
    if (new := edit(old)) is old:
        return message
    pairs = zip(message.content, new, strict=True)
    results = [result.model_copy(update={"content": text}) for result, text in pairs]
    return message.model_copy(update={"content": results})


def with_images(messages: Sequence[LLMMessage], blocks: Sequence[Block]) -> list[LLMMessage]:
    """Adds those that are not there, in the user's role: a tool's result holds only text."""
    result, there, parts = list(messages), new_texts(messages), list[str | Image]()
    for image in _images.images_of(blocks):
        if image.label in there:
            continue
        try:
            parts += [image.label, Image.from_base64(base64.b64encode(image.content).decode())]
        except (OSError, SyntaxError, ValueError, DecompressionBombError) as error:
            _log.warning(
                "message %d goes without an image that is unreadable: %s", image.seq, error
            )
    if not parts:
        return result
    index = _last(result)
    if index is None or not isinstance(host := result[index], UserMessage):
        return [*result, UserMessage(content=parts, source=SOURCE)]
    old = [host.content] if isinstance(host.content, str) else host.content
    result[index] = host.model_copy(update={"content": [*old, *parts]})
    return result


def without_images(messages: Iterable[LLMMessage]) -> list[LLMMessage]:
    """Without those of the mail. A message that held nothing else is left out."""
    result: list[LLMMessage] = []
    for message in messages:
        if not isinstance(message, UserMessage) or isinstance(message.content, str):
            result.append(message)
            continue
        parts = _images.without_images(
            message.content, lambda it: it if isinstance(it, str) else None
        )
        if len(parts) == len(message.content):
            result.append(message)
        elif parts:
            is_text = len(parts) == 1 and isinstance(parts[0], str)
            result.append(message.model_copy(update={"content": parts[0] if is_text else parts}))
    return result


def split_mail(messages: Iterable[LLMMessage], mailbox: Mailbox) -> list[LLMMessage | ReadMail]:
    """A context's messages for a chat UI: each without its mail, and then that mail as `ReadMail`.

    A message that held only mail is left out. A block stays in its message if a context has
    rewritten it, or if `mailbox`'s log no longer has its messages.
    """
    delivered, result = Delivered(mailbox), list[LLMMessage | ReadMail]()
    for message in reversed(without_images(messages)):
        content: object
        match message:
            case UserMessage(content=str() as text):
                content, mail = delivered.split(text)
            case UserMessage(content=list() as parts):
                content, mail = delivered.split_parts(parts)
            case FunctionExecutionResultMessage(content=[*others, last]):
                text, mail = delivered.split(last.content)
                content = [*others, last.model_copy(update={"content": text})]
            case _:
                content, mail = None, []
        result += reversed(mail)
        if not mail:
            result.append(message)
        elif content:
            result.append(message.model_copy(update={"content": content}))
    return result[::-1]
