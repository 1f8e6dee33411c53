"""LangGraph: `create_agent` with stock middleware in either order, deepagents, and the nodes."""

from typing import ClassVar

from deepagents import create_deep_agent
from drift_guard.langgraph import DriftGuardMiddleware, end_node, mail_node
from langchain.agents import create_agent
from langchain.agents import middleware as stock
from langchain.agents.structured_output import ToolStrategy
from langchain.tools import ToolRuntime, tool
from langchain_core.exceptions import ModelInvalidRequestError
from langchain_core.messages import AIMessage, ToolMessage
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command, RetryPolicy
from pydantic import BaseModel
from scripted_model import MODEL, call

from matrix.replies import LangChainReplies

NO_HANDOFF = "an agent has no handoff of its own"


class Verdict(BaseModel):
    key: str


@tool
def lookup(key: str):
    """Looks a key up."""
    return f"value of {key}\n" + "padding\n" * (2000 if key == "large" else 0)


@tool(return_direct=True)
def finish(key: str):
    """Ends the run."""
    return "finished"


def cleared(messages):
    blank = {"content": "[cleared]"}
    return [m.model_copy(update=blank) if isinstance(m, ToolMessage) else m for m in messages]


class Shrinking(stock.AgentMiddleware):
    """Tries a request that is too large again, without its tool results."""

    async def awrap_model_call(self, request, handler):
        try:
            return await handler(request)
        except ModelInvalidRequestError:
            return await handler(request.override(messages=cleared(request.messages)))


class Graph(LangChainReplies):
    """A graph on the SQLite checkpointer, driven from asyncio."""

    config: ClassVar = {"configurable": {"thread_id": "one"}}

    def start(self):
        self.model = ChatOpenAI(model=MODEL, base_url=self.case.url, max_retries=0)
        self.graph = self.build(self.open_mailbox())
        self.in_memory = InMemorySaver()

    def run(self, prompt):
        self.invoke({"messages": [prompt]})

    def run_for_mail(self):
        self.invoke({"messages": []})

    def invoke(self, start):
        self.wait(self._invoke(start))

    async def _invoke(self, start):
        async with self.checkpointer() as self.graph.checkpointer:
            async for _ in self.graph.astream(start, self.config, **self.how()):
                pass

    def checkpointer(self):
        # Cancelled in the middle of a write, the async SQLite one can leave its file locked.
        if self.case.fault.startswith("cancel"):
            return self.in_memory
        return AsyncSqliteSaver.from_conn_string(str(self.case.directory / "checkpoints.db"))

    def how(self):
        return {"stream_mode": "messages" if self.case.streamed else "values", "durability": "sync"}


class OursLast(Graph):
    name = "LangGraph middleware"
    lacks: ClassVar = {
        "caught": "nothing of ours surrounds a run",
        "handoff": NO_HANDOFF,
        "filtered_handoff": NO_HANDOFF,
    }
    position = -1

    def stock(self):
        retry = {"initial_delay": 0, "jitter": False, "retry_on": (Exception,)}
        return {
            "retried": [stock.ModelRetryMiddleware(**retry)],
            "error_as_answer": [stock.ModelRetryMiddleware(max_retries=0, **retry)],
            "shrunken_retry": [Shrinking()],
            "compaction": [
                stock.SummarizationMiddleware(
                    self.model, trigger=("messages", 6), keep=("messages", 1)
                )
            ],
            "ends_on_limit": [stock.ModelCallLimitMiddleware(run_limit=2)],
        }.get(self.case.fault, [])

    def middleware(self, mailbox):
        ours = [DriftGuardMiddleware(mailbox)]
        return ours + self.stock() if self.position == 0 else self.stock() + ours

    def build(self, mailbox):
        is_structured = self.case.fault == "structured_output"
        return create_agent(
            self.model,
            [lookup, finish],
            middleware=self.middleware(mailbox),
            response_format=ToolStrategy(Verdict) if is_structured else None,
        )


class OursFirst(OursLast):
    position = 0
    only = ("retried", "error_as_answer", "shrunken_retry", "compaction", "ends_on_limit")


class WithoutCheckpointer(OursLast):
    streams = (False,)
    only = ("status_500", "error_as_answer", "refused_mail")

    def invoke(self, start):
        self.graph.invoke(start)


class WithoutCheckpointerOursFirst(WithoutCheckpointer):
    position = 0
    only = ("error_as_answer",)


class Blocking(OursLast):
    only = ("none", "status_400", "cancel_before_output", "failed_wake")

    def invoke(self, start):
        path = str(self.case.directory / "checkpoints.db")
        with SqliteSaver.from_conn_string(path) as self.graph.checkpointer:
            list(self.graph.stream(start, self.config, **self.how()))


class Crowded(OursLast):
    """With the stock middleware that should make no difference."""

    streams = (False,)
    only = ("none", "status_500", "retried", "refused_mail", "strict_order")

    def stock(self):
        retried = [stock.ModelFallbackMiddleware(self.model)]
        # For a strict server the user's mail is in results too, and once read is cleared with them.
        keep = 50 if self.case.fault == "strict_order" else 0
        return [
            stock.PIIMiddleware("email", apply_to_tool_results=True),
            stock.ContextEditingMiddleware(edits=[stock.ClearToolUsesEdit(trigger=1, keep=keep)]),
            stock.ModelCallLimitMiddleware(run_limit=50),
            stock.ToolCallLimitMiddleware(run_limit=50),
            stock.ToolRetryMiddleware(),
            stock.HumanInTheLoopMiddleware({"finish": True}),
            *(retried if self.case.fault == "retried" else []),
        ]


class CrowdedOursFirst(Crowded):
    position = 0


class Handoff(OursLast):
    """Two agents that are nodes of one graph, and share a mailbox."""

    lacks: ClassVar = {}
    only = ("handoff", "filtered_handoff")

    def build(self, mailbox):
        @tool
        def transfer(key: str, runtime: ToolRuntime):
            """Hands the conversation over."""
            result = ToolMessage("over to you", tool_call_id=runtime.tool_call_id)
            messages = [*runtime.state["messages"], result]
            if self.case.fault == "filtered_handoff":
                messages = [message for message in messages if message.type == "human"]
            return Command(goto="second", graph=Command.PARENT, update={"messages": messages})

        graph = StateGraph(MessagesState).add_edge(START, "first")
        for name in ("first", "second"):
            ours = DriftGuardMiddleware(mailbox, in_subgraph=True)
            graph.add_node(name, create_agent(self.model, [lookup, transfer], middleware=[ours]))
        return graph.compile()

    def trigger(self):
        return [call("second", tool="transfer")]


class DeepAgent(OursLast):
    name = "deepagents"
    # It has the same middleware as `OursLast`, and takes longer to build.
    only = (
        "none",
        "opt_in_settings",
        "status_500",
        "cut_after_output",
        "retried",
        "error_as_answer",
        "cancel_before_output",
        "kill_before_output",
        "shrunken_retry",
        "ends_on_tool",
        "mail_only_run",
        "refused_mail",
        "strict_order",
    )

    def stock(self):
        return [] if self.case.fault == "shrunken_retry" else super().stock()

    def build(self, mailbox):
        return create_deep_agent(self.model, [lookup, finish], middleware=self.middleware(mailbox))

    def trigger(self):
        replies = super().trigger()
        return [call("large"), *replies[1:]] if self.case.fault == "shrunken_retry" else replies


class Nodes(Graph):
    name = "LangGraph nodes"
    lacks: ClassVar = {
        "caught": "nothing of ours surrounds a run",
        "compaction": "a hand-built graph has no summariser",
        "handoff": NO_HANDOFF,
        "filtered_handoff": NO_HANDOFF,
        "structured_output": "that is a tool call like any other",
    }

    def build(self, mailbox):
        fault, model = self.case.fault, self.model.bind_tools([lookup, finish])

        async def call_model(state):
            try:
                answer = await model.ainvoke(state["messages"])
            except Exception as error:
                if fault == "shrunken_retry":
                    answer = await model.ainvoke(cleared(state["messages"]))
                elif fault == "error_as_answer":
                    answer = AIMessage(f"The model failed: {error}")
                else:
                    raise
            return {"messages": [answer]}

        retry = RetryPolicy(initial_interval=0, jitter=False, retry_on=Exception)
        graph = StateGraph(MessagesState)
        graph.add_node("model", call_model, retry_policy=retry if fault == "retried" else None)
        graph.add_node("tools", ToolNode([lookup, finish]))
        graph.add_node("mail", mail_node(mailbox)).add_node("end", end_node(mailbox, "model"))
        graph.add_edge(START, "mail").add_edge("mail", "model")
        graph.add_conditional_edges("model", tools_condition, {"tools": "tools", END: "end"})
        graph.add_conditional_edges(
            "tools", lambda state: "end" if state["messages"][-1].name == "finish" else "mail"
        )
        # The limit strikes between the third mail node and its model node.
        return graph.compile().with_config(recursion_limit=7 if fault == "ends_on_limit" else 99)


ENVIRONMENT = "frameworks"
DRIVERS = [
    OursLast,
    OursFirst,
    WithoutCheckpointer,
    WithoutCheckpointerOursFirst,
    Blocking,
    Crowded,
    CrowdedOursFirst,
    Handoff,
    DeepAgent,
    Nodes,
]
