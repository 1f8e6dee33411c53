import json

from agent_framework import Agent, AgentSession, InMemoryHistoryProvider
from agent_framework.openai import OpenAIChatClient, OpenAIChatCompletionClient
from drift_guard import ReadMail
from drift_guard.agent_framework import DriftGuardMiddleware, split_mail
from openai import AsyncOpenAI, DefaultAsyncHttpxClient
from scripted_model import MODEL

from drivers import Driver, run_async

# Making one costs more than most of the tests.
_CONNECTIONS = DefaultAsyncHttpxClient(headers={"connection": "close"})


def agent(url, function, middleware, api=OpenAIChatCompletionClient, client=None, **options):
    def lookup(key: str):
        """Looks a key up."""
        return function(key)

    http = AsyncOpenAI(base_url=url, max_retries=0, http_client=_CONNECTIONS)
    client = api(model=MODEL, async_client=http, **client or {})
    return Agent(client, **{"tools": [lookup], "middleware": middleware, **options})


async def run(agent, prompt, streamed, **options):
    if streamed:
        return await agent.run(prompt, stream=True, **options).get_final_response()
    return await agent.run(prompt, **options)


def saved(session):
    """A copy that has been through JSON."""
    return AgentSession.from_dict(json.loads(json.dumps(session.to_dict())))


def history(session):
    return saved(session).state["in_memory"]["messages"]


def as_one(message, sent):
    """The Chat Completions client sends each part of a prompt as a message of its own, and names the
    agent only in a later run's requests. The shared tests expect neither."""
    if message.role == "user" and len(sent) > 1:
        parts = [it["content"] for it in sent]
        parts = [{"type": "text", "text": it} if isinstance(it, str) else it[0] for it in parts]
        return [{**sent[0], "content": parts}]
    return [{**it, "name": "coder"} if it["role"] == "assistant" else it for it in sent]


def shown(content):
    """A result has its text twice."""
    fields = content.to_dict()
    if content.items:
        assert fields.pop("result") == "\n".join(item.text for item in content.items)
    return fields


class Chat(Driver):
    stores = ("sqlite",)
    wakes = True
    api, streamed, on_server, saves_each_call = OpenAIChatCompletionClient, False, False, False

    def __post_init__(self):
        self.sessions = {}
        self.agent = agent(
            self.url,
            self.lookup,
            [DriftGuardMiddleware(self.boxes, images=self.vision)] if self.boxes else [],
            self.api,
            {"message_preparer": as_one} if self.api is OpenAIChatCompletionClient else {},
            default_options={"store": self.on_server},
            context_providers=[InMemoryHistoryProvider(load_messages=not self.on_server)],
            require_per_service_call_history_persistence=self.saves_each_call,
        )

    def run(self, conversation, prompt):
        # A failed run's session is dropped: it may end with a call that has no result.
        session = saved(self.sessions.get(conversation) or AgentSession(session_id=conversation))
        result = run_async(run(self.agent, prompt, self.streamed, session=session))
        self.sessions[conversation] = session
        assert "drift-guard" not in result.text
        return result.messages[-1].text

    def split(self, conversation):
        items = split_mail(history(self.sessions[conversation]))
        return [it if isinstance(it, ReadMail) else list(map(shown, it.contents)) for it in items]


class ChatStreamedSavingEachCall(Chat):
    stores = ("memory",)
    streamed = saves_each_call = True


class ResponsesStreamed(Chat):
    stores = ("memory",)
    api, streamed = OpenAIChatClient, True


class ResponsesOnTheServer(Chat):
    stores = ("memory",)
    api, on_server = OpenAIChatClient, True


DRIVERS = [Chat, ChatStreamedSavingEachCall, ResponsesStreamed, ResponsesOnTheServer]
