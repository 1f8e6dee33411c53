"""Mail reaches a LangGraph agent in the middle of its run.

Needs drift-guard[langgraph], langchain-openai, and OPENAI_API_KEY (and OPENAI_BASE_URL for another server).
"""

from drift_guard import Mailboxes
from drift_guard.langgraph import DriftGuardMiddleware
from langchain.agents import create_agent
from langchain_core.messages import HumanMessage

boxes = Mailboxes()


def run_tests(path: str) -> str:
    """Runs the tests under a path."""
    # Stands in for another thread or process, which sends while this tool runs.
    boxes["thread-1"].send("main is red: do not merge", sender="ci")
    return f"{path}: 12 passed"


agent = create_agent("openai:gpt-4o-mini", [run_tests], middleware=[DriftGuardMiddleware(boxes)])
state = agent.invoke(
    {"messages": [HumanMessage("Run the tests in src/. Can we merge?")]},
    {"configurable": {"thread_id": "thread-1"}},
)
print(state["messages"][-1].text)
