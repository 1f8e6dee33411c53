from crewai import LLM, Agent, Crew, Task
from crewai.tools import tool
from drift_guard.crewai import DriftGuardHooks

from drivers import Driver


def agent(url, function, role="coder", max_retry_limit=0):
    @tool("lookup")
    def lookup(key: str) -> str:
        """Looks a key up."""
        return function(key)

    # A name that CrewAI knows, so that it uses the model's own tool calls.
    model = LLM(model="openai/gpt-4o", base_url=url)
    return Agent(
        role=role,
        goal="finish the task",
        backstory="careful",
        llm=model,
        tools=[lookup],
        max_retry_limit=max_retry_limit,
    )


def crew(agent, prompt):
    task = Task(description=prompt, expected_output="a word", agent=agent)
    return Crew(agents=[agent], tasks=[task], tracing=False)


class CrewAI(Driver):
    keeps_history = False

    def __post_init__(self):
        self.agents, self.hooks = {}, []

    def run(self, conversation, prompt):
        if conversation not in self.agents:
            self.agents[conversation] = agent(self.url, self.lookup)
            if self.boxes:
                hooks = DriftGuardHooks(self.boxes[conversation], self.agents[conversation])
                self.hooks.append(hooks)
        return crew(self.agents[conversation], prompt).kickoff().raw

    def close(self):
        for hooks in self.hooks:
            hooks.close()


DRIVERS = [CrewAI]
