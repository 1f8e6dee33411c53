"""AutoGen AgentChat: a model context that delivers mail.

A context is also read when no model call follows, and is not told of a call that fails. So the mail
goes in when a model client is called with what was read. Until such a call has been seen, the reader
may be one that has no AutoGen client: it gets the mail with each new message, and its answer counts.
"""

from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from contextvars import ContextVar
from typing import Any

from drift_guard._extras import needs_extra

with needs_extra("autogen"):
    from autogen_agentchat.utils import remove_images
    from autogen_core.model_context import (
        ChatCompletionContext,
        ChatCompletionContextState,
        UnboundedChatCompletionContext,
    )
    from autogen_core.models import (
        AssistantMessage,
        ChatCompletionClient,
        LLMMessage,
        SystemMessage,
        UserMessage,
    )

from drift_guard import Block, Delivery, Mailbox
from drift_guard._history.autogen import (
    SOURCE,
    for_sent,
    moment,
    new_texts,
    placed,
    split_mail,
    with_images,
    with_results,
    without_images,
)
from drift_guard._intercept import Call, intercept
from drift_guard._tracked import track

__all__ = ["DriftGuardContext", "split_mail"]

_MESSAGES = 1, "messages"
# The context that this task has just read, and the messages that it got.
_read: ContextVar["tuple[DriftGuardContext, list[LLMMessage]] | None"] = ContextVar(
    "drift_guard.autogen", default=None
)


class DriftGuardContext(ChatCompletionContext):
    """An agent's `model_context`, which adds mail to each model call that is made from it.

    `context` holds the messages, with the mail that the model has answered. By default it is
    unbounded.
    """

    def __init__(self, mailbox: Mailbox, context: ChatCompletionContext | None = None) -> None:
        super().__init__()
        self._delivery = Delivery(mailbox)
        self._context = context or UnboundedChatCompletionContext()
        # The state to go back to, while the context holds mail that is not answered yet.
        self._without_mail: Mapping[str, Any] | None = None
        # The messages of the request under way, with their mail.
        self._request: list[LLMMessage] | None = None
        self._has_client = self._has_news = False

    async def add_message(self, message: LLMMessage) -> None:
        if self._request is not None and isinstance(message, AssistantMessage):
            self._answered()
        elif isinstance(message, SystemMessage):
            # A memory has read the context, and adds what it found.
            await self._take_back(None)
        else:
            await self._take_back(RuntimeError("no answer followed the request"))
        self._has_news = not isinstance(message, AssistantMessage)
        await self._context.add_message(with_results(message, self._delivery.remove_look_alikes))
        if isinstance(message, AssistantMessage) and isinstance(message.content, str):
            self._delivery.stop()

    async def get_messages(self) -> list[LLMMessage]:
        _intercept_clients(ChatCompletionClient)
        messages = self._request or await self._context.get_messages()
        if self._has_news and not self._has_client:
            messages = await self._request_from(messages)
        _read.set((self, list(messages)))
        return list(messages)

    async def clear(self) -> None:
        await self._take_back(None)
        await self._context.clear()
        self._delivery.reset()

    async def save_state(self) -> Mapping[str, Any]:
        return self._without_mail or await self._context.save_state()

    async def load_state(self, state: Mapping[str, Any]) -> None:
        await self._take_back(None)
        self._has_news = False
        await self._context.load_state(state)

    async def _request_from(self, messages: list[LLMMessage]) -> list[LLMMessage]:
        if self._request is None:
            self._request = await self._with_mail(messages)
        return self._request

    async def _with_mail(self, messages: list[LLMMessage]) -> list[LLMMessage]:
        """`messages`, which the context has just given, with new mail."""
        at = moment(messages)
        blocks = await self._delivery.take_async(at=at) if at else []
        if not blocks:
            return messages
        # Mail that joins a message would pass by a context that rewrites the user's as they come.
        await self._report_rewrites([block for block in blocks if block.from_user])
        await self._store(self._delivery.blocks)
        # The context may bound its messages, or rewrite them.
        messages = await self._context.get_messages()
        if missing := self._delivery.sent(for_sent(messages)):
            await self._report_rewrites(missing)
            messages = placed(messages, self._delivery.sent(for_sent(messages)))
            self._delivery.sent(for_sent(messages))
        return with_images(messages, blocks)

    async def _store(self, blocks: Sequence[Block]) -> None:
        """A context can edit a message, or take one back, only through its state."""
        state = self._without_mail = await self._context.save_state()
        old = ChatCompletionContextState.model_validate(state).messages
        new = with_images(placed(old, blocks), blocks)
        if new[: len(old)] != old:
            edited = ChatCompletionContextState(messages=new[: len(old)])
            await self._context.load_state({**state, **edited.model_dump()})
        for message in new[len(old) :]:
            await self._context.add_message(message)

    async def _report_rewrites(self, blocks: Sequence[Block]) -> None:
        """Tells a redaction from a cut, by what the context makes of each block on its own."""
        state = await self._context.save_state() if blocks else {}
        for block in track(self._delivery.receipt or "", blocks):
            await self._context.add_message(UserMessage(content=block.marked, source=SOURCE))
            texts = new_texts(await self._context.get_messages())
            self._delivery.rewritten(block.text, block.as_in(texts).text)
            await self._context.load_state(state)

    def _answered(self) -> None:
        self._request = self._without_mail = None
        self._delivery.answered()

    async def _take_back(self, error: BaseException | None) -> None:
        state, self._without_mail, self._request = self._without_mail, None, None
        if state is not None:
            self._delivery.failed(error)
            await self._context.load_state(state)

    async def _failed(self, error: BaseException) -> None:
        self._delivery.failed(error)
        self._delivery.stop()
        await self._take_back(error)


def _intercept_clients(base: type[object]) -> None:
    """A context does not know its agent's client, so this is for all of them."""
    for client in base.__subclasses__():
        intercept(client, "create", _create)
        intercept(client, "create_stream", _create_stream)
        _intercept_clients(client)


async def _create(call: Call) -> Any:
    if not (found := _find_context(call)):
        return await call.proceed()
    context, before, messages, after = found
    try:
        messages = _for_the_client(call, await context._request_from(messages))
        result = await call.proceed_with(*_MESSAGES, [*before, *messages, *after])
    except BaseException as error:
        await context._failed(error)
        raise
    context._answered()
    return result


def _create_stream(call: Call) -> Any:
    found = _find_context(call)
    return _stream(call, *found) if found else call.proceed()


async def _stream(
    call: Call,
    context: DriftGuardContext,
    before: list[LLMMessage],
    messages: list[LLMMessage],
    after: list[LLMMessage],
) -> AsyncGenerator[Any, None]:
    answered = False
    try:
        messages = _for_the_client(call, await context._request_from(messages))
        async with aclosing(call.proceed_with(*_MESSAGES, [*before, *messages, *after])) as chunks:
            async for chunk in chunks:
                if chunk and not answered:
                    answered = True
                    context._answered()
                yield chunk
    except BaseException as error:
        if not answered:
            await context._failed(error)
        raise
    if not answered:
        await context._failed(RuntimeError("the stream ended with no answer"))


def _find_context(
    call: Call,
) -> tuple[DriftGuardContext, list[LLMMessage], list[LLMMessage], list[LLMMessage]] | None:
    """If the call sends what was just read: that context, and the call's messages that stand
    before, are and follow those of the context."""
    if not (read := _read.get()):
        return None
    context, messages = read
    request, expected = list(call.argument(*_MESSAGES)), _readable(call, messages)
    if not messages and not all(isinstance(message, SystemMessage) for message in request):
        return None
    for start in reversed(range(len(request) - len(messages) + 1)):
        if request[start : start + len(messages)] in (messages, expected):
            # A client that calls another, as a cache does, must not be served twice.
            _read.set(None)
            context._has_client = True
            return context, request[:start], messages, request[start + len(messages) :]
    return None


def _readable(call: Call, messages: list[LLMMessage]) -> list[LLMMessage]:
    """What an agent makes of its context's messages, for the client that is being called."""
    return messages if call.args[0].model_info["vision"] else remove_images(messages)


def _for_the_client(call: Call, messages: list[LLMMessage]) -> list[LLMMessage]:
    """A model without vision gets no placeholder for an attached image: its block says more."""
    has_vision = call.args[0].model_info["vision"]
    return messages if has_vision else remove_images(without_images(messages))
