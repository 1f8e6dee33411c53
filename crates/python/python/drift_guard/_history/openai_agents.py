"""The user's mail in the OpenAI Agents SDK's own history of a run.

Once the model has answered it, such mail is a user item in the session and in the run's result,
just before that answer. In a request, the item joins the prompt or the result that it came with.
"""

import inspect
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from agents import InputItem, RunContextWrapper, Session
from agents.result import RunResultBase
from agents.run import CallModelData

from drift_guard import Block, Delivery, _guards, _images
from drift_guard._tracked import is_bare

_HEADING = "[drift-guard site="
_APPENDIX = f"{_HEADING}tool_result_appendix"
_REMINDER = f"<system-reminder>\n{_HEADING}"
_TEXT_RESULTS = ("function_call_output", "custom_tool_call_output")


class History:
    """One run's."""

    def __init__(self, session: Session | None) -> None:
        self._session = session
        self._result: RunResultBase | None = None
        self._prompt = ""
        # What the model has put out, and each mail with the place in that list of its answer.
        self._output: list[Any] = []
        self._mail: list[tuple[InputItem, int]] = []
        self._read: list[str] = []

    def has_mail(self, items: Sequence[Any]) -> bool:
        """Whether the user's mail is in a request's history, or belongs there."""
        return bool(self._read) or any(map(_is_mail, items)) or bool(_perhaps_bare(items))

    @property
    def has_session(self) -> bool:
        return self._session is not None

    def begins_a_conversation(self, items: Sequence[Any]) -> bool:
        roles = ("user", "system", "developer")
        return not self._output and all(item.get("role") in roles for item in items)

    def add_output(self, output: Sequence[Any]) -> None:
        self._output += output

    async def add_mail(self, blocks: Sequence[Block], step: CallModelData[Any]) -> None:
        """The model has begun to answer a request, which held these blocks."""
        if not self._output:
            request: list[Any] = step.model_data.input
            prompts = [item for item in request if item.get("role") == "user"]
            self._prompt = _guards.text_of(prompts[-1].get("content")) if prompts else ""
        items = as_items(blocks)
        self._read += [item["content"] for item in items]
        self._mail += [(InputItem(step.agent, item), len(self._output)) for item in items]
        if self._result is not None:
            self.attach(self._result)
        if items and self._session is not None:
            # A session may ask for the run's context, to tell its users apart.
            wants_context = "wrapper" in inspect.signature(self._session.add_items).parameters
            context = {"wrapper": RunContextWrapper(step.context)} if wants_context else {}
            await self._session.add_items(items, **context)

    def attach(self, result: RunResultBase) -> None:
        """Adds the mail so far to the run's result, and any further mail as it is answered."""
        self._result, items = result, result.new_items
        for mail, answer in self._mail:
            # A handoff's filter may have removed the answer itself.
            later = {_identity(item) for item in self._output[answer:]}
            places = (i for i, item in enumerate(items) if _identity(item.raw_item) in later)
            items.insert(next(places, len(items)), mail)
        self._mail = []

    def merge(self, items: list[Any], delivery: Delivery) -> list[Any]:
        """`items` with each earlier mail once, from the history or from the mailbox's put-back."""
        items = _without_bare_words_to_put_back(items, delivery)
        # In a result, a block that the mailbox no longer knows would be taken for a look-alike.
        in_results = not delivery.mailbox._removes_look_alikes
        joined = _joined(items, in_results=in_results)
        restored = delivery.restore(joined)
        # After a filtered handoff, the model first read it at another place than the saved one.
        before, after = "\n".join(_texts(joined)), "\n".join(_texts(restored))
        saved = {item["content"] for item in items if _is_mail(item)}
        if twice := {text for text in saved if after.count(text) > before.count(text)}:
            kept = [item for item in items if not (_is_mail(item) and item["content"] in twice)]
            restored = delivery.restore(_joined(kept, in_results=in_results))
        return self._with_dropped_mail(_with_images_joined(restored), in_results)

    def _with_dropped_mail(self, items: list[Any], in_results: bool) -> list[Any]:
        """A filter that keeps the prompt and drops tool results must not drop a correction."""
        texts = _texts(items)
        dropped = [
            mail
            for mail in self._read
            if not (_copies(mail, items) if is_bare(mail) else any(mail in text for text in texts))
        ]
        prompts = [
            index
            for index, text in enumerate(texts)
            if self._prompt and self._prompt in text and "role" in items[index]
        ]
        if not dropped or not prompts:
            return items
        # A nested history quotes the prompt in a message of the assistant.
        users = [index for index in prompts if items[index]["role"] == "user"]
        after = (users or prompts)[-1] + 1
        mail = [{"role": "user", "content": text} for text in dropped]
        return _joined([*items[:after], *mail, *items[after:]], mail, in_results=in_results)


def as_items(blocks: Sequence[Block]) -> list[Any]:
    return [{"role": "user", "content": block.text} for block in blocks]


def _is_mail(item: Any) -> bool:
    text = item.get("content")
    is_block = isinstance(text, str) and text.startswith((_HEADING, _REMINDER))
    return is_block and item.get("role") == "user"


def _perhaps_bare(items: Sequence[Any]) -> list[int]:
    """Saved bare words look like a prompt, but no answer stands between them and what they came with."""
    return [
        index
        for index, (before, item) in enumerate(pairwise(items), 1)
        if item.get("role") == "user" and isinstance(item.get("content"), str)
        if is_bare(item["content"])
        if before.get("role") == "user" or str(before.get("type")).endswith("_output")
    ]


def _copies(words: str, items: Sequence[Any]) -> int:
    """How often the user says them, in whole lines."""
    texts = _texts([item for item in items if item.get("role") == "user"])
    return sum(len(re.findall(f"(?m)^{re.escape(words)}$", text)) for text in texts)


def _without_bare_words_to_put_back(items: list[Any], delivery: Delivery) -> list[Any]:
    """Without the saved words that the mailbox puts back at another place, such as in their prompt."""
    for words in dict.fromkeys(items[index]["content"] for index in _perhaps_bare(items)):
        saved = [index for index in _perhaps_bare(items) if items[index]["content"] == words]
        rest = [item for index, item in enumerate(items) if index not in saved]
        if _copies(words, delivery.restore(rest)) >= _copies(words, items):
            items = rest
    return items


def _texts(items: Sequence[Any]) -> list[str]:
    return [_guards.text_of(item.get("content", item.get("output"))) for item in items]


def _joined(items: Sequence[Any], known: Sequence[Any] = (), *, in_results: bool) -> list[Any]:
    """`items`, with saved mail in the prompt or the result that it came with. The `known` items
    are mail even if they have no heading."""
    result: list[Any] = []
    for item in items:
        text, last = item.get("content"), result[-1] if result else {}
        is_mail = _is_mail(item) or any(item is it for it in known)
        follows_result = last.get("type") in _TEXT_RESULTS
        if is_mail and last.get("role") == "user":
            result[-1] = {**last, "content": _appended(last["content"], text)}
        elif is_mail and text.startswith(_APPENDIX) and follows_result and in_results:
            result[-1] = {**last, "output": _appended(last["output"], text)}
        elif is_mail and text.startswith(_REMINDER) and follows_result:
            result.append({**item, "role": "developer"})
        else:
            result.append(item)
    return result


def _with_images_joined(items: Sequence[Any]) -> list[Any]:
    """Saved mail is only text, and the mailbox puts its images back in an item of their own. The
    model first got the two as one."""
    result: list[Any] = []
    for item in items:
        is_only_images = _images.has_images(item) and not _images.text_only([item])
        last = result[-1] if result else {}
        if is_only_images and last.get("role") == "user" and isinstance(last["content"], str):
            text = {"type": "input_text", "text": last["content"]}
            result[-1] = {**last, "content": [text, *item["content"]]}
        else:
            result.append(item)
    return result


def _appended(content: str | list[Any], text: str) -> str | list[Any]:
    if isinstance(content, str):
        return f"{content}\n{text}"
    return [*content, {"type": "input_text", "text": text}]


def _identity(item: object) -> object:
    """The SDK copies some tool calls."""
    return getattr(item, "call_id", None) or id(item)
