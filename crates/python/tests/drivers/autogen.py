from autogen_agentchat.agents import AssistantAgent
from autogen_ext.models.openai import OpenAIChatCompletionClient
from drift_guard.autogen import DriftGuardContext
from scripted_model import MODEL

from drivers import Driver, run_async

MODEL_INFO = {
    "vision": False,
    "function_calling": True,
    "json_output": False,
    "structured_output": False,
    "family": "unknown",
    "multiple_system_messages": True,
}


def client(url):
    return OpenAIChatCompletionClient(model=MODEL, base_url=url, model_info=MODEL_INFO)


def assistant(url, function, context, max_tool_iterations=10):
    def lookup(key: str) -> str:
        """Looks a key up."""
        return function(key)

    return AssistantAgent(
        "coder",
        client(url),
        tools=[lookup],
        model_context=context,
        max_tool_iterations=max_tool_iterations,
    )


class AutoGen(Driver):
    def __post_init__(self):
        self.agents = {}

    def run(self, conversation, prompt):
        if conversation not in self.agents:
            context = self.boxes and DriftGuardContext(self.boxes[conversation])
            self.agents[conversation] = assistant(self.url, self.lookup, context)
        return run_async(self.agents[conversation].run(task=prompt)).messages[-1].content


DRIVERS = [AutoGen]
