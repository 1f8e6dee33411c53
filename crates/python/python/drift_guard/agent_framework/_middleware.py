"""The middleware, which finds a run's mailbox and takes the run from turn to turn."""

import contextlib
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any

from agent_framework import (
    AgentContext,
    AgentMiddleware,
    AgentResponse,
    AgentResponseUpdate,
    MiddlewareTermination,
    ResponseStream,
)

from drift_guard._delivery import Delivery
from drift_guard._mailbox import Mailbox, Mailboxes, check_mail
from drift_guard.agent_framework import _client, _messages
from drift_guard.agent_framework._run import Run

_Next = Callable[[], Awaitable[None]]
_Stream = ResponseStream[AgentResponseUpdate, AgentResponse[Any]]

# The runs that this code is part of. One that a tool starts is inside its parent.
_parents: ContextVar[tuple["_Turns", ...]] = ContextVar("drift_guard.agent_framework", default=())


class DriftGuardMiddleware(AgentMiddleware):
    """Delivers mail before each model call of an agent. Give it to the agent, or to one run.

    With `Mailboxes`, each `session_id` has its own mailbox. Turn `images` off for a model that takes
    none.
    """

    def __init__(self, mail: Mailbox | Mailboxes, *, images: bool = True) -> None:
        check_mail(mail)
        self._mail, self._images = mail, images

    async def process(self, context: AgentContext, call_next: _Next) -> None:
        name = context.session.session_id if context.session else None
        if isinstance(self._mail, Mailbox):
            mailbox = self._mail
        elif name:
            mailbox = self._mail[name]
        elif any(parent.mail is self._mail for parent in _parents.get()):
            return await call_next()
        else:
            raise ValueError(
                "with Mailboxes, a run needs a session to name its mailbox: "
                "pass session=agent.create_session(session_id=...), or use one Mailbox"
            )
        if any(parent.reads(self._mail, mailbox) for parent in _parents.get()):
            return await call_next()
        if (other := context.client_kwargs.get(_client.KEY)) and not other.is_over:
            raise ValueError("this run has two DriftGuardMiddleware, and can read only one mailbox")
        _client.watch(context.agent)
        delivery = Delivery(mailbox, f"agent-framework:{name}" if name else "")
        run = context.client_kwargs[_client.KEY] = Run(delivery, context, self._images)
        await _Turns(self._mail, run, context, call_next).start()


class _Turns:
    """Calls the rest of the agent: once, and once more for each wake."""

    def __init__(
        self, mail: Mailbox | Mailboxes, run: Run, context: AgentContext, call_next: _Next
    ) -> None:
        self.mail, self._run, self._context, self._call_next = mail, run, context, call_next
        self._termination: MiddlewareTermination | None = None
        self._stream: _Stream | None = None

    def reads(self, mail: Mailbox | Mailboxes, mailbox: Mailbox) -> bool:
        own = self._run.delivery.mailbox
        is_the_same = mail is self.mail or (own.is_shared and mailbox.is_shared)
        return is_the_same and own.name == mailbox.name and not self._run.is_over

    @contextlib.contextmanager
    def _inside(self) -> Iterator[None]:
        token = _parents.set((*_parents.get(), self))
        try:
            yield
        finally:
            _parents.reset(token)

    async def start(self) -> None:
        """A stream's first turn is started here too. The hooks that other middleware registers on
        the context would be ignored if that came later."""
        try:
            with self._inside():
                await self._run.begin()
                result = await self._turn()
                while isinstance(result, AgentResponse) and await self._goes_on(result):
                    result = await self._turn()
        except BaseException as error:
            self._run.close(error)
            raise
        if isinstance(result, ResponseStream):
            self._stream = result
            stream: _Stream = ResponseStream(self._updates(), finalizer=self._final)
            stream.with_pull_context_manager(self._inside)
            self._context.result = stream.with_cleanup_hook(
                lambda: self._run.close(GeneratorExit())
            )
        else:
            self._run.close(None)
            self._context.result = self._run.response()
        if self._termination:
            raise self._termination

    async def _turn(self) -> AgentResponse[Any] | _Stream | None:
        self._context.result = None
        try:
            await self._call_next()
        except MiddlewareTermination as termination:
            self._termination = termination
            self._context.result = self._context.result or termination.result
        return self._context.result

    async def _goes_on(self, response: AgentResponse[Any]) -> bool:
        return await self._run.end_turn(response, can_wake=self._termination is None)

    async def _updates(self) -> AsyncGenerator[AgentResponseUpdate, None]:
        try:
            while self._stream:
                async with self._stream as updates:
                    async for update in updates:
                        if not _messages.is_mail(update.message_id):
                            yield update
                    response = await updates.get_final_response()
                self._stream = None
                if await self._goes_on(response):
                    result = await self._turn()
                    self._stream = result if isinstance(result, ResponseStream) else None
        except BaseException as error:
            self._run.close(error)
            raise
        self._run.close(None)

    async def _final(self, _: Sequence[AgentResponseUpdate]) -> AgentResponse[Any]:
        if stream := self._stream:
            # It was closed early.
            await stream.close()
            self._stream = None
            await self._run.end_turn(await stream.get_final_response(), can_wake=False)
        return self._run.response() or AgentResponse(messages=[])
