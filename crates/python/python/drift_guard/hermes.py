"""The Hermes Agent plugin `drift-guard`. Hermes finds it through its entry point.

It wraps each model call. Earlier blocks are put back, since Hermes builds every request from a
history that does not hold them; new mail is placed; and that mail is committed once the model has
answered. By then Hermes has truncated and wrapped the tool results, so neither touches the mail.
"""

from __future__ import annotations

import contextlib
import functools
import logging
import os
import shlex
import sqlite3
import sys
from collections.abc import Callable
from typing import Any

from drift_guard import _json, _native

__all__ = ["register"]

_log = logging.getLogger("drift_guard")

# For each api mode: the wire format, and the request's key for its messages.
_API_MODES = {
    "chat_completions": ("openai-chat", "messages"),
    "anthropic_messages": ("anthropic", "messages"),
    "codex_responses": ("openai-responses", "input"),
}
# The agents that Hermes starts by itself, in the same process. They have no mailbox.
_SIDE_PLATFORMS = ("subagent", "curator", "cron")
_SIDE_SESSIONS = ("bg_", "preview_")
# "PID NAME": tells the processes that an agent starts who reads the mailbox they inherit.
_READER_VARIABLE = "_DRIFT_GUARD_HERMES_READER"
# Each holds a connection to the store. One that is let go is opened again when it is needed.
_MAX_OPEN_SESSIONS = 32


def register(ctx: Any) -> None:
    """Hermes calls this once, if `plugins.enabled` lists `drift-guard`."""
    plugin = _Plugin()
    # Not `llm_request`: of all the plugins that answer that one, only the last is heard.
    ctx.register_middleware("llm_execution", plugin.call_model)
    ctx.register_hook("pre_llm_call", plugin.start_turn)


class _Plugin:
    """Hermes logs what these methods raise, and goes on as if they were not there."""

    def __init__(self) -> None:
        self._open = functools.lru_cache(_MAX_OPEN_SESSIONS)(_open)

    def _session(self, session_id: str, platform: str) -> _native.HermesSession | None:
        if platform in _SIDE_PLATFORMS or session_id.startswith(_SIDE_SESSIONS):
            return None
        return self._open(session_id)

    def start_turn(
        self, *, session_id: str, platform: str, conversation_history: list[Any], **_: Any
    ) -> dict[str, str] | None:
        """Adds the note that names the tag to the prompt, unless the history has it."""
        session = self._session(session_id, platform)
        note = session.note() if session else None
        # `api_content` is where Hermes saves a prompt together with what plugins added to it.
        if not note or any(note in (m.get("api_content") or "") for m in conversation_history):
            return None
        return {"context": note}

    def call_model(
        self,
        *,
        request: dict[str, Any],
        next_call: Callable[[dict[str, Any]], Any],
        session_id: str,
        platform: str,
        api_mode: str,
        **_: Any,
    ) -> Any:
        from agent.transports import get_transport
        from tools.skill_provenance import is_background_review

        session = self._session(session_id, platform)
        if session is None:
            return next_call(request)
        if api_mode not in _API_MODES:
            _log.warning("mail waits: drift-guard cannot place it in api mode %s", api_mode)
            return next_call(request)
        format, key = _API_MODES[api_mode]
        # A review has its parent's session id, and replays its history to share the prompt cache.
        stage = session.restore if is_background_review() else session.stage
        staged = stage(_json.dumps(request[key]), format)
        try:
            response = next_call({**request, key: _json.edited(request[key], staged.edits)})
            # Some providers report a failure in the body of a 200.
            if get_transport(api_mode).validate_response(response):
                staged.commit()
            return response
        finally:
            staged.release()


def _open(session_id: str) -> _native.HermesSession:
    session_id = _first_id(session_id)
    name = _claim_given_name() or session_id
    session = _native.HermesSession(name, session_id)
    print(f"To reach this session: drift-guard send {shlex.quote(name)} TEXT", file=sys.stderr)
    return session


def _claim_given_name() -> str | None:
    """`DRIFT_GUARD_AGENT`, unless it was inherited from a Hermes that is still reading it."""
    import psutil

    name = os.environ.get("DRIFT_GUARD_AGENT")
    if not name:
        return None
    pid, _, claimed = os.environ.get(_READER_VARIABLE, "").partition(" ")
    if claimed == name and int(pid) != os.getpid() and psutil.pid_exists(int(pid)):
        return None
    os.environ[_READER_VARIABLE] = f"{os.getpid()} {name}"
    return name


def _first_id(session_id: str) -> str:
    """With `compression.in_place` off, each compression gives the session a new id."""
    from hermes_constants import get_hermes_home
    from hermes_state import SessionDB

    try:
        with contextlib.closing(SessionDB(get_hermes_home() / "state.db", read_only=True)) as db:
            return str(db.get_compression_lineage(session_id)[0])
    except (sqlite3.Error, IndexError):
        # It is not saved, or not yet, so it has had no other id.
        return session_id
