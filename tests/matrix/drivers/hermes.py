import os
import sys
from typing import ClassVar

from matrix.driver import ROOT, Driver

sys.path.append(str(ROOT / "crates/python/hermes"))
import offline

ENVIRONMENT = "hermes"
offline.move_in()


class Hermes(Driver):
    name = "Hermes plugin"
    lacks: ClassVar = {
        "opt_in_settings": "it keeps Hermes's own marker, in a result",
        "caught": "it raises no error to its caller",
        "handoff": "a subagent runs as a tool, and the agent keeps its task",
        "filtered_handoff": "a subagent runs as a tool, and the agent keeps its task",
        "ends_on_tool": "no tool ends its run",
        "structured_output": "it has none",
    }
    api_mode = "chat_completions"

    def start(self):
        from hermes_state import SessionDB

        os.environ.update(
            DRIFT_GUARD_STORE=str(self.case.store),
            DRIFT_GUARD_CONFIG=str(self.case.write_config()),
            DRIFT_GUARD_AGENT=self.mailbox,
            HERMES_STREAM_RETRIES="0",
        )
        fault = self.case.fault
        shrinks = fault in ("compaction", "shrunken_retry")
        summariser = {"base_url": self.case.url, "api_key": "unused"}
        offline.reload_plugins(
            agent={"api_max_retries": 2 if fault in ("retried", "shrunken_retry") else 1},
            compression={"enabled": shrinks, "protect_first_n": 0, "protect_last_n": 1},
            auxiliary={"compression": summariser},
        )
        offline.add_tool("lookup", lambda key: f"value of {key} " * (3000 if shrinks else 1))
        # A process that is killed has another home.
        path = self.case.directory / "state.db" if fault.startswith("kill") else None
        self.saved, self.session = SessionDB(path), self.case.directory.name
        self.agent = offline.new_agent(
            self.case.url,
            api_mode=self.api_mode,
            session_id=self.session,
            session_db=self.saved,
            max_iterations=2 if fault == "ends_on_limit" else 20,
        )
        self.agent._disable_streaming = not self.case.streamed
        self.box = self.open_mailbox()

    def is_side(self, request):
        return not request.body.get("tools")

    def run(self, prompt):
        self.turn(prompt)
        self.start_wakes(self.box)

    def run_for_mail(self):
        self.turn("You have mail.")

    def turn(self, prompt):
        """As the gateway does: each turn starts from the saved session."""
        history = self.saved.get_messages_as_conversation(self.session)
        result = self.agent.run_conversation(prompt, conversation_history=history)
        if result.get("failed"):
            raise RuntimeError(result["error"])

    def cancel(self, output):
        self.agent.interrupt()


class HermesOnAnthropic(Hermes):
    api_mode = "anthropic_messages"
    streams = (True,)
    only = ("error_in_200", "refused_mail", "strict_order")


class HermesOnResponses(HermesOnAnthropic):
    api_mode = "codex_responses"


DRIVERS = [Hermes, HermesOnAnthropic, HermesOnResponses]
