"""The user's mail in Hermes's own history, once the model has answered it.

It stands where a steer does, at the end of the message that it came with. So it is also in an
export, a branch and the closing summary at `max_turns`, none of which passes through a plugin.
"""

import contextlib
import sqlite3
from collections.abc import Sequence
from typing import Any

from drift_guard import Block, _guards
from drift_guard._intercept import Call, intercept

# Hermes saves a message before the model call, and has no call that edits one row.
_APPEND = """
    UPDATE messages SET content = content || :text, api_content = api_content || :text
    WHERE id = (SELECT max(id) FROM messages WHERE session_id = :session AND active = 1)
    AND role = :role AND tool_call_id IS :call
"""
_WRAPPER_CLOSE = "</untrusted_tool_result>"


def keep_in_history(blocks: Sequence[Block], message: dict[str, Any], session_id: str) -> None:
    """Adds the blocks to `message`, the one of the history that they were sent with."""
    from hermes_constants import get_hermes_home

    joins = {"user": True, "tool": all(b.site == "tool_result_appendix" for b in blocks)}
    if not joins.get(message["role"]):
        return
    text = "".join(f"\n{block.text}" for block in blocks)
    for field in ("content", "api_content"):
        if isinstance(content := message.get(field), str):
            # Hermes sends it stripped.
            message[field] = content.rstrip() + text
        elif isinstance(content, list):
            parts = [{"type": "text", "text": block.text.lstrip()} for block in blocks]
            message[field] = [*content, *parts]
    if (path := get_hermes_home() / "state.db").exists():
        row = {"session": session_id, "role": message["role"], "call": message.get("tool_call_id")}
        with contextlib.closing(sqlite3.connect(path)) as db, db:
            db.execute(_APPEND, {**row, "text": text})


def tell_the_summariser() -> None:
    """Compression empties old tool results before it summarises, and has no hook for plugins."""
    from agent.context_compressor import ContextCompressor

    intercept(ContextCompressor, "compress", _compress)


def _compress(call: Call) -> Any:
    from agent.prompt_builder import STEER_MARKER_CLOSE, STEER_MARKER_OPEN

    said = []
    for message in call.argument(1, "messages"):
        if message.get("role") == "tool":
            # What is inside the wrapper is not the user's, whatever it claims.
            text = _guards.text_of(message.get("content")).rpartition(_WRAPPER_CLOSE)[2]
            _, opened, rest = text.rpartition(STEER_MARKER_OPEN)
            words, closed, _ = rest.partition(STEER_MARKER_CLOSE)
            if opened and closed:
                said.append(f"The user said, during the work: {words.strip()}")
    if not said:
        return call.proceed()
    to_preserve = "\n".join([call.argument(5, "memory_context") or "", *said]).strip()
    return call.proceed_with(5, "memory_context", to_preserve)
