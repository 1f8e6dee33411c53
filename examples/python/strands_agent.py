"""Mail reaches a Strands agent in the middle of its run.

Needs drift-guard[strands], strands-agents[openai], and OPENAI_API_KEY (and OPENAI_BASE_URL for another server).
"""

from drift_guard import Mailbox
from drift_guard.strands import DriftGuardPlugin
from strands import Agent, tool
from strands.models.openai import OpenAIModel

box = Mailbox()


@tool
def run_tests(path: str) -> str:
    """Runs the tests under a path."""
    # Stands in for another thread or process, which sends while this tool runs.
    box.send("main is red: do not merge", sender="ci")
    return f"{path}: 12 passed"


model = OpenAIModel(model_id="gpt-4o-mini")
agent = Agent(model, tools=[run_tests], plugins=[DriftGuardPlugin(box)], callback_handler=None)
print(agent("Run the tests in src/. Can we merge?"))
