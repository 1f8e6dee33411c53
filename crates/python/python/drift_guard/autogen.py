"""AutoGen AgentChat: a model context that delivers mail."""

from collections.abc import Mapping
from typing import Any

from autogen_core.model_context import (
    ChatCompletionContext,
    UnboundedChatCompletionContext,
)
from autogen_core.models import (
    AssistantMessage,
    FunctionExecutionResultMessage,
    LLMMessage,
    UserMessage,
)

from drift_guard._mailbox import Mailbox, despite_an_outage

__all__ = ["DriftGuardContext"]


class DriftGuardContext(ChatCompletionContext):
    """An agent's `model_context`, which delivers mail whenever it is read for a model call.

    `context` holds the messages, the mail included. By default it is unbounded.
    """

    def __init__(self, mailbox: Mailbox, context: ChatCompletionContext | None = None) -> None:
        super().__init__()
        self._mailbox = mailbox
        self._context = context or UnboundedChatCompletionContext()
        # A context cannot edit a message, so the newest stays here while mail may still join it.
        self._unread: LLMMessage | None = None

    async def add_message(self, message: LLMMessage) -> None:
        await self._pass_on()
        self._unread = message

    async def get_messages(self) -> list[LLMMessage]:
        if self._unread is not None and not isinstance(self._unread, AssistantMessage):
            with despite_an_outage(self._mailbox):
                await self._deliver()
        await self._pass_on()
        return await self._context.get_messages()

    async def _deliver(self) -> None:
        last = self._unread
        results = last.content if isinstance(last, FunctionExecutionResultMessage) else []
        async with self._mailbox.take_async(tool_result=bool(results)) as batch:
            for block in batch.blocks:
                if block.site == "tool_result_appendix":
                    content = block.append_to(results[-1].content)
                    results = [*results[:-1], results[-1].model_copy(update={"content": content})]
                    self._unread = FunctionExecutionResultMessage(content=results)
                else:
                    await self.add_message(UserMessage(content=block.text, source="drift_guard"))

    async def _pass_on(self) -> None:
        if self._unread is not None:
            await self._context.add_message(self._unread)
            self._unread = None

    async def clear(self) -> None:
        self._unread = None
        await self._context.clear()

    async def save_state(self) -> Mapping[str, Any]:
        await self._pass_on()
        return await self._context.save_state()

    async def load_state(self, state: Mapping[str, Any]) -> None:
        self._unread = None
        await self._context.load_state(state)
