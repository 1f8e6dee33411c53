"""Mail reaches a Pydantic AI agent in the middle of its run.

Needs drift-guard[pydantic-ai], pydantic-ai-slim[openai], and OPENAI_API_KEY (and OPENAI_BASE_URL for another server).
"""

from drift_guard import Mailbox
from drift_guard.pydantic_ai import DriftGuardCapability
from pydantic_ai import Agent

box = Mailbox()


def run_tests(path: str) -> str:
    """Runs the tests under a path."""
    # Stands in for another thread or process, which sends while this tool runs.
    box.send("main is red: do not merge", sender="ci")
    return f"{path}: 12 passed"


agent = Agent("openai:gpt-4o-mini", tools=[run_tests], capabilities=[DriftGuardCapability(box)])
print(agent.run_sync("Run the tests in src/. Can we merge?").output)
