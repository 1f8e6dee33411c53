"""OpenAI Agents SDK: a `RunConfig` that delivers mail with each model call.

The config's `call_model_input_filter` tells which calls are ours. The mail goes in when the model is
called, so each retry takes it anew and each outcome is seen. The SDK does not keep such an edit, so
the mailbox puts every block back, and the user's mail is also added to the run's own history.
"""

import inspect
from collections.abc import AsyncGenerator, AsyncIterator, Iterable
from contextvars import ContextVar
from dataclasses import dataclass, replace
from types import TracebackType
from typing import Any

from drift_guard._extras import needs_extra

with needs_extra("openai-agents"):
    from agents import (
        Agent,
        InputGuardrailTripwireTriggered,
        Model,
        ModelBehaviorError,
        ModelProvider,
        RunConfig,
        RunContextWrapper,
        Runner,
    )
    from agents.run import CallModelData, ModelInputData

from drift_guard import Delivery, Mailbox, _guards, _images
from drift_guard._asyncio import offload
from drift_guard._history import logged
from drift_guard._history.openai_agents import History, as_items
from drift_guard._intercept import Call, intercept

__all__ = ["DriftGuardRun", "split_mail"]

_INPUT = 2, "input"


@dataclass
class _Step:
    """One turn of the agent's loop, from the filter to the model's answer."""

    run: "DriftGuardRun"
    data: CallModelData[Any]
    last_item: object
    calling: bool = False
    answered: bool = False


_step: ContextVar[_Step | None] = ContextVar("drift_guard.openai_agents", default=None)


class DriftGuardRun:
    """A context manager around one run, for `with` or `async with`. It gives the `RunConfig`.

    Mail goes to `agents` and to those that they hand off to, never to an agent that runs as a
    tool. `run_config` is a config of your own to start from. If one mailbox serves several
    conversations, name each with `conversation`. Turn `images` off for a model that takes none.
    """

    def __init__(
        self,
        mailbox: Mailbox,
        agent: Agent[Any],
        *agents: Agent[Any],
        run_config: RunConfig | None = None,
        conversation: str = "",
        images: bool = True,
    ) -> None:
        self._mailbox, self._images = mailbox, images
        self._readers = _with_handoffs([agent, *agents])
        self._config = run_config or RunConfig()
        self._delivery = _delivery(mailbox, conversation)
        self._first_agent, self._history = agent, History(None)
        intercept(Runner, "run", _run)
        intercept(Runner, "run_sync", _run_sync)
        intercept(Runner, "run_streamed", _run_sync)

    def __enter__(self) -> RunConfig:
        provider = _Provider(self._config.model_provider)
        return replace(self._config, call_model_input_filter=self._filter, model_provider=provider)

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._delivery.stop()

    async def __aenter__(self) -> RunConfig:
        return self.__enter__()

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.__exit__(kind, error, traceback)

    async def _filter(self, data: CallModelData[Any]) -> ModelInputData:
        request = await self._own_filter(data)
        # An agent that runs as a tool inherits this config.
        if data.agent.name in self._readers:
            for model in (self._config.model, data.agent.model):
                if isinstance(model, Model):
                    _intercept_model(model)
            _step.set(_Step(self, data, request.input[-1] if request.input else None))
        return request

    async def _own_filter(self, data: CallModelData[Any]) -> ModelInputData:
        if not (own_filter := self._config.call_model_input_filter):
            return data.model_data
        filtered = own_filter(data)
        return await filtered if inspect.isawaitable(filtered) else filtered

    async def _request(self, step: _Step, items: list[Any]) -> list[Any]:
        request = await self._with_mail(step, items)
        return request if self._images else _images.text_only(request)

    async def _with_mail(self, step: _Step, items: list[Any]) -> list[Any]:
        delivery = self._delivery
        if self._history.begins_a_conversation(items):
            # It must not get an old one's mail for having its prompt.
            await offload(self._mailbox, delivery.forget)
        if self._history.has_mail(items):
            items = await offload(self._mailbox, lambda: self._history.merge(items, delivery))
        request = await delivery.before_async(items)
        if not delivery.blocks:
            return request
        await self._check_guardrails(step.data)
        if not self._config.call_model_input_filter:
            return request
        # The mail alone: the filter has had the rest, and may count on its length.
        mail = _guards.new_mail(delivery)
        shown = replace(step.data.model_data, input=_guards.shown(mail))
        filtered = await self._own_filter(replace(step.data, model_data=shown))
        if _guards.take_back(delivery, mail, list(filtered.input)):
            return await delivery.check_async(items)
        return await offload(self._mailbox, lambda: delivery.restore(items))

    async def _check_guardrails(self, data: CallModelData[Any]) -> None:
        """Runs on the user's mail the input guardrails that ran on the user's prompt."""
        if not (blocks := [block for block in self._delivery.blocks if block.from_user]):
            return
        checks = [
            (self._first_agent, guardrail) for guardrail in self._config.input_guardrails or []
        ]
        checks += [(self._first_agent, it) for it in self._first_agent.input_guardrails]
        if self._config.run_handoff_input_guardrails and data.agent is not self._first_agent:
            checks += [(data.agent, guardrail) for guardrail in data.agent.input_guardrails]
        for agent, guardrail in checks:
            context = RunContextWrapper(data.context)
            result = await guardrail.run(agent, as_items(blocks), context)
            if result.output.tripwire_triggered:
                self._delivery.refused(f"the input guardrail {guardrail.get_name()} tripped")
                raise InputGuardrailTripwireTriggered(result)

    async def _answered(self, step: _Step) -> None:
        step.answered = True
        mail = [block for block in self._delivery.blocks if block.from_user]
        self._delivery.answered()
        await self._history.add_mail(mail, step.data)

    def _failed(self, step: _Step, error: BaseException) -> None:
        if not step.answered:
            self._delivery.failed(error)
            # The SDK may try again.
            step.calling = False


def split_mail(items: Iterable[Any], mailbox: Mailbox, *, conversation: str = "") -> list[Any]:
    """A history for a chat UI: each item without its mail, and then that mail as `ReadMail`.

    `items` are a session's, or a result's `to_input_list()`. A block stays as text if a filter has
    rewritten it, or if `mailbox`'s log no longer has its messages.
    """
    with_all_mail = History(None).merge(list(items), _delivery(mailbox, conversation))
    return logged.split_mail(with_all_mail, logged.Delivered(mailbox))


def _delivery(mailbox: Mailbox, conversation: str) -> Delivery:
    return Delivery(
        mailbox,
        f"openai-agents:{conversation}",
        put_back=True,
        format="openai-responses",
        # For a Chat Completions model, the SDK drops the images in a tool's result.
        _images_beside_results=True,
    )


class _Provider(ModelProvider):
    """Sees the models that agents give by name."""

    def __init__(self, provider: ModelProvider) -> None:
        self._provider = provider

    def get_model(self, model_name: str | None) -> Model:
        model = self._provider.get_model(model_name)
        _intercept_model(model)
        return model

    async def aclose(self) -> None:
        await self._provider.aclose()


def _intercept_model(model: Model) -> None:
    intercept(type(model), "get_response", _get_response)
    intercept(type(model), "stream_response", _stream_response)


def _step_of(call: Call) -> _Step | None:
    """A model that calls another, or a run that follows a failed one, finds a step not its own."""
    step, items = _step.get(), call.argument(*_INPUT)
    if step is None or step.calling or not isinstance(items, list):
        return None
    return step if any(item is step.last_item for item in items or [None]) else None


async def _get_response(call: Call) -> Any:
    if not (step := _step_of(call)):
        return await call.proceed()
    step.calling, run = True, step.run
    try:
        request = await run._request(step, call.argument(*_INPUT))
        response = await call.proceed_with(*_INPUT, request)
    except BaseException as error:
        run._failed(step, error)
        raise
    if response.output:
        await run._answered(step)
        run._history.add_output(response.output)
    else:
        run._failed(step, ModelBehaviorError("the model's answer was empty"))
    return response


def _stream_response(call: Call) -> Any:
    step = _step_of(call)
    return _stream(step, call) if step else call.proceed()


async def _stream(step: _Step, call: Call) -> AsyncIterator[Any]:
    step.calling, run, began, events = True, step.run, False, None
    try:
        events = call.proceed_with(*_INPUT, await run._request(step, call.argument(*_INPUT)))
        async for event in events:
            whole = event.type == "response.completed"
            began |= event.type.startswith("response.output_")
            began |= whole and bool(event.response.output)
            # Without a session, a cut answer takes the run's transcript with it.
            if began and not step.answered and (whole or run._history.has_session):
                await run._answered(step)
            if whole:
                run._history.add_output(event.response.output)
            yield event
        run._failed(step, ModelBehaviorError("the stream ended with no answer"))
    except BaseException as error:
        run._failed(step, error)
        raise
    finally:
        if isinstance(events, AsyncGenerator):
            await events.aclose()


def _begin(call: Call) -> History | None:
    """If a `Runner` is starting one of our runs: its history."""
    hook = getattr(call.argument(6, "run_config"), "call_model_input_filter", None)
    run, agent = getattr(hook, "__self__", None), call.argument(1, "starting_agent")
    if not isinstance(run, DriftGuardRun) or agent.name not in run._readers:
        return None
    run._delivery.begin_run()
    run._first_agent, run._history = agent, History(call.argument(10, "session"))
    return run._history


async def _run(call: Call) -> Any:
    history, result = _begin(call), await call.proceed()
    if history:
        history.attach(result)
    return result


def _run_sync(call: Call) -> Any:
    """Also for a streamed run, which returns at once with a result that grows."""
    history, result = _begin(call), call.proceed()
    if history:
        history.attach(result)
    return result


def _with_handoffs(agents: Iterable[Agent[Any]]) -> set[str]:
    """The names of `agents` and of all that a run can pass to from them."""
    names, seen, waiting = set(), set(), list(agents)
    while waiting:
        agent = waiting.pop()
        if id(agent) not in seen:
            seen.add(id(agent))
            names.add(agent.name)
            names.update(h.agent_name for h in agent.handoffs if not isinstance(h, Agent))
            waiting += [h for h in agent.handoffs if isinstance(h, Agent)]
    return names
