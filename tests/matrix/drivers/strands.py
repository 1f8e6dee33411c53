"""Strands Agents: one agent with each kind of session and of context manager, and a swarm."""

import os
from typing import ClassVar

from drift_guard.strands import DriftGuardPlugin
from openai import AsyncOpenAI
from pydantic import BaseModel
from scripted_model import MODEL, Reply, answer, call
from strands import Agent, ModelRetryStrategy, tool
from strands.agent import SummarizingConversationManager
from strands.context_manager import Offload
from strands.hooks import AfterToolsEvent
from strands.middleware import InvokeModelStage, ModelStopReason
from strands.models.openai import OpenAIModel
from strands.multiagent import Swarm
from strands.session import FileSessionManager, SnapshotSessionManager
from strands.storage import LocalFileStorage

from matrix.driver import Driver

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


class Verdict(BaseModel):
    key: str


@tool
def lookup(key: str):
    """Looks a key up."""
    return f"value of {key}"


class RetryAnything(ModelRetryStrategy):
    def is_retryable(self, exception):
        return True


async def apologise(context, call_model):
    try:
        async for event in call_model(context):
            yield event
    except Exception as error:  # noqa: BLE001 (that is its job)
        message = {"role": "assistant", "content": [{"text": f"The model failed: {error}"}]}
        usage = {"inputTokens": 0, "outputTokens": 0, "totalTokens": 0}
        yield ModelStopReason("end_turn", message, usage, {"latencyMs": 0})


async def try_twice(context, call_model):
    try:
        async for event in call_model(context):
            yield event
    except Exception:  # noqa: BLE001 (that is its job)
        async for event in call_model(context):
            yield event


def end_on_the_last_key(event: AfterToolsEvent):
    event.end_turn = "value of last" in repr(event.message)


class Snapshots(Driver):
    name = "Strands Agents"
    streams = (True,)
    lacks: ClassVar = {
        "handoff": "the swarm's driver has it",
        "filtered_handoff": "a swarm never hands its history on, so this is `handoff`",
    }

    def start(self):
        self.agent = self.new_agent(
            plugins=[DriftGuardPlugin(self.open_mailbox())],
            session_manager=self.session(),
            **{"retry_strategy": None, **self.stock()},
        )
        if self.case.fault == "error_as_answer":
            self.agent.add_middleware(InvokeModelStage, apologise)

    def new_agent(self, **options):
        client = AsyncOpenAI(base_url=self.case.url, max_retries=0)
        model = OpenAIModel(
            client, model_id=MODEL, stream=self.case.streamed, context_window_limit=1_000_000
        )
        return Agent(model, tools=[lookup], callback_handler=None, **options)

    def session(self):
        storage = LocalFileStorage(str(self.case.directory / "sessions"))
        return SnapshotSessionManager("one", storage=storage, save_latest_on="message")

    def stock(self):
        summarise = Offload.summarize("*").when(context_utilization="70%")
        return {
            "retried": {"retry_strategy": RetryAnything(max_attempts=2, initial_delay=0)},
            "compaction": {"context_manager": {"strategies": [summarise]}},
            "ends_on_tool": {"hooks": [end_on_the_last_key]},
        }.get(self.case.fault, {})

    def run(self, prompt):
        options = {
            "ends_on_limit": {"limits": {"turns": 2}},
            "structured_output": {"structured_output_model": Verdict},
        }.get(self.case.fault, {})
        # The healthy run afterwards is a plain one.
        self.wait(self.agent.invoke_async(prompt, **({} if self.agent.messages else options)))

    def run_for_mail(self):
        self.run(None)

    def is_side(self, request):
        return "summar" in request.turns[-1][1].lower() and request.turns[-1][0] == "user"

    def trigger(self):
        if self.case.fault == "ends_on_tool":
            return [call("last")]
        if self.case.fault == "structured_output":
            return [call("last", tool="Verdict")]
        return super().trigger()


class NotStreamed(Snapshots):
    """Strands turns a whole answer into a stream, so only the model's own faults differ."""

    streams = (False,)
    only = ("none", "status_400", "error_in_200", "cut_before_output", "cut_after_output")


class SavedByMessage(Snapshots):
    """The older session manager, with the summarising conversation manager."""

    only = (
        "none",
        "status_500",
        "kill_before_output",
        "kill_after_output",
        "shrunken_retry",
        "compaction",
        "mail_only_run",
        "failed_wake",
        "refused_mail",
    )

    def session(self):
        return FileSessionManager("one", str(self.case.directory / "sessions"))

    def stock(self):
        if self.case.fault not in ("shrunken_retry", "compaction"):
            return {}
        manager = SummarizingConversationManager(0.8, 2, proactive_compression=True)
        return {"conversation_manager": manager}

    def run(self, prompt):
        # Each run starts from what was saved.
        self.start()
        super().run(prompt)


class RetryingMiddleware(Snapshots):
    only = ("retried", "refused_mail")

    def start(self):
        super().start()
        self.agent.add_middleware(InvokeModelStage, try_twice)

    def stock(self):
        return {}


class OwnCancel(Snapshots):
    """`Agent.cancel()`, which ends the run with an answer of Strands' own."""

    only = ("cancel_before_output", "cancel_after_output")

    def cancel(self, output):
        self.agent.cancel()


class TwoInASwarm(Snapshots):
    lacks: ClassVar = {}
    only = ("handoff",)

    def start(self):
        agents = [self.new_agent(name=name, retry_strategy=None) for name in ("first", "second")]
        self.swarm = Swarm(agents, plugins=[DriftGuardPlugin(self.open_mailbox())])

    def run(self, prompt):
        self.wait(self.swarm.invoke_async(prompt))

    def trigger(self):
        handoff = "handoff_to_agent", {"agent_name": "second", "message": "yours"}
        return [Reply(calls=[handoff]), answer("handed off")]


ENVIRONMENT = "more-frameworks"
DRIVERS = [Snapshots, NotStreamed, SavedByMessage, RetryingMiddleware, OwnCancel, TwoInASwarm]
