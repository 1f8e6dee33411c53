"""Pydantic AI, with its own capabilities listed before ours or after it."""

from dataclasses import replace
from typing import ClassVar

from drift_guard.pydantic_ai import DriftGuardCapability
from openai import AsyncOpenAI
from pydantic import BaseModel
from pydantic_ai import Agent, ToolOutput, UsageLimits, capture_run_messages
from pydantic_ai.capabilities import (
    AbstractCapability,
    CompactionResult,
    Hooks,
    ModelFallback,
    ProcessHistory,
)
from pydantic_ai.messages import (
    CompactionPart,
    ModelRequest,
    ModelResponse,
    TextPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from scripted_model import MODEL, call

from matrix.driver import Driver

NO_HANDOFF = "a handoff is a second run, which the caller starts"


class Verdict(BaseModel):
    key: str


def lookup(key: str):
    """Looks a key up."""
    return f"value of {key}"


def finish(key: str):
    """Ends the run."""
    return "finished"


def cleared(messages):
    def clear(part):
        return replace(part, content="[cleared]") if isinstance(part, ToolReturnPart) else part

    return [replace(message, parts=[clear(part) for part in message.parts]) for message in messages]


def summarise(messages):
    """A history processor that keeps nothing, not even the newest request."""
    return [ModelRequest([UserPromptPart("the story so far")])] if len(messages) > 4 else messages


class Compactor(AbstractCapability):
    """Serves the framework's retry of a request that is too large."""

    async def compact_history(self, ctx, request):
        asked = request.conversation_request
        plain = replace(asked.parameters, function_tools=[])
        summary = await asked.model.request(request.messages, asked.settings, plain)
        part = CompactionPart(content=summary.text)
        messages = [ModelRequest([part]), *cleared(request.messages[-2:])]
        return CompactionResult(messages=messages, part=part, handler="matrix")


async def apologise(ctx, *, request_context, error):
    return ModelResponse([TextPart(f"The model failed: {error}")])


async def read_events(_, events):
    async for _ in events:
        pass


class OursLast(Driver):
    name = "Pydantic AI"
    lacks: ClassVar = {"handoff": NO_HANDOFF, "filtered_handoff": NO_HANDOFF}
    position = -1

    def start(self):
        client = AsyncOpenAI(base_url=self.case.url, max_retries=0)
        provider = OpenAIProvider(openai_client=client)
        self.model = OpenAIChatModel(MODEL, provider=provider)
        self.spare = OpenAIChatModel("spare", provider=provider)
        ours, stock = [DriftGuardCapability(self.open_mailbox())], self.stock()
        outputs = {
            "ends_on_tool": [str, ToolOutput(finish, name="finish")],
            "structured_output": [str, ToolOutput(Verdict, name="finish")],
        }
        self.history = []
        self.agent = Agent(
            self.model,
            tools=[lookup],
            capabilities=ours + stock if self.position == 0 else stock + ours,
            output_type=outputs.get(self.case.fault, str),
        )

    def stock(self):
        return {
            "retried": [ModelFallback(self.spare)],
            "error_as_answer": [Hooks(model_request_error=apologise)],
            "shrunken_retry": [Compactor()],
            "compaction": [ProcessHistory(summarise)],
        }.get(self.case.fault, [])

    def run(self, prompt):
        # A caller who catches an error may go on from the history of the failed run.
        with capture_run_messages() as captured:
            try:
                self.history = self.wait(self._run(prompt))
            except Exception:
                if self.case.fault in ("caught", "ends_on_limit"):
                    self.history = captured
                raise

    def run_for_mail(self):
        self.run(None)

    def options(self):
        limits = UsageLimits(request_limit=2 if self.case.fault == "ends_on_limit" else 50)
        return {"message_history": self.history, "conversation_id": "one", "usage_limits": limits}

    async def _run(self, prompt):
        events = read_events if self.case.streamed else None
        result = await self.agent.run(prompt, event_stream_handler=events, **self.options())
        return result.all_messages()

    def is_side(self, request):
        return "tools" not in request.body

    def trigger(self):
        if self.case.fault in ("ends_on_tool", "structured_output"):
            return [call("last", tool="finish")]
        return super().trigger()


class OursFirst(OursLast):
    position = 0
    only = ("retried", "error_as_answer", "shrunken_retry", "compaction")


class WithFallbackModel(OursLast):
    only = ("retried", "refused_mail")

    def start(self):
        super().start()
        self.agent.model = FallbackModel(self.model, self.spare)

    def stock(self):
        return []


class RunStream(OursLast):
    streams = (True,)
    # It cannot take an extra turn, so it has no wake.
    only = (
        "none",
        "status_500",
        "error_after_output",
        "cut_after_output",
        "cancel_before_output",
        "cancel_after_output",
        "shrunken_retry",
        "structured_output",
        "mail_only_run",
        "refused_mail",
    )

    async def _run(self, prompt):
        async with self.agent.run_stream(prompt, **self.options()) as stream:
            await stream.get_output()
        return stream.all_messages()


ENVIRONMENT = "frameworks"
DRIVERS = [OursLast, OursFirst, WithFallbackModel, RunStream]
