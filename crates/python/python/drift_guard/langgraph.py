"""LangGraph: middleware for `create_agent`, and nodes for a hand-built `StateGraph`.

A graph may run a node twice and throw the first update away, so nothing is committed when mail is
placed. The batch's receipt travels in the messages, and is settled once it comes back in the state.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse, hook_config
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, convert_to_messages
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langgraph.runtime import Runtime
from langgraph.types import Command

from drift_guard import _json
from drift_guard._asyncio import offload
from drift_guard._mailbox import Mailbox, Mailboxes, check_mail, despite_an_outage, wakes
from drift_guard._native import GraphNode

__all__ = ["DriftGuardMiddleware", "end_node", "mail_node"]

_Update = dict[str, Any] | None


class DriftGuardMiddleware(AgentMiddleware[Any, Any]):
    """Delivers mail before each model call. List it after middleware that rewrites messages.

    With `Mailboxes`, each `thread_id` has its own mailbox. An agent that runs as a subgraph leaves
    the mail to its parent, unless `in_subgraph` is set.
    """

    def __init__(self, mail: Mailbox | Mailboxes, *, in_subgraph: bool = False) -> None:
        super().__init__()
        check_mail(mail)
        self._mail, self._in_subgraph = mail, in_subgraph

    def _step(self, state: object, runtime: Runtime[Any]) -> "_Step":
        info = runtime.execution_info
        thread_id, namespace = (info.thread_id, info.checkpoint_ns) if info else (None, "")
        return _Step(self._mail, thread_id, "" if self._in_subgraph else namespace, state)

    def before_model(self, state: Any, runtime: Runtime[Any]) -> _Update:
        return self._step(state, runtime).deliver()

    async def abefore_model(self, state: Any, runtime: Runtime[Any]) -> _Update:
        step = self._step(state, runtime)
        return await offload(step.mailbox, step.deliver)

    # Settling here costs no node, and comes before a long tool, an interrupt or a summary.
    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        response = handler(request)
        self._step(request.state, request.runtime).settle()
        return response

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        response = await handler(request)
        step = self._step(request.state, request.runtime)
        await offload(step.mailbox, step.settle)
        return response

    @hook_config(can_jump_to=["model"])
    def after_agent(self, state: Any, runtime: Runtime[Any]) -> _Update:
        update = self._step(state, runtime).end()
        return update and {**update, "jump_to": "model"}

    @hook_config(can_jump_to=["model"])
    async def aafter_agent(self, state: Any, runtime: Runtime[Any]) -> _Update:
        step = self._step(state, runtime)
        update = await offload(step.mailbox, step.end)
        return update and {**update, "jump_to": "model"}


def mail_node(mail: Mailbox | Mailboxes, *, in_subgraph: bool = False) -> Runnable[Any, Any]:
    """A node that delivers mail. Route every way into the model node through it.

    The state's `messages` must have the `add_messages` reducer, as in `MessagesState`.
    """
    return _node("mail_node", mail, in_subgraph, _Step.deliver)


def end_node(
    mail: Mailbox | Mailboxes, model_node: str, *, in_subgraph: bool = False
) -> Runnable[Any, Any]:
    """A node to route to instead of `END`. It settles the run's last mail, and for a wake goes to
    `model_node`."""

    def end(step: _Step) -> Command[str] | None:
        update = step.end()
        return Command(update=update, goto=model_node) if update else None

    return _node("end_node", mail, in_subgraph, end)


def _node(
    name: str, mail: Mailbox | Mailboxes, in_subgraph: bool, act: Callable[["_Step"], object]
) -> Runnable[Any, Any]:
    check_mail(mail)

    def step_of(state: object, config: RunnableConfig) -> _Step:
        configurable = config.get("configurable", {})
        namespace = "" if in_subgraph else configurable.get("checkpoint_ns", "")
        return _Step(mail, configurable.get("thread_id"), namespace, state)

    def run(state: object, config: RunnableConfig) -> object:
        return act(step_of(state, config))

    async def run_async(state: object, config: RunnableConfig) -> object:
        step = step_of(state, config)
        return await offload(step.mailbox, lambda: act(step))

    return RunnableLambda(run, run_async, name=name)


class _Step:
    """One node's view of its thread. A cancelled step's batch returns at the thread's next step."""

    def __init__(
        self, mail: Mailbox | Mailboxes, thread_id: object, namespace: str, state: Any
    ) -> None:
        thread = None if thread_id is None else str(thread_id)
        if isinstance(mail, Mailbox):
            self.mailbox = mail
        elif thread is None:
            raise ValueError(
                "drift-guard keeps a mailbox for each thread, and this run has no thread_id: "
                'pass config={"configurable": {"thread_id": ...}}, or use a single Mailbox'
            )
        else:
            self.mailbox = mail[thread]
        self._node = GraphNode(self.mailbox, thread, namespace)
        self._messages = _tail(state["messages"] if isinstance(state, Mapping) else state.messages)

    def deliver(self) -> _Update:
        # After a wake, the request has its mail, and the model has yet to read it.
        if self._messages and _receipt(self._messages[-1]):
            return None
        return self._update(self._node.before_model(self._json()))

    def settle(self) -> None:
        with despite_an_outage(self.mailbox):
            self._node.settle(self._json())

    def end(self) -> _Update:
        with despite_an_outage(self.mailbox):
            self._node.settle(self._json())
            if wakes(self.mailbox):
                return self._update(self._node.end_run(self._json()))
        return None

    def _json(self) -> str:
        """What the Rust node reads. It adds to the last content, so that needs only its shape."""
        return _json.dumps(
            [
                {
                    "type": message.type,
                    "role": getattr(message, "role", None),
                    "id": message.id,
                    "content": "" if isinstance(message.content, str) else [],
                    "tool_call_id": getattr(message, "tool_call_id", None),
                    "tool_calls": [{"id": c["id"]} for c in getattr(message, "tool_calls", ())],
                    "response_metadata": {GraphNode.RECEIPT_KEY: _receipt(message)},
                }
                for message in self._messages
            ]
        )

    def _update(self, placed: list[dict[str, Any]]) -> _Update:
        known = {message.id: message for message in self._messages}
        messages: list[BaseMessage] = []
        for fields in placed:
            old = known.get(fields["id"]) or HumanMessage("", id=fields["id"])
            changes = {
                "content": old.content + fields["content"],
                "response_metadata": old.response_metadata | fields["response_metadata"],
            }
            messages.append(old.model_copy(update=changes))
        return {"messages": messages} if messages else None


def _receipt(message: BaseMessage) -> str | None:
    return message.response_metadata.get(GraphNode.RECEIPT_KEY)


def _tail(history: Sequence[Any]) -> list[BaseMessage]:
    """The newest message with a receipt, and all from the model's last turn on."""
    messages = convert_to_messages(history)
    newest_first = range(len(messages) - 1, -1, -1)
    start = next((i for i in newest_first if isinstance(messages[i], AIMessage)), 0)
    stamped = next((i for i in newest_first if _receipt(messages[i])), start)
    return [messages[stamped], *messages[start:]] if stamped < start else messages[start:]
