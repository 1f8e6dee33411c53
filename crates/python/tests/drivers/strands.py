import json
import os

from drift_guard.strands import DriftGuardPlugin, split_mail
from openai import AsyncOpenAI
from scripted_model import MODEL
from strands import Agent, tool
from strands.models.openai import OpenAIModel
from strands.session import SnapshotSessionManager
from strands.storage import InMemoryStorage
from strands.types.session import decode_bytes_values, encode_bytes_values

from drivers import Driver, run_async

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


# Making a client takes longer than a request. All runs are on one loop, so they can share this one.
_CLIENT = AsyncOpenAI(api_key="unused", max_retries=0)


def model_at(url):
    client = _CLIENT.with_options(base_url=url)
    return OpenAIModel(client, model_id=MODEL, context_window_limit=200_000)


def lookup_tool(function):
    @tool
    def lookup(key: str):
        """Looks a key up."""
        return function(key)

    return lookup


class Strands(Driver):
    """As a server does it: a new agent for each run, from the saved session."""

    wakes = True

    def __post_init__(self):
        self.plugins = [DriftGuardPlugin(self.boxes, images=self.vision)] if self.boxes else []
        self.storage = InMemoryStorage()

    def agent(self, conversation):
        return Agent(
            model_at(self.url),
            tools=[lookup_tool(self.lookup)],
            plugins=self.plugins,
            session_manager=SnapshotSessionManager(conversation, storage=self.storage),
            callback_handler=None,
        )

    def run(self, conversation, prompt):
        return str(run_async(self.agent(conversation).invoke_async(prompt))).strip()

    def split(self, conversation):
        saved = json.dumps(encode_bytes_values(self.agent(conversation).messages))
        return split_mail(decode_bytes_values(json.loads(saved)))


DRIVERS = [Strands]
