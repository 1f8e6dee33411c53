"""The user's mail in Hermes's own history, once the model has answered it.

It stands where a steer does, at the end of the message that it came with. So it is also in an
export, a branch and the closing summary at `max_turns`, none of which passes through a plugin.
"""

import contextlib
import json
import logging
import sqlite3
from collections.abc import Sequence
from typing import Any

from drift_guard import Block, _guards
from drift_guard._intercept import Call, intercept

_log = logging.getLogger("drift_guard")

_NEWEST_ROW = """
    SELECT id, content, api_content FROM messages
    WHERE id = (SELECT max(id) FROM messages WHERE session_id = ? AND active = 1)
    AND role = ? AND tool_call_id IS ?
"""
# What a row's content starts with if it is a list of parts.
_ENCODED = "\x00json:"


def keep_in_history(blocks: Sequence[Block], message: dict[str, Any], session_id: str) -> None:
    """Adds the blocks to `message`, the one of the history that they were sent with."""
    from hermes_constants import get_hermes_home

    joins = {"user": True, "tool": all(b.site == "tool_result_appendix" for b in blocks)}
    if not joins.get(message["role"]):
        return
    message.update(_with_mail(message, blocks))
    if (path := get_hermes_home() / "state.db").exists():
        try:
            with contextlib.closing(sqlite3.connect(path)) as db, db:
                _save(db, blocks, message, session_id)
        except sqlite3.Error as error:
            _log.warning("the user's mail was read, but is not in %s: %s", path, error)


def _with_mail(message: dict[str, Any], blocks: Sequence[Block]) -> dict[str, Any]:
    """The fields of a message that change. `api_content` is where Hermes keeps a text as it was
    sent. It sets none on a result, so there it also shows that the mail is ours and not the tool's."""

    def extended(content: object) -> object:
        if isinstance(content, list):
            return [*content, *({"type": "text", "text": it.text.lstrip()} for it in blocks)]
        # Hermes sends it stripped.
        return _guards.text_of(content).rstrip() + "".join(f"\n{it.text}" for it in blocks)

    content = extended(message.get("content"))
    if message["role"] == "tool":
        return {"content": content, "api_content": _guards.text_of(content)}
    sent = message.get("api_content")
    return {"content": content, **({"api_content": extended(sent)} if sent else {})}


def _save(
    db: sqlite3.Connection, blocks: Sequence[Block], message: dict[str, Any], session_id: str
) -> None:
    """Hermes saves a message before the model call, and has no call that edits one row."""
    role = message["role"]
    db.execute("BEGIN IMMEDIATE")
    row = db.execute(_NEWEST_ROW, (session_id, role, message.get("tool_call_id"))).fetchone()
    if row is None:
        return
    row_id, content, sent = row
    if encoded := isinstance(content, str) and content.startswith(_ENCODED):
        content = json.loads(content.removeprefix(_ENCODED))
        if not isinstance(content, list):
            return
    new = _with_mail({"role": role, "content": content, "api_content": sent}, blocks)
    content = _ENCODED + json.dumps(new["content"]) if encoded else new["content"]
    update = "UPDATE messages SET content = ?, api_content = ? WHERE id = ?"
    db.execute(update, (content, new.get("api_content"), row_id))


def tell_the_summariser() -> None:
    """Compression empties old tool results before it summarises, and has no hook for plugins."""
    from agent.context_compressor import ContextCompressor

    intercept(ContextCompressor, "compress", _compress)


def _compress(call: Call) -> Any:
    from agent.prompt_builder import STEER_MARKER_CLOSE, STEER_MARKER_OPEN

    said = []
    for message in call.argument(1, "messages"):
        # Not `content`, where a tool's output can forge the marker. Ours is the last in this text.
        if message.get("role") == "tool" and (sent := message.get("api_content")):
            _, opened, rest = sent.rpartition(STEER_MARKER_OPEN)
            if opened:
                words = rest.partition(STEER_MARKER_CLOSE)[0].strip()
                said.append(f"The user said, during the work: {words}")
    if not said:
        return call.proceed()
    to_preserve = "\n".join([call.argument(5, "memory_context") or "", *said]).strip()
    return call.proceed_with(5, "memory_context", to_preserve)
