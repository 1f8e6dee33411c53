import contextlib

from agents import (
    Agent,
    OpenAIChatCompletionsModel,
    OpenAIResponsesModel,
    Runner,
    SQLiteSession,
    function_tool,
)
from drift_guard.openai_agents import DriftGuardRun, split_mail
from openai import AsyncOpenAI
from scripted_model import MODEL

from drivers import Driver, run_async


def agent(url, function, name="coder", api=OpenAIResponsesModel):
    @function_tool
    def lookup(key: str) -> str:
        """Looks a key up."""
        return function(key)

    return Agent(name, tools=[lookup], model=api(MODEL, AsyncOpenAI(base_url=url)))


class AgentsWithSession(Driver):
    api = OpenAIResponsesModel

    def __post_init__(self):
        self.agent, self.memory = agent(self.url, self.lookup, api=self.api), {}

    def run(self, conversation, prompt):
        async def run():
            guard = self.boxes and DriftGuardRun(
                self.boxes[conversation], self.agent, images=self.vision
            )
            async with guard or contextlib.nullcontext() as config:
                return (await self.turn(conversation, prompt or [], config)).final_output

        return run_async(run())

    def split(self, conversation):
        items = run_async(self.session(conversation).get_items())
        return split_mail(items, self.boxes[conversation])

    def session(self, conversation):
        return self.memory.setdefault(conversation, SQLiteSession(conversation))

    async def turn(self, conversation, prompt, config):
        session = self.session(conversation)
        return await Runner.run(self.agent, prompt, session=session, run_config=config)


class AgentsWithPreviousResponse(AgentsWithSession):
    stores = ("memory",)
    keeps_all_mail = False

    async def turn(self, conversation, prompt, config):
        result = await Runner.run(
            self.agent,
            prompt,
            previous_response_id=self.memory.get(conversation),
            auto_previous_response_id=True,
            run_config=config,
        )
        self.memory[conversation], self.items = result.last_response_id, result.to_input_list()
        return result

    def split(self, conversation):
        return split_mail(self.items, self.boxes[conversation])


class AgentsStreamedChat(AgentsWithSession):
    stores = ("memory",)
    api = OpenAIChatCompletionsModel

    async def turn(self, conversation, prompt, config):
        session = self.session(conversation)
        result = Runner.run_streamed(self.agent, prompt, session=session, run_config=config)
        async for _ in result.stream_events():
            pass
        return result


DRIVERS = [AgentsWithSession, AgentsWithPreviousResponse, AgentsStreamedChat]
