"""The middleware. A batch passes three stages, which may run in different processes.

1. A hook takes it and puts it in the messages, where every `before_model` guard sees it.
2. `wrap_model_call` sends it, and reports what became of the request.
3. The next hook leaves it in the messages if it was read, and takes it out if not.
"""

import contextlib
import copy
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, cast

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse, hook_config
from langchain_core.messages import AnyMessage
from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp
from langgraph.runtime import Runtime

from drift_guard._asyncio import offload
from drift_guard._delivery import Delivery
from drift_guard._mailbox import Mailbox, Mailboxes
from drift_guard._moments import report_unsent, wake_blocks
from drift_guard._native import Block
from drift_guard._read_mail import notes_of
from drift_guard._tracked import track
from drift_guard.langgraph import _messages
from drift_guard.langgraph._calls import Calls
from drift_guard.langgraph._layout import Layout
from drift_guard.langgraph._mail import STATE_KEY, Mail, State
from drift_guard.langgraph._messages import Messages
from drift_guard.langgraph._saved import SavedMail
from drift_guard.langgraph._thread import Thread, Threads

_Update = dict[str, Any] | None


class DriftGuardMiddleware(AgentMiddleware[Any, Any]):
    """Delivers mail before each model call. It may stand anywhere in the list of middleware.

    With `Mailboxes`, each `thread_id` has its own mailbox. An agent that runs as a subgraph leaves
    that mail to its parent, unless `in_subgraph` is set, and has the mailbox `PARENT:subagent-ID`
    while it runs. Turn `images` off for a model that takes none.
    """

    state_schema = State

    def __init__(
        self, mail: Mailbox | Mailboxes, *, in_subgraph: bool = False, images: bool = True
    ) -> None:
        super().__init__()
        self._threads = Threads(mail, in_subgraph, images)

    def _thread(self) -> Thread | None:
        return self._threads.of(get_config())

    def _run(self, hook: Callable[["_Hook"], None], state: Any) -> _Update:
        thread = self._thread()
        return _Hook(thread, state, Layout.of(get_config())).run(hook) if thread else None

    async def _run_async(self, hook: Callable[["_Hook"], None], state: Any) -> _Update:
        if (thread := self._thread()) is None:
            return None
        node = _Hook(thread, state, Layout.of(get_config()))
        return await offload(thread.mailbox, lambda: node.run(hook))

    def before_agent(self, state: Any, runtime: Runtime[Any]) -> _Update:
        return self._run(_Hook.begin_run, state)

    async def abefore_agent(self, state: Any, runtime: Runtime[Any]) -> _Update:
        return await self._run_async(_Hook.begin_run, state)

    @hook_config(can_jump_to=["model"])
    def before_model(self, state: Any, runtime: Runtime[Any]) -> _Update:
        return self._run(_Hook.before_model, state)

    @hook_config(can_jump_to=["model"])
    async def abefore_model(self, state: Any, runtime: Runtime[Any]) -> _Update:
        return await self._run_async(_Hook.before_model, state)

    @hook_config(can_jump_to=["model"])
    def after_agent(self, state: Any, runtime: Runtime[Any]) -> _Update:
        return self._run(_Hook.end_run, state)

    @hook_config(can_jump_to=["model"])
    async def aafter_agent(self, state: Any, runtime: Runtime[Any]) -> _Update:
        return await self._run_async(_Hook.end_run, state)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        if (thread := self._thread()) is None:
            return handler(request)
        attempt = _Attempt(thread.delivery(), request)
        if mail := attempt.mail:
            attempt.resumed(attempt.delivery.resume(mail.receipt, mail.pairs))
        with attempt.watched():
            attempt.response = handler(attempt.request)
        return attempt.response

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        if (thread := self._thread()) is None:
            return await handler(request)
        attempt = _Attempt(thread.delivery(), request)
        if mail := attempt.mail:
            attempt.resumed(await attempt.delivery.resume_async(mail.receipt, mail.pairs))
        with attempt.watched():
            attempt.response = await handler(attempt.request)
        return attempt.response


class _Hook:
    """One of our nodes: stages 3 and 1."""

    def __init__(self, thread: Thread, state: Any, layout: Layout) -> None:
        self._thread, self._delivery, self._layout = thread, thread.delivery(), layout
        self._state = state
        self._messages: Messages = state["messages"]
        self._mail = Mail.load(state)
        self._goes_back = False

    def run(self, hook: Callable[["_Hook"], None]) -> _Update:
        hook(self)
        update = _messages.update(self._state["messages"], self._messages)
        if self._mail or self._state.get(STATE_KEY):
            update[STATE_KEY] = self._mail and self._mail.dump()
        if self._goes_back:
            update["jump_to"] = "model"
        return update or None

    def begin_run(self) -> None:
        self._thread.enter(begins_run=True)
        self._settle()
        if at := _messages.boundary(self._messages):
            self._place(self._delivery.take(at=at))

    def before_model(self) -> None:
        self._thread.enter(begins_run=False)
        if not (self._mail and self._mail.is_on_its_way):
            self._settle()
            if at := _messages.boundary(self._messages):
                self._place(self._delivery.take(at="tools" if at == "tools" else "no_result"))
            # The earlier hooks have run without this mail.
            self._goes_back = bool(self._mail) and self._layout.has_hooks_before
        if self._mail and not self._goes_back:
            self._mail = replace(self._mail.as_in(self._messages), is_on_its_way=False)
            if self._layout.is_deep_agent and not self._layout.has_hooks_after:
                # deepagents can shrink a request that is too large only if a result ends it.
                arranged = self._mail.arranged(self._messages, lambda _: True)
                self._messages = self._mail.noted(arranged)

    def end_run(self) -> None:
        # After a request that was not answered, another would fare no better.
        if self._settle() and self._thread.may_wake and (at := _messages.boundary(self._messages)):
            self._place(wake_blocks(self._delivery, ends_with_result=at == "tools"))
            self._goes_back = bool(self._mail)
        else:
            self._thread.stop()
        if not self._goes_back:
            self._thread.leave()

    def _place(self, blocks: Sequence[Block]) -> None:
        notes = notes_of(self._delivery)
        remove = self._delivery.remove_look_alikes
        self._messages = _messages.with_new_results(self._messages, remove)
        if receipt := self._delivery.detach(guarded=True):
            self._messages = _messages.with_ids(self._messages)
            follows = self._messages[-1].id if self._messages else None
            self._mail = Mail(receipt, track(receipt, blocks), follows, True, notes)
            # Guards on the input read only the user's messages.
            messages = self._mail.arranged(
                self._messages, lambda block: block.is_appendix and not block.from_user
            )
            messages = _messages.with_images(messages, self._thread.images_of(blocks), receipt)
            self._messages = self._mail.noted(messages)

    def _settle(self) -> bool:
        """Keeps the last batch in the messages, or takes it out. False if it was not read."""
        mail, self._mail = self._mail, None
        if not mail and (saved := SavedMail.newest_for(self._thread, self._messages)):
            mail = Mail(saved.receipt, [], None, is_on_its_way=False)
            # With no markers, it comes from a mail node or an earlier version.
            if not mail.is_marked_in(saved.hosts):
                self._messages = saved.settled_in(self._messages, self._thread)
                return saved.has_answer
        if not mail:
            return True
        # While the store is down it stays, since a repeat is better than a loss.
        was_read = self._delivery.was_read(mail.receipt) is not False
        # A subagent that is resumed has a new mailbox, which knows nothing of the old one's batches.
        was_read |= bool(self._thread.subagent) and mail.has_calls_after_it(self._messages)
        self._messages = mail.kept_in(self._messages) if was_read else mail.cut(self._messages)
        return was_read


class _Attempt:
    """One pass through `wrap_model_call`: stage 2."""

    def __init__(self, delivery: Delivery, request: ModelRequest[Any]) -> None:
        self.delivery, self.request = delivery, request
        mail = Mail.load(request.state)
        self.mail = mail and mail.as_in(request.state["messages"]).as_in(request.messages)
        self.response: ModelResponse[Any] = ModelResponse([])
        self._calls = Calls(request, [], [])

    def resumed(self, verdict: str) -> None:
        assert self.mail
        if verdict == "unread":
            messages = self.mail.cut(self.request.messages)
        else:
            messages = self.mail.arranged(self.request.messages, lambda block: block.is_appendix)
            # `Calls` edits in place, while LangGraph may be saving the state's own messages.
            messages = [
                m.model_copy(update={"content": copy.deepcopy(m.content)})
                if self.mail.is_marked_in([m])
                else m
                for m in messages
            ]
            hosts = [m for m in messages if self.mail.is_marked_in([m])]
            self._calls = Calls(self.request, self.mail.blocks, hosts)
        self.request = self.request.override(messages=cast(list[AnyMessage], messages))

    @contextlib.contextmanager
    def watched(self) -> Iterator[None]:
        try:
            with self._calls.watching():
                yield
        except BaseException as error:
            self._report(error)
            raise
        self._report(None)

    def _report(self, raised: BaseException | None) -> None:
        call = self._calls.behind(self.response.result)
        if call is None and isinstance(raised, GraphBubbleUp):
            self.delivery.failed()
        elif call is None:
            report_unsent(self.delivery, raised)
        elif error := call.error or raised:
            self.delivery.failed(error)
        else:
            for ours, sent in zip(self.mail.blocks if self.mail else [], call.blocks, strict=False):
                self.delivery.rewritten(ours.text, sent.text)
            self.delivery.sent(call.texts)
            self.delivery.answered()
