"""The MCP server's `wait_for_reply`, in a Claude Code that has no hooks."""

from typing import ClassVar

from scripted_model import Reply

from matrix.driver import Shortfall
from matrix.drivers.claude_code import ClaudeCode

ENVIRONMENT = "coding-agents"

NO_NEXT_CALL = Shortfall(
    {"unconfirmed", "stuck"},
    "Only the model's next call to the server shows that it has read the mail, even a call of the "
    "same batch. Without one, the mail comes again in the next session, marked.",
)


class Mcp(ClaudeCode):
    """Each call of the model's asks for the mail."""

    name = "MCP server without hooks"
    boundaries = ("tools",)
    # After an Esc the same server lives on, and gets the next run's call.
    shortfalls: ClassVar = {"*": NO_NEXT_CALL, "cancel_before_output": None}
    # The server cannot tell one fault from another.
    only = ("none", "status_500", "cut_after_output", "cancel_before_output", "kill_before_output")

    def connect(self, *flags):
        server = "drift-guard", "mcp", *flags
        self.home.run("claude", "mcp", "add", "--scope", "user", "drift-guard", "--", *server)

    def work(self):
        return Reply(calls=[self.program.mcp("wait_for_reply", timeout_seconds=0)])


DRIVERS = [Mcp]
