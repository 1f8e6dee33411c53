"""Codex, with the hooks that `install` writes."""

from typing import ClassVar

from scripted_model import answer

from matrix.driver import Shortfall
from matrix.drivers.coding_agent import (
    KEEPS_REFUSED_MAIL,
    LACKS,
    CodingAgent,
    agents,
    in_new_sessions,
)

ENVIRONMENT = "coding-agents"


class Codex(CodingAgent):
    name = "Codex"
    program = agents.Codex
    order = program.order
    resume, ready, busy = ("resume", "--last"), "Ask Codex", "esc to interrupt"
    lacks: ClassVar = {
        **LACKS,
        "shrunken_retry": "a full context ends the run",
        "ends_on_limit": "it has no limit on turns",
    }
    shortfalls: ClassVar = {
        "refused_mail": KEEPS_REFUSED_MAIL,
        "strict_order": Shortfall(
            {"invalid", "stuck"},
            "Codex puts a hook's text between a call and its result, whatever `site` says.",
        ),
    }

    def flags(self):
        settings = [
            "model_auto_compact_token_limit=200000",
            "model_providers.mock.request_max_retries=0",
            f"model_providers.mock.stream_max_retries={self.retries}",
        ]
        # test_hooks.py approves the hooks as a user does.
        return ["codex", "--dangerously-bypass-hook-trust", *(f"-c{it}" for it in settings)]

    def command(self, resume):
        self.home.write("schema.json", '{"type": "object"}')
        schema = ["--output-schema", str(self.home.path / "schema.json")]
        schema = schema if self.case.fault == "structured_output" else []
        return ["codex", "exec", "--skip-git-repo-check", *self.flags()[1:], *schema, *resume]

    def trigger(self):
        return [answer("{}")] if self.case.fault == "structured_output" else super().trigger()


DRIVERS = [Codex, in_new_sessions(Codex)]
