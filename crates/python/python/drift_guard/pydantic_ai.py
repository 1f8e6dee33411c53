"""Pydantic AI: a capability that delivers mail."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

from pydantic_ai import AgentRunResult, DeferredToolRequests, ModelRequestNode, RunContext
from pydantic_ai.capabilities import (
    AbstractCapability,
    AgentNode,
    NodeResult,
    WrapModelRequestHandler,
    WrapRunHandler,
)
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestContext
from pydantic_ai.output import PendingModelResponse
from pydantic_graph import End

from drift_guard._asyncio import commit_soon, offload
from drift_guard._mailbox import Mailbox, Mailboxes, check_mail, despite_an_outage, wakes
from drift_guard._native import Batch

__all__ = ["DriftGuardCapability"]

_RECEIPT_KEY = "drift_guard_receipt"


@dataclass
class DriftGuardCapability(AbstractCapability[Any]):
    """Delivers mail before each model request. List it after capabilities that rewrite history.

    With `Mailboxes`, each `conversation_id` has its own mailbox.
    """

    mail: Mailbox | Mailboxes
    # On a run's own copy: the batch that the model has yet to answer.
    _unanswered: Batch | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        check_mail(self.mail)

    @classmethod
    def get_serialization_name(cls) -> None:
        """A mailbox cannot be written in an agent's spec."""

    async def for_run(self, ctx: RunContext[Any]) -> DriftGuardCapability:
        return replace(self)

    def _mailbox(self, ctx: RunContext[Any]) -> Mailbox:
        return self.mail if isinstance(self.mail, Mailbox) else self.mail[str(ctx.conversation_id)]

    async def wrap_run(
        self, ctx: RunContext[Any], *, handler: WrapRunHandler
    ) -> AgentRunResult[Any]:
        mailbox = self._mailbox(ctx)
        # The history may be that of a failed run, whose last mail was returned to the mailbox.
        if receipt := _newest_receipt(ctx.messages):
            with despite_an_outage(mailbox):
                await offload(mailbox, lambda: mailbox.settle(receipt))
        try:
            return await handler()
        finally:
            if self._unanswered:
                await offload(mailbox, self._unanswered.release)

    async def process_history(
        self, ctx: RunContext[Any], messages: list[ModelMessage]
    ) -> list[ModelMessage]:
        mailbox, request = self._mailbox(ctx), messages[-1]
        if self._unanswered or not isinstance(request, ModelRequest):
            return messages
        has_result = _last_result(request) is not None
        with despite_an_outage(mailbox):
            batch = await offload(
                mailbox, lambda: mailbox.take(tool_result=has_result), Batch.release
            )
            if batch:
                self._unanswered = batch
                return [*messages[:-1], _with_mail(request, batch)]
        return messages

    async def wrap_model_request(
        self,
        ctx: RunContext[Any],
        *,
        request_context: ModelRequestContext,
        handler: WrapModelRequestHandler,
    ) -> ModelResponse:
        response = await handler(request_context)
        if self._unanswered:
            commit_soon(self._mailbox(ctx), self._unanswered)
            self._unanswered = None
        return response

    async def after_node_run(
        self, ctx: RunContext[Any], *, node: AgentNode[Any], result: NodeResult[Any]
    ) -> NodeResult[Any]:
        # A pause for an approval or a background response is not the end of the run.
        paused = DeferredToolRequests | PendingModelResponse
        if not isinstance(result, End) or isinstance(result.data.output, paused):
            return result
        mailbox = self._mailbox(ctx)
        with despite_an_outage(mailbox):
            may_wake = await offload(mailbox, lambda: wakes(mailbox))
            if may_wake and (batch := (await mailbox.end_run_async()).wake):
                self._unanswered = batch
                return ModelRequestNode(_with_mail(ModelRequest([]), batch))
        return result


def _newest_receipt(messages: list[ModelMessage]) -> str | None:
    receipts = ((message.metadata or {}).get(_RECEIPT_KEY) for message in reversed(messages))
    return next(filter(None, receipts), None)


def _last_result(request: ModelRequest) -> ToolReturnPart | None:
    """The last tool result, unless files or a declared type keep text out of it."""
    last = next((p for p in reversed(request.parts) if isinstance(p, ToolReturnPart)), None)
    return None if last is None or last.files or last.tool_kind else last


def _with_mail(request: ModelRequest, batch: Batch) -> ModelRequest:
    parts, result = list(request.parts), _last_result(request)
    for block in batch.blocks:
        if result is not None and block.site == "tool_result_appendix":
            content = block.append_to(result.model_response_str(wrap_if_error=False))
            parts = [replace(result, content=content) if p is result else p for p in parts]
        else:
            parts.append(UserPromptPart(block.text))
    metadata = {**(request.metadata or {}), _RECEIPT_KEY: batch.receipt}
    return replace(request, parts=parts, metadata=metadata)
