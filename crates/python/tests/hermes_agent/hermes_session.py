import os
import subprocess
import sys
from pathlib import Path

import offline
from drift_guard import Mailbox

MAIL = "use the staging db"
APPENDIX = f"\n[drift-guard site=tool_result_appendix]\n- from pm: {MAIL}"
PATIENCE = 120
ROOT = Path(__file__).parents[4]


class Session:
    """A real agent. Its tool runs `during[key]`, then returns `results[key]` or a short text."""

    def __init__(self, url, tool="lookup", **options):
        self.during, self.results, self.history = {}, {}, None
        offline.add_tool(tool, self.lookup)
        self.agent = offline.new_agent(url, **options)
        self.name = os.environ.get("DRIFT_GUARD_AGENT", self.agent.session_id)

    @property
    def box(self):
        return Mailbox(self.name)

    def lookup(self, key):
        self.during.pop(key, lambda: None)()
        return self.results.get(key, f"value of {key}")

    def send(self, text=MAIL, sender="pm", **fields):
        self.box.send(text, sender=sender, **fields)

    def run(self, prompt="do the task"):
        result = self.agent.run_conversation(prompt, conversation_history=self.history)
        self.history = result["messages"]
        return result


def drift_guard(*arguments):
    """Runs the command that the wheel installed."""
    command = [Path(sys.executable).with_name("drift-guard"), *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
