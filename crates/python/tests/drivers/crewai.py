from crewai import LLM, Agent, Crew, Task
from crewai.tools import tool
from drift_guard.crewai import DriftGuardHooks, split_mail

from drivers import Driver


def agent(url, function, role="coder", max_retry_limit=0, vision=True):
    @tool("lookup")
    def lookup(key: str) -> str:
        """Looks a key up."""
        return function(key)

    # A name that CrewAI knows, so that it uses the model's own tool calls.
    model = LLM(model="openai/gpt-4o" if vision else "openai/gpt-3.5-turbo", base_url=url)
    return Agent(
        role=role,
        goal="finish the task",
        backstory="careful",
        llm=model,
        tools=[lookup],
        max_retry_limit=max_retry_limit,
    )


def crew(agent, prompt, *coworkers):
    task = Task(description=prompt, expected_output="a word", agent=agent)
    return Crew(agents=[agent, *coworkers], tasks=[task], tracing=False)


class CrewAI(Driver):
    keeps_history = False
    needs_a_prompt = True

    def __post_init__(self):
        self.agents, self.hooks, self.outputs = {}, [], {}

    def run(self, conversation, prompt):
        if conversation not in self.agents:
            self.agents[conversation] = agent(self.url, self.lookup, vision=self.vision)
            if self.boxes:
                hooks = DriftGuardHooks(self.boxes[conversation], self.agents[conversation])
                self.hooks.append(hooks)
        self.outputs[conversation] = crew(self.agents[conversation], prompt).kickoff()
        return self.outputs[conversation].raw

    def split(self, conversation):
        [task] = self.outputs[conversation].tasks_output
        return split_mail(task.messages, self.boxes[conversation])

    def close(self):
        for hooks in self.hooks:
            hooks.close()


DRIVERS = [CrewAI]
