"""The Hermes Agent plugin `drift-guard`. Hermes finds it through its entry point.

It wraps each model call twice. The outer middleware puts earlier blocks back, since Hermes builds
every request from a history that does not hold them, takes new mail, and shows it to the other
plugins. The inner one is the last before the provider: it places that mail and reports the outcome.
By then Hermes has truncated and wrapped the tool results, so neither touches the mail.
"""

from __future__ import annotations

import contextlib
import functools
import logging
import os
import shlex
import sqlite3
import sys
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from drift_guard import Delivery, Mailbox, _guards, _images
from drift_guard._history import logged
from drift_guard._history.hermes import keep_in_history, tell_the_summariser
from drift_guard._history.steers import DeliveredAsSteers
from drift_guard._tracked import TrackedBlock

if TYPE_CHECKING:
    from drift_guard._types import Format

__all__ = ["register", "split_mail"]

_log = logging.getLogger("drift_guard")

_Request = dict[str, Any]
# For each api mode: the wire format, and the request's key for its messages.
_API_MODES: dict[str, tuple[Format, str]] = {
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


@dataclass
class _Step:
    """One model call, on its way from the outer middleware to the inner one."""

    delivery: Delivery
    format: Format
    key: str
    shown: list[TrackedBlock]
    reached_the_model: bool = False


_step: ContextVar[_Step | None] = ContextVar("drift_guard.hermes.step", default=None)
# The message of Hermes's own history that the request under way ends with.
_newest: ContextVar[dict[str, Any] | None] = ContextVar("drift_guard.hermes.newest", default=None)


def register(ctx: Any) -> None:
    """Hermes calls this once, if `plugins.enabled` lists `drift-guard`."""
    plugin = _Plugin(ctx)
    # Not `llm_request`: of all the plugins that answer that one, only the last is heard.
    ctx.register_middleware("llm_execution", plugin.take_mail)
    ctx.register_hook("pre_llm_call", plugin.start_turn)
    ctx.register_hook("pre_api_request", plugin.see_history)
    ctx.register_hook("on_session_end", plugin.end_turn)


def split_mail(messages: Iterable[Any], mailbox: Mailbox) -> list[Any]:
    """A history for a chat UI: each message without its mail, and then that mail as `ReadMail`.

    Hermes's history has the user's mail, and what came together with it. A block stays as text if a
    plugin has rewritten it, or if `mailbox`'s log no longer has its messages.
    """
    # That field is the text as it was sent, with our framing.
    shown = ({k: v for k, v in message.items() if k != "api_content"} for message in messages)
    return logged.split_mail(shown, DeliveredAsSteers(mailbox))


class _Plugin:
    """Hermes logs what these methods raise, and goes on as if they were not there."""

    def __init__(self, ctx: Any) -> None:
        self._open = functools.lru_cache(_MAX_OPEN_SESSIONS)(_open)
        self._go_last = functools.cache(lambda: ctx.register_middleware("llm_execution", _send))

    def _delivery(self, session_id: str, platform: str) -> Delivery | None:
        if platform in _SIDE_PLATFORMS or session_id.startswith(_SIDE_SESSIONS):
            return None
        return self._open(session_id)

    def start_turn(
        self, *, session_id: str, platform: str, conversation_history: list[Any], **_: Any
    ) -> dict[str, str] | None:
        """Adds the note that names the tag to the prompt, unless the history has it."""
        # Middleware runs in the order of its registering, and all plugins are loaded by now.
        self._go_last()
        tell_the_summariser()
        delivery = self._delivery(session_id, platform)
        if delivery is None or _is_review():
            return None
        delivery.begin_run()
        # The note first: asking for it is what makes our policy the stored one.
        note = delivery.mailbox.system_note()
        # A tag is of no use to a model that is not told.
        if not delivery.mailbox.status().policy["tag"]:
            return None
        # `api_content` is where Hermes saves a prompt together with what plugins added to it.
        if any(note in (m.get("api_content") or "") for m in conversation_history):
            return None
        return {"context": note}

    def see_history(self, *, conversation_history: list[Any], **_: Any) -> None:
        _newest.set(conversation_history[-1] if conversation_history else None)

    def end_turn(self, *, session_id: str, platform: str, **_: Any) -> None:
        if not _is_review() and (delivery := self._delivery(session_id, platform)):
            delivery.stop()

    def take_mail(
        self, *, request: _Request, next_call: Callable[[_Request], Any], **context: Any
    ) -> Any:
        delivery = self._delivery(context["session_id"], context["platform"])
        if delivery is None:
            return next_call(request)
        if (api_mode := context["api_mode"]) not in _API_MODES:
            _log.warning("mail waits: drift-guard cannot place it in api mode %s", api_mode)
            return next_call(request)
        format, key = _API_MODES[api_mode]
        if _is_review():
            messages = delivery.restore(request[key], format=format)
            return next_call({**request, key: _readable(messages, context)})
        try:
            messages = delivery.before(request[key], format=format)
            if delivery.blocks:
                _show_to_request_middleware(delivery, request, key, context)
                messages = delivery.restore(request[key], format=format)
            step = _Step(delivery, format, key, _guards.new_mail(delivery))
            _step.set(step)
            response = next_call({**request, key: [*messages, *_guards.shown(step.shown)]})
            if not step.reached_the_model:
                delivery.refused("another plugin answered in place of the model")
            return response
        finally:
            _step.set(None)
            delivery.failed()


def _send(
    *,
    request: _Request,
    next_call: Callable[[_Request], Any],
    session_id: str,
    api_mode: str,
    **context: Any,
) -> Any:
    from agent.transports import get_transport

    if not (step := _step.get()):
        return next_call(request)
    _step.set(None)
    step.reached_the_model, delivery, messages = True, step.delivery, list(request[step.key])
    has_mail = _guards.take_back(delivery, step.shown, messages) and step.shown
    messages = (delivery.check if has_mail else delivery.restore)(messages, format=step.format)
    try:
        response = next_call({**request, step.key: _readable(messages, context)})
    except BaseException as error:
        # Hermes wraps the provider's error while it passes the middleware.
        delivery.failed(getattr(error, "original", error))
        raise
    # Some providers report a failure in the body of a 200.
    if not get_transport(api_mode).validate_response(response):
        delivery.failed(RuntimeError("the provider's response holds no answer"))
        return response
    blocks = delivery.blocks
    delivery.answered()
    if any(block.from_user for block in blocks) and (newest := _newest.get()):
        keep_in_history(blocks, newest, session_id)
    return response


def _readable(messages: list[Any], context: dict[str, Any]) -> list[Any]:
    """The mail's images go only to a model that Hermes would show the user's own."""
    if not any(map(_images.has_images, messages)):
        return messages
    from agent.image_routing import decide_image_input_mode
    from hermes_cli.config import load_config

    mode = decide_image_input_mode(context["provider"], context["model"], load_config())
    return messages if mode == "native" else _images.text_only(messages)


def _show_to_request_middleware(
    delivery: Delivery, request: _Request, key: str, context: dict[str, Any]
) -> None:
    """That is where plugins rewrite a prompt, and it has run before there was mail."""
    from hermes_cli.middleware import apply_llm_request_middleware

    mail = _guards.new_mail(delivery)
    context = {name: it for name, it in context.items() if name != "original_request"}
    result = apply_llm_request_middleware({**request, key: _guards.shown(mail)}, **context)
    _guards.take_back(delivery, mail, list(result.payload[key]))


def _is_review() -> bool:
    """A review has its parent's session id, and replays its history to share the prompt cache."""
    from tools.skill_provenance import is_background_review

    return bool(is_background_review())


def _open(session_id: str) -> Delivery:
    session_id = _first_id(session_id)
    name = _claim_given_name() or session_id
    delivery = Delivery._hermes(name, session_id)
    print(f"To reach this session: drift-guard send {shlex.quote(name)} TEXT", file=sys.stderr)
    return delivery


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
