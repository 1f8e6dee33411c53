"""Claude Code, with the hooks that `install` writes."""

from typing import ClassVar

from scripted_model import Call, Reply

from matrix.driver import Shortfall
from matrix.drivers.coding_agent import (
    KEEPS_REFUSED_MAIL,
    LACKS,
    CodingAgent,
    agents,
    in_new_sessions,
)

ENVIRONMENT = "coding-agents"


class ClaudeCode(CodingAgent):
    name = "Claude Code"
    program = agents.ClaudeCode
    resume, ready, busy = ("--continue",), "❯", "esc to interrupt"
    lacks: ClassVar = {**LACKS, "error_as_answer": "it does so with every error, as under `error`"}
    shortfalls: ClassVar = {
        "refused_mail": KEEPS_REFUSED_MAIL,
        "strict_order": Shortfall(
            {"invalid"},
            "Claude Code sends a hook's text as a system message, whatever `site` says. If the "
            "server refuses that, it tries again with the text inside the result.",
        ),
    }

    def configure(self):
        self.home.env["CLAUDE_CODE_MAX_RETRIES"] = str(self.retries)

    def flags(self):
        special = {
            "ends_on_limit": ["--max-turns", "2"],
            "structured_output": ["--json-schema", '{"type": "object"}'],
        }
        flags = special.get(self.case.fault, []) if self.runs == 1 else []
        tools = "Bash,mcp__drift-guard"
        return ["claude", "--allowedTools", tools, "--permission-mode", "default", *flags]

    def trigger(self):
        if self.case.fault == "structured_output":
            return [Reply(calls=[Call("StructuredOutput", {})])]
        return super().trigger()

    def is_side(self, request):
        return super().is_side(request) or request.count("create a detailed summary") > 0

    def side_reply(self, request):
        return "<summary>so far</summary>"


DRIVERS = [ClaudeCode, in_new_sessions(ClaudeCode)]
