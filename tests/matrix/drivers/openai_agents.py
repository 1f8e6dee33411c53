import contextlib
from typing import ClassVar

from agents import (
    Agent,
    ModelRetrySettings,
    ModelSettings,
    OpenAIChatCompletionsModel,
    OpenAIResponsesModel,
    RunConfig,
    Runner,
    SQLiteSession,
    function_tool,
    handoff,
)
from agents.extensions import ToolOutputTrimmer
from agents.extensions.handoff_filters import remove_all_tools
from drift_guard.openai_agents import DriftGuardRun
from openai import AsyncOpenAI
from pydantic import BaseModel
from scripted_model import MODEL

from matrix.replies import OpenAIAgentsReplies

ENVIRONMENT = "frameworks"


class Report(BaseModel):
    result: str


@function_tool
def lookup(key: str) -> str:
    """Looks a key up."""
    return f"value of {key} " * 20


@function_tool
def finish(key: str) -> str:
    """Ends the task."""
    return key


class Agents(OpenAIAgentsReplies):
    """The Responses API, with a session."""

    name = "OpenAI Agents SDK"
    api = OpenAIResponsesModel
    lacks: ClassVar = {
        "error_as_answer": "its error handlers are not given a provider's error",
        "shrunken_retry": "it retries a request unchanged",
    }

    def start(self):
        fault = self.case.fault
        model = self.api(MODEL, AsyncOpenAI(base_url=self.case.url, max_retries=0))
        self.agent = Agent("coder", model=model, tools=[lookup, finish])
        self.agent.tool_use_behavior = {"stop_at_tool_names": ["finish"]}
        self.config, self.box, self.runs = RunConfig(), self.open_mailbox(), 0
        self.session = SQLiteSession("one", self.case.directory / "session.db")
        if fault in ("handoff", "filtered_handoff"):
            self.agent.handoffs = [self.handoff(self.agent.clone(name="reviewer", handoffs=[]))]
        elif fault == "retried":
            backoff = {"initial_delay": 0, "jitter": False}
            retry = ModelRetrySettings(max_retries=1, backoff=backoff, policy=lambda _: True)
            self.config.model_settings = ModelSettings(retry=retry)
        elif fault == "compaction":
            self.config.call_model_input_filter = self.compact

    def handoff(self, to):
        filtered = self.case.fault == "filtered_handoff"
        return handoff(to, input_filter=remove_all_tools if filtered else None)

    def compact(self, data):
        """Keeps the first prompt and the last step."""
        items = data.model_data.input
        items[1:] = items[-2:] if items[-1].get("call_id") else items[1:]
        return data.model_data

    def run(self, prompt):
        self.wait(self.turn(prompt))
        self.start_wakes(self.box)

    def run_for_mail(self):
        self.wait(self.turn([]))

    async def turn(self, prompt):
        self.runs += 1
        fault = self.case.fault if self.runs == 1 else None
        self.agent.output_type = Report if fault == "structured_output" else None
        options = {"max_turns": 2 if fault == "ends_on_limit" else 10, **self.memory()}
        async with DriftGuardRun(self.box, self.agent, run_config=self.config) as config:
            with contextlib.suppress(*[Exception] * (self.case.fault == "caught")):
                if self.case.streamed:
                    result = Runner.run_streamed(self.agent, prompt, run_config=config, **options)
                    async for _ in result.stream_events():
                        pass
                else:
                    result = await Runner.run(self.agent, prompt, run_config=config, **options)
                self.last = result

    def memory(self):
        return {"session": self.session}


class AgentsOnChat(Agents):
    """Chat Completions, with the history passed by hand."""

    api = OpenAIChatCompletionsModel
    only = (
        "none",
        "error_in_200",
        "error_after_output",
        "cut_before_output",
        "cut_after_output",
        "cancel_after_output",
        "filtered_handoff",
        "strict_order",
    )
    last = None

    def memory(self):
        return {}

    async def turn(self, prompt):
        history = self.last.to_input_list() if self.last else []
        await super().turn([*history, {"role": "user", "content": prompt}])


class AgentsOnTheServer(Agents):
    """The server keeps the history."""

    only = ("none", "status_500", "retried", "handoff", "mail_only_run", "strict_order")
    last = None

    def memory(self):
        previous = self.last and self.last.last_response_id
        return {"previous_response_id": previous, "auto_previous_response_id": True}


class AgentsWithStockFilters(Agents):
    only = ("none", "filtered_handoff")

    def start(self):
        super().start()
        trimmer = ToolOutputTrimmer(recent_turns=1, max_output_chars=50, preview_chars=10)
        self.config.call_model_input_filter = trimmer

    def handoff(self, to):
        return handoff(to, nest_handoff_history=True)


DRIVERS = [Agents, AgentsOnChat, AgentsOnTheServer, AgentsWithStockFilters]
