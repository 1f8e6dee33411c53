"""Gemini CLI, with the hooks that `install` writes."""

import json
from typing import ClassVar

from scripted_model import Call, Reply

from matrix.drivers.coding_agent import LACKS, CodingAgent, agents, in_new_sessions

ENVIRONMENT = "coding-agents"

EARLIER_PROMPT = "say hello"


class Gemini(CodingAgent):
    name = "Gemini CLI"
    program = agents.Gemini
    is_slow = True
    resume, ready, busy = ("--resume", "latest"), "Type your message", "esc to cancel"
    lacks: ClassVar = {
        **LACKS,
        "shrunken_retry": "a full context ends the run",
        "structured_output": "it has none",
    }

    def configure(self):
        path = self.home.path / ".gemini/settings.json"
        settings = json.loads(path.read_text())
        settings["general"]["maxAttempts"] = 1 + self.retries
        if self.case.fault == "ends_on_limit":
            settings["model"] = {"maxSessionTurns": 2}
        path.write_text(json.dumps(settings))

    def flags(self):
        return ["gemini", "--yolo", "-m", "gemini-2.5-flash"]

    def run(self, prompt):
        if self.case.fault == "compaction" and not self.runs:
            # It compacts only what stands before the latest prompt. This run must take no mail.
            self.home.env["DRIFT_GUARD_AGENT"] = "another"
            super().run(EARLIER_PROMPT)
            del self.home.env["DRIFT_GUARD_AGENT"]
        super().run(prompt)

    def is_side(self, request):
        return super().is_side(request) or request.turns[-1][1] == EARLIER_PROMPT

    def work(self):
        """Its shell takes a second to set up."""
        self._keys += 1
        return Reply(calls=[Call("glob", {"pattern": f"{self._keys}.txt"})])


DRIVERS = [Gemini, in_new_sessions(Gemini)]
