import json
from typing import ClassVar

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.conditions import TextMessageTermination
from autogen_agentchat.teams import Swarm
from autogen_core.model_context import (
    BufferedChatCompletionContext,
    HeadAndTailChatCompletionContext,
)
from autogen_core.tools import FunctionTool
from autogen_ext.models.openai import OpenAIChatCompletionClient
from drift_guard.autogen import DriftGuardContext
from pydantic import BaseModel
from scripted_model import MODEL, Reply, answer

from matrix.driver import Driver, Shortfall

ENVIRONMENT = "frameworks"
MODEL_INFO = {
    "vision": False,
    "function_calling": True,
    "json_output": True,
    "structured_output": True,
    "family": "unknown",
}


class Report(BaseModel):
    result: str


async def lookup(key: str) -> str:
    """Looks a key up."""
    return f"value of {key}"


class AutoGen(Driver):
    name = "AutoGen"
    lacks: ClassVar = {
        "caught": "every error is raised to the caller of `run`",
        "error_as_answer": "it makes no answer from an error",
        "shrunken_retry": "it retries a request unchanged",
        "filtered_handoff": "its handoffs have no filter",
    }
    shortfalls: ClassVar = {
        "handoff": Shortfall(
            {"forgotten"},
            "A team gives its task to every member, but mail stays with the member that read it.",
        )
    }

    def start(self):
        retries = int(self.case.fault == "retried")
        self.client = OpenAIChatCompletionClient(
            model=MODEL, base_url=self.case.url, model_info=MODEL_INFO, max_retries=retries
        )
        self.box, self.runs = self.open_mailbox(), 0
        self.saved = self.case.directory / "state.json"

    def bounded(self):
        return BufferedChatCompletionContext(3)

    def agent(self, name, **options):
        inner = self.bounded() if self.case.fault == "compaction" else None
        return AssistantAgent(
            name,
            self.client,
            model_client_stream=self.case.streamed,
            model_context=DriftGuardContext(self.box, inner),
            **{"tools": [lookup], "max_tool_iterations": 10, **options},
        )

    def trigger(self):
        return {
            "handoff": [Reply(calls=[("transfer_to_reviewer", {})])],
            "ends_on_tool": [Reply(calls=[("transfer_to_user", {})])],
            "structured_output": [answer('{"result": "done"}')],
        }.get(self.case.fault) or super().trigger()

    def run(self, prompt):
        self.wait(self.turn(prompt))
        self.start_wakes(self.box)

    def run_for_mail(self):
        self.wait(self.turn(None))

    async def turn(self, prompt):
        """As a service does: a new agent for each run, with the state that the last one left."""
        self.runs += 1
        agent = self.build(self.case.fault if self.runs == 1 else None)
        if self.saved.exists() and not isinstance(agent, Swarm):
            await agent.load_state(json.loads(self.saved.read_text()))
        try:
            await agent.run(task=prompt)
        finally:
            if not isinstance(agent, Swarm):
                self.saved.write_text(json.dumps(await agent.save_state()))

    def build(self, fault):
        if fault == "handoff":
            team = [self.agent("coder", handoffs=["reviewer"]), self.agent("reviewer")]
            return Swarm(team, termination_condition=TextMessageTermination("reviewer"))
        strict = FunctionTool(lookup, "Looks a key up.", strict=True)
        options = {
            "ends_on_limit": {"max_tool_iterations": 2},
            "ends_on_tool": {"handoffs": ["user"]},
            "structured_output": {"output_content_type": Report, "tools": [strict]},
        }
        return self.agent("coder", **options.get(fault, {}))


class AutoGenHeadAndTail(AutoGen):
    only = ("compaction",)

    def bounded(self):
        return HeadAndTailChatCompletionContext(1, 3)


DRIVERS = [AutoGen, AutoGenHeadAndTail]
