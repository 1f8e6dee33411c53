"""Microsoft Agent Framework, with each place where its OpenAI clients can keep the history."""

import json
import ssl
from typing import ClassVar

from agent_framework import (
    Agent,
    AgentResponse,
    AgentResponseUpdate,
    AgentSession,
    ChatResponse,
    ChatResponseUpdate,
    Content,
    InMemoryHistoryProvider,
    Message,
    MiddlewareTermination,
    ResponseStream,
    SummarizationStrategy,
    ToolResultCompactionStrategy,
    agent_middleware,
    chat_middleware,
    function_middleware,
)
from agent_framework.exceptions import ChatClientException
from agent_framework.openai import OpenAIChatClient, OpenAIChatCompletionClient
from agent_framework.orchestrations import HandoffBuilder
from drift_guard.agent_framework import DriftGuardMiddleware
from openai import AsyncOpenAI, DefaultAsyncHttpxClient
from pydantic import BaseModel
from scripted_model import MODEL, Reply, answer, call

from matrix.driver import Driver


class Verdict(BaseModel):
    key: str


async def lookup(key: str):
    """Looks a key up."""
    return f"value of {key}"


@function_middleware
async def end_on_the_last_key(context, call_next):
    await call_next()
    if "last" in str(context.arguments):
        raise MiddlewareTermination


def on_error(recover):
    """Middleware that awaits `recover(context, call_next)` for another result, if a call fails."""

    async def middleware(context, call_next):
        if not context.stream:
            try:
                return await call_next()
            except ChatClientException:
                return await recover(context, call_next)
        await call_next()
        stream = context.result

        async def updates():
            nonlocal stream
            try:
                async for update in stream:
                    yield update
            except ChatClientException:
                await recover(context, call_next)
                async for update in (stream := context.result):
                    yield update

        context.result = ResponseStream(updates(), finalizer=lambda _: stream.get_final_response())

    return middleware


async def again(context, call_next):
    await call_next()


async def again_with_results_cleared(context, call_next):
    def cleared(message):
        results = [Content.from_function_result(it.call_id, result="-") for it in message.contents]
        return Message("tool", results)

    context.messages = [cleared(it) if it.role == "tool" else it for it in context.messages]
    await call_next()


def apology(response, update):
    async def recover(context, call_next):
        async def updates():
            yield update(role="assistant", contents=[Content.from_text("The model failed.")])

        stream = ResponseStream(updates(), finalizer=response.from_updates)
        context.result = stream if context.stream else await stream.get_final_response()

    return recover


class OursFirst(Driver):
    name = "Microsoft Agent Framework"
    lacks: ClassVar = {"filtered_handoff": "its handoffs have no filter to choose"}
    api, position, on_server, saves_each_call = OpenAIChatCompletionClient, 0, False, False

    def start(self):
        # Loading certificates, which plain HTTP has no use for, would be much of a cell's time.
        connections = DefaultAsyncHttpxClient(verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
        http = AsyncOpenAI(base_url=self.case.url, max_retries=0, http_client=connections)
        self.client = self.api(model=MODEL, async_client=http)
        if self.case.fault == "ends_on_limit":
            self.client.function_invocation_configuration["max_iterations"] = 1
        self.ours = DriftGuardMiddleware(self.open_mailbox())
        self.coder = self.agent("coder")
        self.saved = self.case.directory / "session.json"
        self.session = self.load()

    def agent(self, name):
        stock = self.stock()
        shape = {"response_format": Verdict} if self.case.fault == "structured_output" else {}
        return Agent(
            self.client,
            name=name,
            tools=[lookup],
            middleware=[self.ours, *stock] if self.position == 0 else [*stock, self.ours],
            default_options={"store": self.on_server, **shape},
            context_providers=[InMemoryHistoryProvider(load_messages=not self.on_server)],
            compaction_strategy=self.compaction() if self.case.fault == "compaction" else None,
            require_per_service_call_history_persistence=(
                self.saves_each_call or self.case.fault == "handoff"
            ),
        )

    def stock(self):
        return {
            "retried": [chat_middleware(on_error(again))],
            "shrunken_retry": [chat_middleware(on_error(again_with_results_cleared))],
            "error_as_answer": [
                chat_middleware(on_error(apology(ChatResponse, ChatResponseUpdate)))
            ],
            "caught": [agent_middleware(on_error(apology(AgentResponse, AgentResponseUpdate)))],
            "ends_on_tool": [end_on_the_last_key],
        }.get(self.case.fault, [])

    def compaction(self):
        return SummarizationStrategy(client=self.client, target_count=2, threshold=0)

    def load(self):
        if not self.saved.exists():
            return AgentSession(session_id="one")
        return AgentSession.from_dict(json.loads(self.saved.read_text()))

    def run(self, prompt):
        if self.case.fault == "handoff":
            return self.wait(self._hand_off(prompt))
        try:
            self.wait(self._run(prompt))
        except BaseException:
            # With or without mail, such a session may now end with a call that has no result.
            if self.on_server or self.saves_each_call:
                self.session = self.load()
            raise
        self.saved.write_text(json.dumps(self.session.to_dict()))

    def run_for_mail(self):
        self.run(None)

    async def _run(self, prompt):
        running = self.coder.run(prompt, session=self.session, stream=self.case.streamed)
        await (running.get_final_response() if self.case.streamed else running)

    async def _hand_off(self, prompt):
        builder = HandoffBuilder(participants=[self.coder, self.agent("reviewer")])
        running = (
            builder.with_start_agent(self.coder).build().run(prompt, stream=self.case.streamed)
        )
        await (running.get_final_response() if self.case.streamed else running)

    def is_side(self, request):
        return "tools" not in request.body

    def trigger(self):
        return {
            "handoff": [Reply(calls=[("handoff_to_reviewer", {})])],
            "ends_on_tool": [call("last")],
            # At its limit it asks for an answer, with the tools turned off.
            "ends_on_limit": [answer()],
            "structured_output": [answer('{"key": "last"}')],
        }.get(self.case.fault) or super().trigger()


class OursLast(OursFirst):
    position = -1
    only = ("caught", "compaction")

    def compaction(self):
        async def keep_no_result(messages):
            strategy = ToolResultCompactionStrategy(keep_last_tool_call_groups=0)
            return len(messages) > 4 and await strategy(messages)

        return keep_no_result


class SavingEachCall(OursFirst):
    saves_each_call = True
    # If middleware tries a call again, the framework sends this history twice, with or without mail.
    only = ("none", "compaction", "failed_wake", "refused_mail")


class Responses(OursFirst):
    api = OpenAIChatClient
    only = ("none", "error_in_200", "error_after_output", "cut_after_output", "strict_order")


class ResponsesOnTheServer(Responses):
    on_server = True
    only = (*Responses.only, "retried", "mail_only_run", "failed_wake", "refused_mail")


ENVIRONMENT = "more-frameworks"
DRIVERS = [OursFirst, OursLast, SavingEachCall, Responses, ResponsesOnTheServer]
