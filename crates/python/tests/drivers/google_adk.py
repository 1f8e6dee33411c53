import asyncio

from drift_guard.google_adk import DriftGuardPlugin, split_mail
from google.adk import Agent, Runner
from google.adk.apps import App
from google.adk.events import Event
from google.adk.sessions import InMemorySessionService
from google.genai.types import Content, Part
from google_adk_models import gemini

from drivers import Driver, run_async


def agent(model, function, name="coder", **options):
    async def lookup(key: str):
        """Looks a key up."""
        # ADK would run a plain function on the event loop.
        return await asyncio.to_thread(function, key)

    return Agent(name=name, model=model, tools=[lookup, *options.pop("tools", [])], **options)


class Chat:
    """A runner, with a session for each conversation."""

    def __init__(self, root, plugins, sessions=None, **options):
        app = App(name="app", root_agent=root, plugins=plugins, **options)
        self.sessions = sessions or InMemorySessionService()
        self.runner = Runner(app=app, session_service=self.sessions, auto_create_session=True)

    def stream(self, prompt="do the task", conversation="one", **options):
        part = Part(text=prompt) if isinstance(prompt, str) else prompt
        message = part and Content(role="user", parts=[part])
        return self.runner.run_async(
            user_id="ana", session_id=conversation, new_message=message, **options
        )

    async def run_async(self, *arguments, **options):
        return [event async for event in self.stream(*arguments, **options)]

    def run(self, *arguments, **options):
        events = run_async(self.run_async(*arguments, **options))
        return [event for event in events if event.content][-1].content.parts[0].text

    def events(self, conversation="one"):
        found = self.sessions.get_session(app_name="app", user_id="ana", session_id=conversation)
        return [Event.model_validate_json(it.model_dump_json()) for it in run_async(found).events]


class GoogleADK(Driver):
    needs_a_first_prompt = True

    def __post_init__(self):
        plugins = [DriftGuardPlugin(self.boxes, images=self.vision)] if self.boxes else []
        self.chat = Chat(agent(gemini(self.url), self.lookup), plugins)

    def run(self, conversation, prompt):
        return self.chat.run(prompt, conversation)

    def split(self, conversation):
        return split_mail(self.chat.events(conversation))


DRIVERS = [GoogleADK]
