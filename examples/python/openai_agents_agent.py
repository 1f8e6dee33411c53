"""Mail reaches an OpenAI Agents SDK agent in the middle of its run.

Needs drift-guard[openai-agents], and OPENAI_API_KEY (and OPENAI_BASE_URL for another server).
"""

from agents import Agent, Runner, function_tool
from drift_guard import Mailbox
from drift_guard.openai_agents import DriftGuardRun

box = Mailbox()


@function_tool
def run_tests(path: str) -> str:
    """Runs the tests under a path."""
    # Stands in for another thread or process, which sends while this tool runs.
    box.send("main is red: do not merge", sender="ci")
    return f"{path}: 12 passed"


agent = Agent("coder", model="gpt-4o-mini", tools=[run_tests])
with DriftGuardRun(box, agent) as config:
    result = Runner.run_sync(agent, "Run the tests in src/. Can we merge?", run_config=config)
print(result.final_output)
