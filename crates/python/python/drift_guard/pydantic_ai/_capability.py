"""The capability, which tells the life cycle where a run and each of its steps begin and end."""

from __future__ import annotations

import asyncio
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic_ai import (
    AgentRunResult,
    CallToolsNode,
    DeferredToolRequests,
    ModelRequestNode,
    RunContext,
    UserPromptNode,
)
from pydantic_ai.capabilities import (
    AbstractCapability,
    AgentNode,
    CapabilityOrdering,
    NodeResult,
    WrapModelRequestHandler,
    WrapRunHandler,
)
from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse, UserPromptPart
from pydantic_ai.models import Model, ModelRequestContext
from pydantic_ai.output import PendingModelResponse
from pydantic_graph import End

from drift_guard._asyncio import offload
from drift_guard._delivery import Delivery
from drift_guard._mailbox import Mailbox, Mailboxes, check_mail
from drift_guard._moments import wake_blocks
from drift_guard._types import At
from drift_guard.pydantic_ai import _notes, _parts
from drift_guard.pydantic_ai._model import WatchedModel
from drift_guard.pydantic_ai._step import Step, receipt_of, settled

# The runs that this code is part of. One that a tool starts is inside its parent.
_runs: ContextVar[tuple[DriftGuardCapability, ...]] = ContextVar("drift_guard.runs", default=())


@dataclass
class DriftGuardCapability(AbstractCapability[Any]):
    """Delivers mail before each model request. It may stand anywhere in the list of capabilities.

    With `Mailboxes`, each `conversation_id` has its own mailbox. Turn `images` off for a model
    that takes none.
    """

    mail: Mailbox | Mailboxes
    images: bool = field(default=True, kw_only=True)
    # These are set on a run's own copy. It reads its mailbox while it lasts, unless it is a subagent.
    _delivery: Delivery = field(init=False, repr=False, compare=False)
    _reads: str | None = field(default=None, init=False, repr=False, compare=False)
    _step: Step | None = field(default=None, init=False, repr=False, compare=False)
    _notes: dict[str, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        check_mail(self.mail)
        # It adds no tool or instruction, and mail cannot wait for the model to load it.
        self.defer_loading = False

    @classmethod
    def get_serialization_name(cls) -> None:
        """A mailbox cannot be written in an agent's spec."""

    def get_ordering(self) -> CapabilityOrdering:
        """So that every guard and history processor sees the mail."""
        return CapabilityOrdering(position="outermost")

    def get_wrapper_model(self, model: Model) -> Model | None:
        return WatchedModel(model, self._step) if self._step else None

    async def for_run(self, ctx: RunContext[Any]) -> DriftGuardCapability:
        return replace(self)

    async def wrap_run(
        self, ctx: RunContext[Any], *, handler: WrapRunHandler
    ) -> AgentRunResult[Any]:
        name = str(ctx.conversation_id)
        mailbox = self.mail if isinstance(self.mail, Mailbox) else self.mail[name]
        parents = _runs.get()
        if any(run.mail is self.mail and run._reads == mailbox.name for run in parents):
            return await handler()
        with Delivery(mailbox, f"pydantic-ai:{name}") as self._delivery:
            await self._settle_saved_mail(ctx.messages)
            _notes.keep(self._notes, ctx.messages)
            self._reads = mailbox.name
            _runs.set((*(run for run in parents if run._reads), self))
            try:
                return await handler()
            finally:
                self._reads = None
                # The run ended before the request of a wake was made.
                self._close_step(asyncio.CancelledError())

    async def _settle_saved_mail(self, history: list[ModelMessage]) -> None:
        """The history may have been saved in the middle of a step."""
        for index, message in reversed(list(enumerate(history))):
            if isinstance(message, ModelResponse):
                return
            if receipt := receipt_of(message):
                # While the store is down it stays, since a repeat is better than a loss.
                was_read = await self._delivery.was_read_async(receipt) is not False
                request = settled(message, was_read)
                history[index : index + 1] = [request] if request.parts else []

    async def wrap_model_request(
        self,
        ctx: RunContext[Any],
        *,
        request_context: ModelRequestContext,
        handler: WrapModelRequestHandler,
    ) -> ModelResponse:
        request = request_context.messages[-1]
        # A request that resumes a suspended response has no place for mail.
        if self._reads and not self._step and isinstance(request, ModelRequest):
            blocks = await self._delivery.take_async(at=_boundary(request, ctx.run_step))
            self._step = Step(self._delivery, blocks, request, self.images)
        if self._step:
            self._step.history = ctx.messages
        try:
            response = await handler(request_context)
        except BaseException as error:
            self._close_step(error)
            raise
        self._close_step(None)
        return response

    def _close_step(self, error: BaseException | None) -> None:
        step, self._step = self._step, None
        if step:
            step.close(error)
            _notes.keep(self._notes, step.history)

    async def after_node_run(
        self, ctx: RunContext[Any], *, node: AgentNode[Any], result: NodeResult[Any]
    ) -> NodeResult[Any]:
        if not self._reads:
            return result
        _notes.keep(self._notes, ctx.messages)
        if isinstance(node, UserPromptNode) and _has_nothing_to_say(result):
            blocks = await self._delivery.take_async(at="answer")
        elif isinstance(node, CallToolsNode) and _is_over(result):
            ends_with_result = isinstance(ctx.messages[-1], ModelRequest)
            blocks = await offload(
                self._delivery.mailbox,
                lambda: wake_blocks(self._delivery, ends_with_result),
                lambda _: self._delivery.failed(),
            )
        else:
            return result
        if not blocks:
            return result
        if not isinstance(result, ModelRequestNode):
            result = ModelRequestNode(ModelRequest([]))
        self._step = Step(self._delivery, blocks, result.request, self.images)
        return result


def _boundary(request: ModelRequest, run_step: int) -> At:
    if run_step <= 1 and any(isinstance(part, UserPromptPart) for part in request.parts):
        return "prompt"
    return "tools" if _parts.last_result(request.parts) else "no_result"


def _has_nothing_to_say(first: NodeResult[Any]) -> bool:
    """Whether the run was started with no prompt, and has no tool calls to go on with."""
    if isinstance(first, CallToolsNode):
        return not first.model_response.tool_calls
    return isinstance(first, ModelRequestNode) and not first.request.parts


def _is_over(result: NodeResult[Any]) -> bool:
    """A pause for an approval or a background response is not the end of the run."""
    paused = DeferredToolRequests | PendingModelResponse
    return isinstance(result, End) and not isinstance(result.data.output, paused)
