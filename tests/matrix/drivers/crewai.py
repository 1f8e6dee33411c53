from typing import ClassVar

from crewai import LLM, Agent, Crew, Task
from crewai.tools import tool
from drift_guard.crewai import DriftGuardHooks
from pydantic import BaseModel
from scripted_model import answer, call

from matrix.driver import Driver

ENVIRONMENT = "crewai"


class Report(BaseModel):
    result: str


@tool("lookup")
def lookup(key: str) -> str:
    """Looks a key up."""
    return "a long value " * 3000 if key == "long" else f"value of {key}"


@tool("finish", result_as_answer=True)
def finish(key: str) -> str:
    """Ends the task."""
    return key


class CrewAI(Driver):
    name = "CrewAI"
    lacks: ClassVar = {
        "error_as_answer": "it makes no answer from an error",
        "handoff": "a coworker runs as a tool, and the agent keeps its task",
        "filtered_handoff": "a coworker runs as a tool, and the agent keeps its task",
    }
    hooks = None

    def start(self):
        # A name that CrewAI knows, so that it uses the model's own tool calls.
        model = LLM(
            "openai/gpt-4o", base_url=self.case.url, stream=self.case.streamed, max_retries=0
        )
        if self.case.fault == "compaction":
            model.context_window_size = 8000
        self.agent = Agent(
            role="coder",
            goal="finish the task",
            backstory="careful",
            llm=model,
            tools=[lookup, finish],
            # It counts over all of the agent's tasks.
            max_retry_limit=2 if self.case.fault == "retried" else 0,
            # Or it would set the long value aside, and need no summary.
            use_better_compaction=False,
            max_iter=2 if self.case.fault == "ends_on_limit" else 25,
        )
        self.box, self.runs = self.open_mailbox(), 0
        self.hooks = DriftGuardHooks(self.box, self.agent)

    def trigger(self):
        return {
            "compaction": [call("long")],
            "ends_on_tool": [call("end", tool="finish")],
            "ends_on_limit": [self.work(), answer()],
            "structured_output": [answer('{"result": "done"}')],
        }.get(self.case.fault) or super().trigger()

    def is_side(self, request):
        return bool(request.count("<summary>")) and not request.body.get("tools")

    def side_reply(self, request):
        return "<summary>the work so far</summary>"

    def run(self, prompt):
        self.kick_off(prompt)
        self.start_wakes(self.box)

    def run_for_mail(self):
        self.kick_off("You have mail.")

    def kick_off(self, prompt):
        self.runs += 1
        output = Report if (self.case.fault, self.runs) == ("structured_output", 1) else None
        task = Task(
            description=prompt, expected_output="a word", agent=self.agent, output_pydantic=output
        )
        Crew(agents=[self.agent], tasks=[task], tracing=False).kickoff()

    def close(self):
        if self.hooks:
            self.hooks.close()


DRIVERS = [CrewAI]
