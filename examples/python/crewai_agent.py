"""Mail reaches a CrewAI agent in the middle of its task.

Needs drift-guard[crewai], and OPENAI_API_KEY (and OPENAI_BASE_URL for another server).
"""

from crewai import Agent, Crew, Task
from crewai.tools import tool
from drift_guard import Mailbox
from drift_guard.crewai import DriftGuardHooks

box = Mailbox()


@tool("run_tests")
def run_tests(path: str) -> str:
    """Runs the tests under a path."""
    # Stands in for another thread or process, which sends while this tool runs.
    box.send("main is red: do not merge", sender="ci")
    return f"{path}: 12 passed"


coder = Agent(
    role="coder",
    goal="Keep the build green",
    backstory="A careful engineer",
    llm="openai/gpt-4o-mini",
    tools=[run_tests],
)
task = Task(
    description="Run the tests in src/. Can we merge?", expected_output="Yes or no", agent=coder
)
with DriftGuardHooks(box, coder):
    print(Crew(agents=[coder], tasks=[task]).kickoff())
