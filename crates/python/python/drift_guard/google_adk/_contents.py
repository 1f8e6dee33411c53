"""Reading and editing a request's contents. Each edit returns copies, since the session shares them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise, takewhile
from typing import Any

from google.genai.types import Content, Part

from drift_guard._images import LABEL
from drift_guard._native import Image

Edit = Callable[[str], str]

# The key for mail in a result that has no text to end with, as in Gemini's wire format.
_MAIL_KEY = "drift_guard"


def news(contents: Sequence[Content]) -> list[Content]:
    """What follows the model's last turn."""
    return list(takewhile(lambda content: content.role != "model", reversed(contents)))[::-1]


def last_result(contents: Sequence[Content]) -> Part | None:
    """The last tool result that the model has yet to answer."""
    return next((part for part in reversed(_parts(news(contents))) if part.function_response), None)


def _parts(contents: Iterable[Content]) -> list[Part]:
    return [part for content in contents for part in content.parts or []]


def texts(contents: Iterable[Content]) -> list[str]:
    """Those of the text parts, and all the strings in results."""
    values = [
        it.function_response.response if it.function_response else it.text
        for it in _parts(contents)
    ]
    return list(_strings(values))


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def with_appendix(contents: Sequence[Content], text: str) -> list[Content]:
    """With `text` at the end of the last result."""
    host = last_result(contents)
    assert host and host.function_response
    longer = _with_response(host, _appended(host.function_response.response or {}, text))
    return _with_parts(contents, lambda part: longer if part is host else part)


def _appended(response: dict[str, Any], text: str) -> dict[str, Any]:
    # If there is `content`, as from an MCP tool, ADK sends nothing else to Claude or OpenAI Responses.
    content = response.get("content")
    if content and isinstance(content, list):
        return {**response, "content": [*content, {"type": "text", "text": text}]}
    for key in ("content", "output", "result", _MAIL_KEY):
        if (old := response.get(key)) and isinstance(old, str):
            return {**response, key: f"{old}\n{text}"}
    key = _MAIL_KEY
    while key in response:
        key += "_"
    return {**response, key: text}


def _with_response(part: Part, response: object) -> Part:
    assert part.function_response
    result = part.function_response.model_copy(update={"response": response})
    return part.model_copy(update={"function_response": result})


def with_results(content: Content, edit: Callable[[Any], Any]) -> Content:
    """With `edit` applied to each tool's response."""

    def edit_part(part: Part) -> Part:
        old = part.function_response and part.function_response.response
        return (
            part
            if not part.function_response or (new := edit(old)) is old
            else _with_response(part, new)
        )

    return _with_parts([content], edit_part)[0]


def turn(blocks: Sequence[str], images: Sequence[Part]) -> Content | None:
    """The mail that goes in the user's role."""
    parts = [Part(text="\n".join(blocks)), *images] if blocks else list(images)
    return Content(role="user", parts=parts) if parts else None


def with_turn(contents: Sequence[Content], mail: Content | None) -> list[Content]:
    """Mail joins a prompt's text: some servers refuse two user messages in a row, and many guards
    read only the last one."""
    if mail is None:
        return list(contents)
    if not contents or contents[-1].role != "user" or last_result(contents[-1:]):
        return [*contents, mail.model_copy(deep=True)]
    own, added = _parts(contents[-1:]), _parts([mail.model_copy(deep=True)])
    if own and own[-1].text and added[0].text and not LABEL.fullmatch(added[0].text):
        own[-1] = own[-1].model_copy(update={"text": f"{own[-1].text}\n{added.pop(0).text}"})
    return [*contents[:-1], Content(role="user", parts=own + added)]


def edited(contents: Sequence[Content], edit: Edit) -> list[Content]:
    """Applies `edit` to all `texts`. Whatever held only a text that is now empty goes with it."""

    def edit_part(part: Part) -> Part | None:
        if result := part.function_response:
            response = _edited(result.response, edit)
            return part if response is result.response else _with_response(part, response)
        if part.text and (text := edit(part.text)) != part.text:
            return part.model_copy(update={"text": text}) if text else None
        return part

    return _with_parts(contents, edit_part)


def _edited(value: Any, edit: Edit) -> Any:
    """The same object, if nothing in it has changed."""
    if isinstance(value, str):
        return value if (text := edit(value)) == value else text
    if not isinstance(value, dict | list):
        return value
    old = value if isinstance(value, dict) else dict(enumerate(value))
    changed = {key: new for key, it in old.items() if (new := _edited(it, edit)) is not it}
    if not changed:
        return value
    emptied = [key for key, new in changed.items() if new in ("", {"type": "text"})]
    kept = {key: it for key, it in {**old, **changed}.items() if key not in emptied}
    return kept if isinstance(value, dict) else list(kept.values())


def _with_parts(contents: Sequence[Content], new: Callable[[Part], Part | None]) -> list[Content]:
    """A content that does not change stays the same object, by which ADK knows its own."""
    result = []
    for content in contents:
        old = content.parts or []
        parts = [part for part in map(new, old) if part is not None]
        if list(map(id, parts)) == list(map(id, old)):
            result.append(content)
        elif parts:
            result.append(Content(role=content.role, parts=parts))
    return result


def image_parts(images: Iterable[Image]) -> list[Part]:
    """Gemini refuses a GIF, and a session may go on with any model."""
    return [
        part
        for it in images
        if it.media_type != "image/gif"
        for part in (Part(text=it.label), Part.from_bytes(data=it.content, mime_type=it.media_type))
    ]


def pop_images(
    contents: Sequence[Content], shown: Sequence[Part]
) -> tuple[list[Content], list[Part]]:
    """The contents without the `image_parts` that were `shown`, and those that the guards have left.

    A guard may change an image, or else its label, so either identifies it.
    """
    kept: list[Part] = []
    for label, image in reversed(list(zip(shown[::2], shown[1::2], strict=True))):
        parts = _parts(news(contents))
        found = [
            (before, part)
            for before, part in pairwise([Part(), *parts])
            if part.inline_data or part.file_data
            if before.text == label.text or part.inline_data == image.inline_data
        ]
        if found:
            before, part = found[-1]
            has_label = LABEL.fullmatch(before.text or "")
            kept[:0] = [before if has_label else label, part]
            contents = _without(contents, kept[:2])
        contents = _without_line(contents, label.text or "")
    return list(contents), kept


def _without(contents: Sequence[Content], parts: Sequence[Part]) -> list[Content]:
    return _with_parts(contents, lambda part: None if any(part is it for it in parts) else part)


def _without_line(contents: Sequence[Content], line: str) -> list[Content]:
    """A guard may have joined the text parts."""
    earlier = len(contents) - len(news(contents))
    latest = edited(
        contents[earlier:], lambda text: text.replace(f"\n{line}", "").replace(line, "")
    )
    return [*contents[:earlier], *latest]
