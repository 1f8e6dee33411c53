"""The two ends of a model call, with all chat middleware and compaction between them.

An agent's middleware can stand at neither: the client's own comes before it, and that of context
providers, and compaction, come after. So two of the client's methods are wrapped. A call is ours if
its keywords have `KEY`, which a summariser's and a subagent's do not.
"""

from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from typing import Any

from agent_framework import (
    BaseChatClient,
    ChatContext,
    ChatMiddleware,
    ChatMiddlewareLayer,
    ChatResponse,
    ChatResponseUpdate,
    Message,
    ResponseStream,
)

from drift_guard._intercept import Call, intercept
from drift_guard._moments import cut_short
from drift_guard.agent_framework import _messages
from drift_guard.agent_framework._run import Run
from drift_guard.agent_framework._step import Step

KEY = "drift_guard"
# The framework does not export this class.
_SAVES_EACH_CALL = "PerServiceCallHistoryPersistingMiddleware"
_Stream = ResponseStream[ChatResponseUpdate, ChatResponse[Any]]


def watch(agent: object) -> None:
    client = getattr(agent, "client", None)
    if not (isinstance(client, BaseChatClient) and isinstance(client, ChatMiddlewareLayer)):
        raise TypeError(
            "DriftGuardMiddleware needs an agent whose chat client takes middleware, and the "
            f"client of this {type(agent).__name__} is {type(client).__name__}"
        )
    intercept(ChatMiddlewareLayer, "get_response", _enter)
    # The method that the framework asks every client to implement.
    intercept(type(client), "_inner_get_response", _send)


def _enter(call: Call) -> Any:
    keywords = dict(call.kwargs.get("client_kwargs") or {})
    run = keywords.pop(KEY, None)
    if run is None:
        return call.proceed()
    call = Call(call.method, call.args, {**call.kwargs, "client_kwargs": keywords})
    # Asking after a background response sends no messages.
    if run.is_over or (call.kwargs.get("options") or {}).get("continuation_token"):
        return call.proceed()
    entry = _Entry(run, call)
    return entry.stream() if call.kwargs.get("stream") else entry.plain()


class _Entry:
    """A call on its way into the chat middleware.

    The framework builds the next request and the history from responses. So a message of mail that
    was added here becomes the first of the response, once it is read.
    """

    def __init__(self, run: Run, call: Call) -> None:
        self._run, self._call = run, call
        messages = call.argument(1, "messages")
        # The same list, since compaction saves its summaries there.
        self._request: list[Message] = messages if isinstance(messages, list) else list(messages)
        self._given = {message.message_id for message in self._request}
        self._read: list[Message] = []
        self._inner: _Stream | None = None

    def _added(self, messages: Sequence[Message]) -> list[Message]:
        ours = (it for it in messages if _messages.is_mail(it.message_id))
        return [message for message in ours if message.message_id not in self._given]

    def _proceed(self, step: Step) -> Any:
        keywords = self._call.kwargs["client_kwargs"]
        middleware = []
        for it in keywords.get("middleware", []):
            middleware += (
                [it, _BeforeSaving(step)] if type(it).__name__ == _SAVES_EACH_CALL else [it]
            )
        keywords["middleware"] = [*middleware, _Last(step)]
        return self._call.proceed_with(1, "messages", self._request)

    def _close(self, error: BaseException | None) -> None:
        self._run.close_step(error)
        self._read = self._added(self._request)
        self._request[:] = [it for it in self._request if not any(it is m for m in self._read)]

    def _with_mail(self, response: ChatResponse[Any]) -> ChatResponse[Any]:
        response.messages = [*self._read, *response.messages]
        return response

    async def plain(self) -> ChatResponse[Any] | None:
        try:
            response = await self._proceed(await self._run.open_step(self._request))
        except BaseException as error:
            self._close(error)
            raise
        self._close(None)
        return response and self._with_mail(response)

    def stream(self) -> _Stream:
        async def final(updates: Sequence[ChatResponseUpdate]) -> ChatResponse[Any]:
            return self._with_mail(await _final(self._inner))

        return ResponseStream(self._updates(), finalizer=final)

    async def _updates(self) -> AsyncGenerator[ChatResponseUpdate, None]:
        try:
            step = await self._run.open_step(self._request)
            self._inner = self._proceed(step)
            # Until there is output, it is not known whether the mail is to come first.
            is_known, held = not self._added(self._request), list[ChatResponseUpdate]()
            async with self._inner as updates:
                async for update in updates:
                    held.append(update)
                    has_output = _messages.has_output(update.contents)
                    if not is_known and has_output and step.is_being_read:
                        is_known, held = True, [*self._mail_updates(step), *held]
                    while held and (is_known or has_output):
                        yield held.pop(0)
            for update in (
                held if is_known or not step.was_read else self._mail_updates(step) + held
            ):
                yield update
        except BaseException as error:
            self._close(error)
            raise
        self._close(None)

    def _mail_updates(self, step: Step) -> list[ChatResponseUpdate]:
        return [
            ChatResponseUpdate(
                contents=it.contents,
                role="user",
                author_name=it.author_name,
                message_id=it.message_id,
            )
            for it in self._added(step.as_read(self._request))
        ]


class _BeforeSaving(ChatMiddleware):
    """Stands just inside the middleware that saves the history after each call. That saves the
    request even if a guard or a content filter has answered it."""

    def __init__(self, step: Step) -> None:
        self._step = step

    async def process(self, context: ChatContext, call_next: Callable[[], Awaitable[None]]) -> None:
        def withdraw(_: object) -> None:
            self._step.follow(_messages_of(context))
            self._step.withdraw()

        await call_next()
        if isinstance(context.result, ResponseStream):
            context.result.with_result_hook(withdraw)
        else:
            withdraw(None)


class _Last(ChatMiddleware):
    """The innermost middleware. Its messages are those that are saved after each call."""

    def __init__(self, step: Step) -> None:
        self._step = step

    async def process(self, context: ChatContext, call_next: Callable[[], Awaitable[None]]) -> None:
        self._step.follow(_messages_of(context))
        context.kwargs[KEY] = self._step
        try:
            await call_next()
        finally:
            del context.kwargs[KEY]


def _messages_of(context: ChatContext) -> list[Message]:
    if not isinstance(context.messages, list):
        context.messages = list(context.messages)
    return context.messages


def _send(call: Call) -> Any:
    step = call.kwargs.pop(KEY, None)
    if step is None:
        return call.proceed()
    return _send_streamed(step, call) if call.kwargs["stream"] else _send_plain(step, call)


async def _send_plain(step: Step, call: Call) -> ChatResponse[Any]:
    messages = await step.sending(call.kwargs["messages"])
    try:
        response: ChatResponse[Any] = await call.proceed_with(1, "messages", messages)
    except BaseException as error:
        step.failed(error)
        raise
    step.answered(response)
    return response


def _send_streamed(step: Step, call: Call) -> _Stream:
    """Only a whole answer counts, since the framework saves nothing of one that breaks off."""
    inner: _Stream | None = None

    async def updates() -> AsyncGenerator[ChatResponseUpdate, None]:
        nonlocal inner
        messages, has_begun = await step.sending(call.kwargs["messages"]), False
        try:
            stream: _Stream = await call.proceed_with(1, "messages", messages)
            async with stream as inner:
                async for update in stream:
                    has_begun = True
                    yield update
                response = await stream.get_final_response()
        except BaseException as error:
            step.failed(cut_short() if has_begun else error)
            raise
        step.answered(response)

    return ResponseStream(updates(), finalizer=lambda _: _final(inner))


async def _final(stream: _Stream | None) -> ChatResponse[Any]:
    return await stream.get_final_response() if stream else ChatResponse(messages=[])
