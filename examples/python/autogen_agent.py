"""Mail reaches an AutoGen AgentChat agent in the middle of its run.

Needs drift-guard[autogen], autogen-ext[openai], and OPENAI_API_KEY (and OPENAI_BASE_URL for another server).
"""

import asyncio

from autogen_agentchat.agents import AssistantAgent
from autogen_ext.models.openai import OpenAIChatCompletionClient
from drift_guard import Mailbox
from drift_guard.autogen import DriftGuardContext

box = Mailbox()


def run_tests(path: str) -> str:
    """Runs the tests under a path."""
    # Stands in for another thread or process, which sends while this tool runs.
    box.send("main is red: do not merge", sender="ci")
    return f"{path}: 12 passed"


agent = AssistantAgent(
    "coder",
    OpenAIChatCompletionClient(model="gpt-4o-mini"),
    tools=[run_tests],
    # With the default of 1, no model call follows the tools.
    max_tool_iterations=10,
    model_context=DriftGuardContext(box),
)
result = asyncio.run(agent.run(task="Run the tests in src/. Can we merge?"))
print(result.messages[-1].to_text())
