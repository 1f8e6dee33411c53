"""Mail reaches a Microsoft Agent Framework agent in the middle of its run.

Needs drift-guard[agent-framework], agent-framework-openai, and OPENAI_API_KEY (and OPENAI_BASE_URL for another server).
"""

import asyncio

from agent_framework import Agent
from agent_framework.openai import OpenAIChatCompletionClient
from drift_guard import Mailbox
from drift_guard.agent_framework import DriftGuardMiddleware

box = Mailbox()


def run_tests(path: str) -> str:
    """Runs the tests under a path."""
    # Stands in for another thread or process, which sends while this tool runs.
    box.send("main is red: do not merge", sender="ci")
    return f"{path}: 12 passed"


async def main() -> None:
    client = OpenAIChatCompletionClient(model="gpt-4o-mini")
    agent = Agent(client, tools=[run_tests], middleware=[DriftGuardMiddleware(box)])
    print((await agent.run("Run the tests in src/. Can we merge?")).text)


asyncio.run(main())
