from autogen_agentchat.agents import AssistantAgent
from autogen_ext.models.openai import OpenAIChatCompletionClient
from drift_guard.autogen import DriftGuardContext, split_mail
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


def client(url, vision=False):
    model_info = {**MODEL_INFO, "vision": vision}
    return OpenAIChatCompletionClient(model=MODEL, base_url=url, model_info=model_info)


def assistant(url, function, context, max_tool_iterations=10, vision=False):
    def lookup(key: str) -> str:
        """Looks a key up."""
        return function(key)

    return AssistantAgent(
        "coder",
        client(url, vision),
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
            self.agents[conversation] = assistant(
                self.url, self.lookup, context, vision=self.vision
            )
        return run_async(self.agents[conversation].run(task=prompt)).messages[-1].content

    def split(self, conversation):
        messages = run_async(self.agents[conversation].model_context.get_messages())
        return split_mail(messages, self.boxes[conversation])


DRIVERS = [AutoGen]
