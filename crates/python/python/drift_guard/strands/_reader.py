"""One agent's hooks, which tell the life cycle where a run and each of its steps begin and end."""

from collections.abc import AsyncGenerator
from dataclasses import dataclass, field
from math import inf

from strands import Agent
from strands.hooks import (
    AfterInvocationEvent,
    AfterModelCallEvent,
    AgentInitializedEvent,
    BeforeInvocationEvent,
    BeforeModelCallEvent,
    MessageAddedEvent,
)
from strands.middleware import (
    ExecuteToolContext,
    ExecuteToolStage,
    InvokeModelContext,
    InvokeModelStage,
    MiddlewareNext,
    TypedEvent,
)
from strands.types.content import Messages

from drift_guard._asyncio import offload
from drift_guard._delivery import Delivery
from drift_guard._mailbox import Mailbox, Mailboxes
from drift_guard._moments import wake_blocks
from drift_guard._tracked import holds
from drift_guard._types import At
from drift_guard.strands import _guards, _messages, _notes, _subagents
from drift_guard.strands._history import History
from drift_guard.strands._messages import Mail
from drift_guard.strands._step import Step
from drift_guard.strands._team import Team
from drift_guard.strands._wake import Wake

_FIRST, _LAST = -inf, inf


@dataclass(frozen=True)
class Options:
    mail: Mailbox | Mailboxes
    images: bool
    prompt_hooks: bool


@dataclass
class _Run:
    delivery: Delivery
    team: Team | None
    # Whether the model has yet to answer the prompt.
    has_prompt: bool
    step: Step | None = None
    # Whether `step` is that of an extra turn, whose model call has yet to begin.
    is_waking: bool = False
    ends_with_an_answer: bool = False
    # What it has read of its team's `users_mail`.
    known: list[Mail] = field(default_factory=list)


class Reader:
    """It holds no reference to its agent."""

    def __init__(self, agent: Agent, options: Options) -> None:
        self._options, self._history = options, History()
        self._teams: list[Team] = []
        self._run: _Run | None = None
        self._wake: Wake | None = None
        self._sees_requests = False
        agent.add_hook(self._restored, AgentInitializedEvent, order=_LAST)
        agent.add_hook(self._begin, BeforeInvocationEvent, order=_FIRST)
        agent.add_hook(self._wake_was_guarded, BeforeInvocationEvent, order=_LAST)
        agent.add_hook(self._before_call, BeforeModelCallEvent, order=_FIRST)
        agent.add_hook(self._after_call, AfterModelCallEvent, order=_FIRST)
        agent.add_hook(self._before_saving, MessageAddedEvent, order=_FIRST)
        agent.add_hook(self._after_saving, MessageAddedEvent, order=_LAST)
        agent.add_hook(self._before_end, AfterInvocationEvent, order=_FIRST)
        agent.add_hook(self._end, AfterInvocationEvent, order=_LAST)
        agent.add_middleware(InvokeModelStage.Input, self._before_middleware)
        agent.add_middleware(ExecuteToolStage, self._call_tool)

    def join(self, team: Team) -> None:
        """An agent that has a mailbox of its own keeps it."""
        if team.mail is self._options.mail:
            self._teams.append(team)

    @property
    def _team(self) -> Team | None:
        """Of nested teams the outermost, which was built last."""
        return next((team for team in reversed(self._teams) if team.is_running), None)

    @property
    def _step(self) -> Step | None:
        return self._run.step if self._run else None

    def _mailbox(self, agent: Agent) -> Mailbox:
        mail, team = self._options.mail, self._team
        return mail if isinstance(mail, Mailbox) else mail[team.name if team else agent.session_id]

    def _restored(self, event: AgentInitializedEvent) -> None:
        self._history.last_saved = next(reversed(event.agent.messages), None)

    def _begin(self, event: BeforeInvocationEvent) -> None:
        agent, run = event.agent, self._run
        # Only `Agent.structured_output()` has no context. It goes round the agent's loop.
        if event.invocation_context is None:
            return
        if self._wake and self._wake.begins_with(event):
            return
        self._wake = None
        if run:
            self._stop(run)
        if not self._sees_requests:
            # Only now, so that it stands inside the middleware that was added after the plugin.
            agent.add_middleware(InvokeModelStage, self._call_model)
            self._sees_requests = True
        if not _subagents.is_a_parents(mailbox := self._mailbox(agent)):
            delivery = Delivery(mailbox, f"strands:{agent.session_id}:{agent.agent_id}")
            self._run = _Run(delivery, self._team, has_prompt=bool(event.messages))

    def _wake_was_guarded(self, event: BeforeInvocationEvent) -> None:
        wake, self._wake = self._wake, None
        if wake:
            wake.was_guarded(event)

    async def _before_call(self, event: BeforeModelCallEvent) -> None:
        if not (run := self._run):
            return
        history = event.agent.messages
        if not (step := run.step) or not run.is_waking:
            self._close_step(run, history)
            if not (at := _boundary(run, history)):
                return
            await run.delivery.take_async(at)
            step = run.step = Step(run.delivery, self._history, self._options.images)
            if mail := [it for it in step.mail if it.block.from_user]:
                guarded = await _guards.ask_prompt_guards(event, mail, self._options.prompt_hooks)
                step.obey(guarded, mail)
                event.cancel = guarded.cancel
        run.is_waking = False
        if run.team:
            run.team.has_new_task = False
            step.passed_on = _unknown(run.team.users_mail, run.known, history)
        step.show(history)

    def _before_middleware(self, context: InvokeModelContext) -> InvokeModelContext:
        return self._step.show_to_middleware(context) if self._step else context

    def _call_model(
        self, context: InvokeModelContext, send: MiddlewareNext[InvokeModelContext, TypedEvent]
    ) -> AsyncGenerator[TypedEvent, None]:
        return self._step.call(context, send) if self._step else send(context)

    def _after_call(self, event: AfterModelCallEvent) -> None:
        if step := self._step:
            step.report_if_unsent(event.exception)
            step.hide(event.agent.messages)

    def _before_saving(self, event: MessageAddedEvent) -> None:
        """The results of background tasks join the last message after the hooks of a call have run."""
        self._history.last_saved = event.message
        if self._run and _messages.has_results(event.message):
            _messages.edit_results(event.message, self._run.delivery.remove_look_alikes)
        if step := self._step:
            step.hide(event.agent.messages)

    def _after_saving(self, event: MessageAddedEvent) -> None:
        if not (run := self._run) or event.message["role"] != "assistant":
            return
        run.ends_with_an_answer = False
        if run.step and run.step.was_read:
            self._close_step(run, event.agent.messages)

    def _close_step(self, run: _Run, history: Messages) -> None:
        step, run.step, run.is_waking = run.step, None, False
        run.ends_with_an_answer = bool(step and step.was_read)
        if not step:
            return
        step.close(history)
        if step.was_read:
            run.has_prompt = False
            read = [] if step.has_mail_left_out else [it for it in step.mail if it.block.from_user]
            if run.team:
                run.known += [*step.passed_on, *read]
                run.team.users_mail += read

    def _call_tool(
        self, context: ExecuteToolContext, call: MiddlewareNext[ExecuteToolContext, TypedEvent]
    ) -> AsyncGenerator[TypedEvent, None]:
        assert isinstance(context.agent, Agent)
        return _subagents.as_a_tool_call(self._mailbox(context.agent), call(context))

    def _before_end(self, event: AfterInvocationEvent) -> None:
        if self._run and self._run.step and event.invocation_context:
            self._close_step(self._run, event.agent.messages)

    async def _end(self, event: AfterInvocationEvent) -> None:
        if not (run := self._run) or not event.invocation_context:
            return
        is_paused = event.result and event.result.stop_reason in ("interrupt", "checkpoint")
        if run.team or is_paused:
            self._run = None
        # A subagent's answer to the mail would replace its report.
        elif not _has_its_answer(run, event) or _subagents.has_a_parent():
            self._stop(run)
        else:
            self._run = None
            await self._apply_leftover(run, event)

    async def _apply_leftover(self, run: _Run, event: AfterInvocationEvent) -> None:
        delivery = run.delivery
        ends_with_result = any(map(_messages.has_results, event.agent.messages[-1:]))
        blocks = await offload(
            delivery.mailbox,
            lambda: wake_blocks(delivery, ends_with_result),
            lambda _: delivery.failed(),
        )
        if not blocks:
            return
        run.step, run.is_waking = Step(delivery, self._history, self._options.images), True
        self._run, self._wake = run, Wake(event, run.step, give_up=lambda: self._stop(run))

    def _stop(self, run: _Run) -> None:
        if self._run is run:
            self._run = None
            run.delivery.stop()


def _boundary(run: _Run, history: Messages) -> At | None:
    if not history or history[-1]["role"] != "user":
        # A prompt that ends in the model's role is a prefill.
        return None if run.has_prompt else "answer"
    if _messages.has_results(history[-1]):
        # If a hook asks for another answer, new mail goes after the mail that was read.
        return "no_result" if _notes.notes_in(history[-1]) else "tools"
    is_new = run.team.has_new_task if run.team else run.has_prompt
    return "prompt" if is_new else "no_result"


def _unknown(mail: list[Mail], known: list[Mail], history: Messages) -> list[Mail]:
    """A member's history may be from before an interrupt, or from an earlier visit to its node."""
    new = [it for it in mail if it not in known]
    texts = [text for message in history for text in _messages.texts(message["content"])]
    parts = (
        part for message in history if message["role"] == "user" for part in message["content"]
    )
    said = [_messages.text_of(part) or "" for part in parts]
    return [
        it
        for it in new
        if not any(holds(text, it.block.text) for text in (said if it.block.is_bare else texts))
    ]


def _has_its_answer(run: _Run, event: AfterInvocationEvent) -> bool:
    """Whether the model has ended the run, and not a hook, a limit, a cancel or an error."""
    if event.result is None or event.resume is not None or not run.ends_with_an_answer:
        return False
    is_text = event.result.stop_reason in ("end_turn", "stop_sequence")
    return is_text or event.result.structured_output is not None
