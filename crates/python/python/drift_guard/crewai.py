"""CrewAI: a hook that delivers mail with an agent's model calls.

The hook takes the mail, and shows it to the other hooks. CrewAI may then summarise the transcript,
and it tells no hook of a call that fails. So the mail is placed when the model is really called, and
enters the transcript with the answer.
"""

from __future__ import annotations

import threading
from collections.abc import Iterable
from contextvars import ContextVar
from dataclasses import dataclass
from types import TracebackType
from typing import TYPE_CHECKING, Any, Literal

from drift_guard._extras import needs_extra

with needs_extra("crewai"):
    from crewai.agents.agent_builder.base_agent import BaseAgent
    from crewai.hooks import (
        LLMCallHookContext,
        ToolCallHookContext,
        register_after_tool_call_hook,
        unregister_after_tool_call_hook,
        unregister_before_llm_call_hook,
    )
    from crewai.hooks.dispatch import InterceptionPoint, get_global_hook_list
    from crewai.hooks.llm_hooks import model_call_hooks_already_dispatched
    from crewai.llms.base_llm import EmptyLLMResponseError

from drift_guard import Block, Delivery, Mailbox, _guards, _images
from drift_guard._history import logged
from drift_guard._intercept import Call, intercept
from drift_guard._tracked import TrackedBlock

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = ["DriftGuardHooks", "split_mail"]

_MESSAGES = 1, "messages"
# CrewAI's own clients for these do not translate an image in the shape of OpenAI Chat.
_PROVIDERS_WITH_OTHER_PARTS = ("gemini", "google", "bedrock", "aws")


@dataclass
class _Step:
    """One model call of the agent's loop, from its hooks to its outcome."""

    hooks: DriftGuardHooks
    context: LLMCallHookContext
    # The blocks that stand in the transcript for the other hooks to see.
    shown: list[TrackedBlock]
    passed_the_hooks: bool = True
    calling: bool = False

    @property
    def transcript(self) -> list[Any]:
        # Not `context.messages`: a hook may have given the executor another list.
        executor: Any = self.context.executor
        transcript: list[Any] = executor.messages
        return transcript


_step: ContextVar[_Step | None] = ContextVar("drift_guard.crewai", default=None)


class DriftGuardHooks:
    """Delivers `mailbox`'s mail to `agent`, from now until `close` or the end of a `with` block.

    `agent` may be a role instead, which also matches the copies that `kickoff_for_each` makes.
    """

    def __init__(self, mailbox: Mailbox, agent: BaseAgent | str) -> None:
        self._delivery = Delivery(mailbox, format="openai-chat")
        self._agent, self._open = agent, True
        # Copies of an agent may run at once. Only one step at a time carries mail.
        self._lock = threading.RLock()
        self._step: _Step | None = None
        # The task under way, and the user's mail that was read in it.
        self._task: object = None
        self._corrections: list[Block] = []
        # First, so that the user's own hooks see the mail, whenever they were registered.
        get_global_hook_list(InterceptionPoint.PRE_MODEL_CALL).insert(0, self._before_call)
        register_after_tool_call_hook(self._after_tool)
        # An agent that has run before keeps its executor, with the hooks of that time.
        if executor := getattr(agent, "agent_executor", None):
            executor.before_llm_call_hooks.insert(0, self._before_call)

    def close(self) -> None:
        """Removes the hooks. Mail that the model has not answered is pending again."""
        unregister_before_llm_call_hook(self._before_call)
        unregister_after_tool_call_hook(self._after_tool)
        with self._lock:
            self._open = False
            self._end_blocked_step()
            self._delivery.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.close()

    def _is_ours(self, context: LLMCallHookContext) -> bool:
        # Hooks are process-wide. A call with no executor, such as a summary, is no step of the run.
        return context.executor is not None and self._reads(context.agent)

    def _reads(self, agent: Any) -> bool:
        if not self._open or agent is None:
            return False
        if isinstance(self._agent, str):
            return bool(agent.role.strip() == self._agent.strip())
        return agent is self._agent

    def _after_tool(self, context: ToolCallHookContext) -> str | None:
        """Here, since without native tool calls a result becomes part of the model's own message."""
        result = context.tool_result
        new = self._delivery.remove_look_alikes(result) if self._reads(context.agent) else result
        return None if new is result else new

    def _before_call(self, context: LLMCallHookContext) -> None:
        with self._lock:
            if not self._is_ours(context) or not context.messages:
                return
            self._end_blocked_step()
            if self._step is not None:
                return
            intercept(type(context.llm), "call", _call)
            intercept(type(context.llm), "summarize_messages", _summarize)
            moment = _moment(context)
            if moment == "prompt":
                self._begin_attempt(context)
            self._delivery.take(at=moment)
            self._step = _Step(self, context, _guards.new_mail(self._delivery))
            context.messages.extend(_guards.shown(self._step.shown))
            _step.set(self._step)

    def _begin_attempt(self, context: LLMCallHookContext) -> None:
        """CrewAI retries a task from its prompt, which the user's mail may have corrected."""
        task, prompt = context.task, context.messages[-1]
        # A task has its output once it has succeeded, and may then be run anew.
        attempt = task and (task.id, id(task.output))
        if not attempt or attempt != self._task:
            self._task, self._corrections = attempt, []
            self._delivery.begin_run()
        for block in self._corrections:
            prompt["content"] = _with_block(prompt["content"], block)

    def _end_blocked_step(self) -> None:
        """A step whose model call never came was blocked by another hook."""
        if (step := self._step) and not step.calling:
            self._take_back(step)
            self._delivery.refused("a hook of the agent blocked the request that held it")
            self._step = None

    def _take_back(self, step: _Step) -> None:
        with self._lock:
            shown, step.shown = step.shown, []
            step.passed_the_hooks &= _guards.take_back(self._delivery, shown, step.transcript)

    def _send(self, step: _Step, call: Call) -> Any:
        with self._lock:
            step.calling = self._step is step
        if not step.calling:
            return call.proceed()
        try:
            self._take_back(step)
            request = list(step.transcript)
            if step.passed_the_hooks:
                request = self._delivery.check(request)
            request = _readable(request, call.args[0])
            answer = call.proceed_with(*_MESSAGES, list(request))
            if answer:
                step.transcript[:] = request
                self._corrections += [block for block in self._delivery.blocks if block.from_user]
                self._delivery.answered()
            else:
                self._delivery.failed(EmptyLLMResponseError(call.args[0].model))
            return answer
        except BaseException as error:
            self._delivery.failed(error)
            raise
        finally:
            self._step = None


def split_mail(messages: Iterable[Any], mailbox: Mailbox) -> list[Any]:
    """A transcript for a chat UI: each message without its mail, and then that mail as `ReadMail`.

    `messages` are those of a task's output. A block stays as text if a hook has rewritten it, or if
    `mailbox`'s log no longer has its messages.
    """
    return logged.split_mail(messages, logged.Delivered(mailbox))


def _with_block(content: str | list[Any] | None, block: Block) -> str | list[Any]:
    images = _images.chat_parts(block.images)
    if not isinstance(content, str):
        return [*(content or []), {"type": "text", "text": block.text}, *images]
    text = block.append_to(content)
    return [{"type": "text", "text": text}, *images] if images else text


def _readable(messages: list[Any], llm: Any) -> list[Any]:
    """With the mail's images as this model's client takes them, or without them."""
    if not any(map(_images.has_images, messages)):
        return messages
    has_other_parts = not llm.is_litellm and llm.provider in _PROVIDERS_WITH_OTHER_PARTS
    if has_other_parts or not llm.supports_multimodal():
        return _images.text_only(messages)
    if getattr(llm, "api", None) != "responses":
        return messages
    return [
        {**it, "content": list(map(_responses_part, it["content"]))}
        if _images.has_images(it)
        else it
        for it in messages
    ]


def _responses_part(part: dict[str, Any]) -> dict[str, Any]:
    if part.get("type") == "image_url":
        return {"type": "input_image", "image_url": part["image_url"]["url"]}
    return {**part, "type": "input_text"} if part.get("type") == "text" else part


def _moment(context: LLMCallHookContext) -> Literal["tools", "prompt", "no_result"]:
    roles = [message["role"] for message in context.messages]
    if roles[-1] == "tool":
        return "tools"
    return "prompt" if context.iterations == 0 and roles[-1] == "user" else "no_result"


def _step_of(call: Call) -> _Step | None:
    step = _step.get()
    return step if step and call.argument(*_MESSAGES) is step.transcript else None


def _call(call: Call) -> Any:
    # A hook may itself show the transcript to a model, such as a moderator.
    if not model_call_hooks_already_dispatched() or not (step := _step_of(call)):
        return call.proceed()
    _step.set(None)
    return step.hooks._send(step, call)


def _summarize(call: Call) -> Any:
    """The summariser must not stand in for the model that has yet to read the mail."""
    if step := _step_of(call):
        step.hooks._take_back(step)
    return call.proceed()
