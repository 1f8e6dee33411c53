"""Google ADK, with its Gemini model or with LiteLLM, and with sessions in a SQLite file."""

from typing import ClassVar

from drift_guard.google_adk import DriftGuardPlugin
from google.adk import Agent, Runner
from google.adk.agents.run_config import RunConfig, StreamingMode
from google.adk.apps.app import App, EventsCompactionConfig
from google.adk.models import FallbackModel, LlmResponse
from google.adk.plugins import BasePlugin
from google.adk.plugins.context_filter_plugin import ContextFilterPlugin
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from google.adk.tools import ToolContext
from google.genai.types import Content, FunctionResponse, HttpRetryOptions, Part
from google_adk_models import gemini, lite_llm
from pydantic import BaseModel
from scripted_model import Reply, call

from matrix.driver import Driver


class Verdict(BaseModel):
    key: str


async def lookup(key: str):
    """Looks a key up."""
    return f"value of {key}"


async def finish(key: str, tool_context: ToolContext):
    """Ends the run."""
    tool_context.actions.skip_summarization = True
    return "finished"


def cleared(contents):
    def clear(part):
        if not (result := part.function_response):
            return part
        return Part(function_response=FunctionResponse(id=result.id, name=result.name, response={}))

    return [Content(role=it.role, parts=list(map(clear, it.parts))) for it in contents]


class Apologise(BasePlugin):
    async def on_model_error_callback(self, *, callback_context, llm_request, error):
        return LlmResponse(content=Content(role="model", parts=[Part(text=f"Sorry: {error}")]))


class Retry(BasePlugin):
    """Calls the model again by itself, with the results cleared if the context was full."""

    async def on_model_error_callback(self, *, callback_context, llm_request, error):
        if "maximum number of tokens" in str(error):
            llm_request.contents = cleared(llm_request.contents)
        model = callback_context.get_invocation_context().agent.canonical_model
        return [response async for response in model.generate_content_async(llm_request)][-1]


class WithGemini(Driver):
    name = "Google ADK"
    lacks: ClassVar = {"caught": "the plugin sees each error before its caller can"}

    def model(self):
        return gemini(self.case.url)

    def start(self):
        self.box, fault = self.open_mailbox(), self.case.fault
        tools = [lookup, finish]
        options = {
            "handoff": {"sub_agents": [Agent(name="reviewer", tools=tools)]},
            "filtered_handoff": {
                "sub_agents": [Agent(name="reviewer", tools=tools, include_contents="none")]
            },
            "structured_output": {"output_schema": Verdict},
        }
        agent = Agent(name="coder", model=self.model(), tools=tools, **options.get(fault, {}))
        plugins = [*self.stock(), DriftGuardPlugin(self.box)]
        app = App(
            name="app",
            root_agent=agent,
            plugins=plugins,
            events_compaction_config=self.compaction(),
        )
        sessions = SqliteSessionService(str(self.case.directory / "sessions.db"))
        self.runner = Runner(app=app, session_service=sessions, auto_create_session=True)

    def stock(self):
        return {
            "retried": [Retry("retry")],
            "shrunken_retry": [Retry("retry")],
            "error_as_answer": [Apologise("apologise")],
        }.get(self.case.fault, [])

    def compaction(self):
        if self.case.fault == "compaction":
            return EventsCompactionConfig(token_threshold=900_000, event_retention_size=0)

    def run(self, prompt):
        self.wait(self.turn(Content(role="user", parts=[Part(text=prompt)])))
        self.start_wakes(self.box)

    def run_for_mail(self):
        self.wait(self.turn(None))

    async def turn(self, message):
        config = RunConfig(
            streaming_mode=StreamingMode.SSE if self.case.streamed else StreamingMode.NONE,
            max_llm_calls=2 if self.case.fault == "ends_on_limit" else 50,
        )
        async for _ in self.runner.run_async(
            user_id="ana", session_id="one", new_message=message, run_config=config
        ):
            pass

    def is_side(self, request):
        return "tools" not in request.body

    def trigger(self):
        transfer = [Reply(calls=[("transfer_to_agent", {"agent_name": "reviewer"})])]
        return {
            "handoff": transfer,
            "filtered_handoff": transfer,
            "ends_on_tool": [call("last", tool="finish")],
            "structured_output": [call("last", tool="set_model_response")],
        }.get(self.case.fault) or super().trigger()


class WithContextFilter(WithGemini):
    only = ("compaction",)

    def stock(self):
        return [ContextFilterPlugin(custom_filter=lambda it: cleared(it) if len(it) > 5 else it)]

    def compaction(self):
        return None


class WithFallbackModel(WithGemini):
    only = ("retried",)

    def model(self):
        return FallbackModel(models=[gemini(self.case.url), gemini(self.case.url)])

    def stock(self):
        return []


class WithClientRetries(WithFallbackModel):
    streams = (False,)

    def model(self):
        retries = HttpRetryOptions(attempts=2, initial_delay=0.001, max_delay=0.001)
        return gemini(self.case.url, retry_options=retries)


class WithLiteLlm(WithGemini):
    streams = (True,)
    only = (
        "none",
        "status_400",
        "error_in_200",
        "cut_before_output",
        "cut_after_output",
        "refused_mail",
        "strict_order",
    )

    def model(self):
        return lite_llm(self.case.url)


ENVIRONMENT = "more-frameworks"
DRIVERS = [WithGemini, WithContextFilter, WithFallbackModel, WithClientRetries, WithLiteLlm]
