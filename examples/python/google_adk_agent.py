"""Mail reaches a Google ADK agent in the middle of its run.

Needs drift-guard[google-adk], openai, and OPENAI_API_KEY (and OPENAI_BASE_URL for another server).
For Gemini, set GOOGLE_API_KEY and write model="gemini-2.5-flash".
"""

import asyncio

from drift_guard import Mailbox
from drift_guard.google_adk import DriftGuardPlugin
from google.adk import Agent
from google.adk.apps import App
from google.adk.integrations.openai import OpenAILlm
from google.adk.runners import InMemoryRunner

box = Mailbox()


def run_tests(path: str) -> str:
    """Runs the tests under a path."""
    # Stands in for another thread or process, which sends while this tool runs.
    box.send("main is red: do not merge", sender="ci")
    return f"{path}: 12 passed"


agent = Agent(name="coder", model=OpenAILlm(model="gpt-4o-mini"), tools=[run_tests])
runner = InMemoryRunner(app=App(name="demo", root_agent=agent, plugins=[DriftGuardPlugin(box)]))
asyncio.run(runner.run_debug("Run the tests in src/. Can we merge?"))
