from drift_guard.langgraph import DriftGuardMiddleware, end_node, mail_node, split_mail
from langchain.agents import create_agent
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from scripted_model import MODEL

from drivers import Driver, run_async


def chat_model(url):
    return ChatOpenAI(model=MODEL, base_url=url, max_retries=0, use_responses_api=False)


def as_tool(function):
    @tool
    def lookup(key: str):
        """Looks a key up."""
        return function(key)

    return lookup


def agent(url, tools, mail, checkpointer=None, **options):
    middleware = [DriftGuardMiddleware(mail, **options)] if mail else []
    return create_agent(chat_model(url), tools, middleware=middleware, checkpointer=checkpointer)


def graph(url, tools, mail, checkpointer=None, retry_policy=None, **options):
    model = chat_model(url).bind_tools(tools)
    builder = StateGraph(MessagesState)
    builder.add_node(
        "model",
        lambda state: {"messages": [model.invoke(state["messages"])]},
        retry_policy=retry_policy,
    )
    builder.add_node("tools", ToolNode(tools))
    builder.add_node("mail", mail_node(mail, **options) if mail else lambda _: None)
    builder.add_node("end", end_node(mail, "model", **options) if mail else lambda _: None)
    builder.add_edge(START, "mail").add_edge("tools", "mail").add_edge("mail", "model")
    builder.add_conditional_edges("model", tools_condition, {"tools": "tools", END: "end"})
    return builder.compile(checkpointer=checkpointer)


def prompt(text):
    return {"messages": [{"role": "user", "content": text}] if text else []}


def thread(name):
    return {"configurable": {"thread_id": name}}


class Middleware(Driver):
    wakes = True
    build = staticmethod(agent)

    def __post_init__(self):
        tools = [as_tool(self.lookup)]
        self.graph = self.build(self.url, tools, self.boxes, InMemorySaver(), images=self.vision)

    def run(self, conversation, text):
        return self.graph.invoke(prompt(text), thread(conversation))["messages"][-1].content

    def split(self, conversation):
        return split_mail(self.graph.get_state(thread(conversation)).values["messages"])


class MiddlewareAsync(Middleware):
    def run(self, conversation, text):
        state = run_async(self.graph.ainvoke(prompt(text), thread(conversation)))
        return state["messages"][-1].content


class Nodes(Middleware):
    build = staticmethod(graph)


class NodesAsync(MiddlewareAsync):
    build = staticmethod(graph)


DRIVERS = [Middleware, MiddlewareAsync, Nodes, NodesAsync]
