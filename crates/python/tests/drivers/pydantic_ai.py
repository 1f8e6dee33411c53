from drift_guard.pydantic_ai import DriftGuardCapability, split_mail
from pydantic_ai import Agent, ModelMessagesTypeAdapter
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from scripted_model import MODEL

from drivers import Driver, run_async


def agent(url, function, mail, images=True, **options):
    def lookup(key: str):
        """Looks a key up."""
        return function(key)

    model = OpenAIChatModel(MODEL, provider=OpenAIProvider(base_url=url))
    capabilities = [DriftGuardCapability(mail, images=images)] if mail else []
    return Agent(model, tools=[lookup], capabilities=capabilities, **options)


class PydanticAI(Driver):
    wakes = True
    events = None

    def __post_init__(self):
        self.agent, self.histories = agent(self.url, self.lookup, self.boxes, self.vision), {}

    def run(self, conversation, prompt):
        history = self.histories.get(conversation)
        result = run_async(
            self.agent.run(
                prompt,
                message_history=history,
                conversation_id=conversation,
                event_stream_handler=self.events,
            )
        )
        self.histories[conversation] = result.all_messages()
        return result.output

    def split(self, conversation):
        saved = ModelMessagesTypeAdapter.dump_json(self.histories[conversation])
        return split_mail(ModelMessagesTypeAdapter.validate_json(saved))


async def read_events(_, events):
    async for _ in events:
        pass


class PydanticAIStreamed(PydanticAI):
    stores = ("memory",)
    events = staticmethod(read_events)


DRIVERS = [PydanticAI, PydanticAIStreamed]
