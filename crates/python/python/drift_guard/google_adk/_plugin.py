"""The plugin, which tells the life cycle where a run and each of its steps begin and end."""

import asyncio
import weakref
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from google.adk.agents import BaseAgent, InvocationContext
from google.adk.agents.callback_context import CallbackContext
from google.adk.events import Event
from google.adk.models.llm_request import LlmRequest
from google.adk.plugins import BasePlugin
from google.adk.tools.agent_tool import AgentTool
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.tool_context import ToolContext

from drift_guard._delivery import Delivery
from drift_guard._mailbox import Mailbox, Mailboxes, check_mail
from drift_guard.google_adk._contents import with_results
from drift_guard.google_adk._model import watch
from drift_guard.google_adk._session import View, has_new_prompt
from drift_guard.google_adk._step import Step


@dataclass(eq=False)
class _Run:
    mail: Mailbox | Mailboxes
    delivery: Delivery
    has_prompt: bool
    is_first_step: bool = True
    is_over: bool = False
    view: View = field(default_factory=View)
    step: Step | None = None

    def close_step(self, error: BaseException | None) -> None:
        step, self.step = self.step, None
        if step:
            step.close(error)


# The tool calls that this code is part of, each with its run.
_tool_calls: ContextVar[tuple[tuple[_Run, BaseTool], ...]] = ContextVar(
    "drift_guard.google_adk", default=()
)


class DriftGuardPlugin(BasePlugin):
    """Delivers mail before each model request. It may stand anywhere in the list of plugins.

    With `Mailboxes`, each session id has its own mailbox. Turn `images` off for a model that takes
    none.
    """

    def __init__(self, mail: Mailbox | Mailboxes, *, images: bool = True) -> None:
        check_mail(mail)
        super().__init__("drift_guard")
        self._mail, self._images = mail, images
        self._runs: dict[tuple[int, str], _Run] = {}

    async def before_run_callback(self, *, invocation_context: InvocationContext) -> None:
        context, session = invocation_context, invocation_context.session
        # First, so that every other plugin sees the mail, and none can keep a moment from us.
        manager = context.plugin_manager
        manager.plugins = [self, *(plugin for plugin in manager.plugins if plugin is not self)]
        if self._is_subagent(session.id):
            return
        mailbox = self._mail if isinstance(self._mail, Mailbox) else self._mail[session.id]
        name = f"google-adk:{session.app_name}:{session.user_id}:{session.id}"
        run = _Run(self._mail, Delivery(mailbox, name), has_new_prompt(context))
        run.view.show_mail(session.events)
        self._runs[_key(context)] = run
        # No callback says that a run was cancelled.
        weakref.finalize(session, self._runs.pop, _key(context), None)

    def _is_subagent(self, session_id: str) -> bool:
        """An `AgentTool` runs its agent with its parent's plugins, in a session that is thrown away."""
        has_one_mailbox = isinstance(self._mail, Mailbox)
        return any(
            has_one_mailbox
            or isinstance(tool, AgentTool)
            or run.delivery.mailbox.name == session_id
            for run, tool in _tool_calls.get()
            if run.mail is self._mail and not run.is_over
        )

    def _reader(self, context: InvocationContext) -> _Run | None:
        """The run, if its agent is the one that the user talks to. Parallel agents and delegated
        tasks are on a branch, and a live connection has no requests."""
        run, config = self._runs.get(_key(context)), context.run_config
        is_live = context.live_request_queue is not None or (config and config.support_cfc)
        is_in_a_tool = any(caller is run for caller, _ in _tool_calls.get())
        return None if context.branch or is_live or is_in_a_tool else run

    async def before_tool_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: ToolContext
    ) -> None:
        # Each call is a task of its own, so this lasts no longer than the call.
        if run := self._runs.get(_key(tool_context)):
            _tool_calls.set((*_tool_calls.get(), (run, tool)))

    async def before_agent_callback(
        self, *, agent: BaseAgent, callback_context: CallbackContext
    ) -> None:
        if run := self._reader(context := callback_context.get_invocation_context()):
            run.view.show_mail(context.session.events, hide_turns=_sees_one_turn(agent))

    async def before_model_callback(
        self, *, callback_context: CallbackContext, llm_request: LlmRequest
    ) -> None:
        if not (run := self._reader(context := callback_context.get_invocation_context())):
            return
        llm_request.contents = run.view.restored(
            context.session.events, llm_request.contents, hide_turns=_sees_one_turn(context.agent)
        )
        if run.step and not run.step.is_over and (run.step.is_calling or not run.step.was_tried):
            return  # A workflow runs two nodes at once, and has given them no branches.
        run.close_step(None)
        run.step = Step(run.delivery, context, llm_request)
        watch(run.step)
        is_first, run.is_first_step = run.is_first_step, False
        await run.step.show_mail(is_first and run.has_prompt, is_first, self._images)

    async def on_event_callback(
        self, *, invocation_context: InvocationContext, event: Event
    ) -> None:
        run = self._runs.get(_key(invocation_context))
        if run and event.content and event.get_function_responses():
            # In place and before it is saved: to return an event would skip the other plugins.
            event.content = with_results(event.content, run.delivery.remove_look_alikes)
        if not (run and (step := run.step)) or event.partial or event.branch:
            return
        agent = step.context.agent
        # The step's response has come, from the model or from a callback.
        if agent and event.author == agent.name and (step.is_over or not step.was_tried):
            run.close_step(None)
            run.view.show_mail(step.context.session.events, hide_turns=_sees_one_turn(agent))

    async def after_agent_callback(
        self, *, agent: BaseAgent, callback_context: CallbackContext
    ) -> None:
        is_cancelled = (task := asyncio.current_task()) and task.cancelling()
        self._end_agent(callback_context, asyncio.CancelledError() if is_cancelled else None)

    async def on_agent_error_callback(
        self, *, agent: BaseAgent, callback_context: CallbackContext, error: Exception
    ) -> None:
        self._end_agent(callback_context, error)

    def _end_agent(self, callback_context: CallbackContext, error: BaseException | None) -> None:
        if not (run := self._reader(context := callback_context.get_invocation_context())):
            return
        if run.step and run.step.context.agent is context.agent:
            run.close_step(error)
        if isinstance(error, asyncio.CancelledError) and not run.step:
            run.delivery.stop()

    async def after_run_callback(self, *, invocation_context: InvocationContext) -> None:
        self._end_run(invocation_context)

    async def on_run_error_callback(
        self, *, invocation_context: InvocationContext, error: Exception
    ) -> None:
        self._end_run(invocation_context)

    def _end_run(self, context: InvocationContext) -> None:
        if run := self._runs.pop(_key(context), None):
            run.is_over = True
            run.close_step(asyncio.CancelledError())
            run.delivery.stop()
            # For the compaction that may follow.
            run.view.show_mail(context.session.events)


def _key(context: InvocationContext | ToolContext) -> tuple[int, str]:
    """A run that resumes another has the same invocation id, but its own copy of the session."""
    return id(context.session), context.invocation_id


def _sees_one_turn(agent: object) -> bool:
    is_node = getattr(agent, "mode", None) == "single_turn"
    return is_node or getattr(agent, "include_contents", None) == "none"
