"""Python's requests as JSON for the Rust adapters, and their edits made back in Python."""

import base64
import json
import operator
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

T = TypeVar("T")


def dumps(value: object) -> str:
    return json.dumps(value, default=_as_data)


def edited(request: T, edits: list[dict[str, Any]]) -> T:
    """A copy of `request` with the edits. It shares all that they leave alone."""
    for edit in edits:
        path = [part.replace("~1", "/").replace("~0", "~") for part in edit["pointer"].split("/")]
        request = _with_edit(request, path[1:], edit)
    return request


def with_strings(value: T, edit: Callable[[str], str]) -> T:
    """With each string edited, keys too. Whatever does not change stays the same object."""
    if isinstance(value, str):
        return cast(T, edit(value))
    if not isinstance(value, Mapping | list | tuple):
        return value
    old = list(value.items() if isinstance(value, Mapping) else value)
    new = [with_strings(item, edit) for item in old]
    if all(map(operator.is_, old, new)):
        return value
    return cast(T, dict(new) if isinstance(value, Mapping) else new)


def _with_edit(node: Any, path: list[str], edit: dict[str, Any]) -> Any:
    if not path:
        if edit["op"] == "append":
            return node + edit["text"]
        if edit["op"] == "insert":
            return [*node[: edit["index"]], _for_boto3(edit["value"]), *node[edit["index"] :]]
        # One of Gemini's objects, in place of a list, keeps its type when it becomes a list.
        if isinstance(edit["value"], list) and not isinstance(node, str | list | tuple | None):
            return [node]
        return edit["value"]
    removes = edit["op"] == "remove" and len(path) == 1
    if isinstance(node, list | tuple):
        items, index = list(node), int(path[0])
        if removes:
            return items[:index] + items[index + 1 :]
        items[index] = _with_edit(items[index], path[1:], edit)
        return items
    fields = _as_data(node)
    if removes:
        return {key: value for key, value in fields.items() if key != path[0]}
    return {**fields, path[0]: _with_edit(fields.get(path[0]), path[1:], edit)}


def _for_boto3(part: Any) -> Any:
    """boto3 takes an image's own bytes. It would encode base64 a second time."""
    match part:
        case {"image": {"source": {"bytes": str(data)}} as image}:
            return {"image": {**image, "source": {"bytes": base64.b64decode(data)}}}
    return part


def _as_data(value: Any) -> Any:
    """An SDK's own objects often stand in a list of messages. Any other is no part of one."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if hasattr(value, "model_dump") and not isinstance(value, type):
        return value.model_dump(exclude_none=True)
    return None
