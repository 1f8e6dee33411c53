"""pi, with the extension that `install` writes."""

from typing import ClassVar

from scripted_model import Reply

from matrix.drivers.coding_agent import LACKS, CodingAgent, plugin_agents

ENVIRONMENT = "coding-agents"


class Pi(CodingAgent):
    name = "pi"
    program = plugin_agents.Pi
    is_slow = True
    resume, ready, busy = ("--continue",), program.ready, "Working"
    lacks: ClassVar = {
        **LACKS,
        "ends_on_limit": "it has no limit on turns",
        "structured_output": "it has none",
    }
    shortfalls: ClassVar = {}

    def configure(self):
        self.agent.set(
            retry={"maxRetries": self.retries, "baseDelayMs": 1},
            compaction={"keepRecentTokens": 1, "reserveTokens": 120_000},
        )

    def flags(self):
        return ["pi"]

    def trigger(self):
        if self.case.fault != "compaction":
            return super().trigger()
        # After an answer to mail, pi goes by its own count of tokens and not the provider's.
        return [Reply(calls=[self.program.shell("seq -f %050g 900")])]


DRIVERS = [Pi]
