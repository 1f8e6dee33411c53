"""Mail reaches a Hermes agent in the middle of its run. The agent needs no code for it.

Needs drift-guard[hermes], `hermes plugins enable drift-guard`, and OPENAI_API_KEY (and
OPENAI_BASE_URL for another server).
"""

import os
from typing import Any

from drift_guard import Mailbox
from run_agent import AIAgent
from tools.registry import registry

os.environ["DRIFT_GUARD_AGENT"] = "coder"


def run_tests(arguments: dict[str, Any], **_: Any) -> str:
    # Stands in for `drift-guard send coder ...` in another terminal, while this tool runs.
    Mailbox("coder").send("main is red: do not merge", sender="ci")
    return f"{arguments['path']}: 12 passed"


parameters = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
schema = {"name": "run_tests", "description": "Runs a path's tests.", "parameters": parameters}
registry.register("run_tests", "testing", schema, run_tests)

agent = AIAgent(
    provider="custom",
    base_url=os.environ.get("OPENAI_BASE_URL", "https://api.openai.com/v1"),
    api_key=os.environ["OPENAI_API_KEY"],
    model="gpt-4o-mini",
    enabled_toolsets=["testing"],
    quiet_mode=True,
)
print(agent.chat("Run the tests in src/. Can we merge?"))
