"""Loops of one's own, on the `openai` package and `drift_guard.Delivery`."""

import json
from typing import ClassVar

import openai
from drift_guard import Delivery
from scripted_model import MODEL, call

from matrix.driver import Driver

ENVIRONMENT = "frameworks"
# Past this many tokens, the loop has its history summarised.
ROOM = 100_000
SUMMARISER = "summariser"


class Loop(Driver):
    """All but the API. Its history is in a file, which is written when the model answers."""

    name = "your own loop, in Python"
    lacks: ClassVar = {
        "error_as_answer": "the loop reports its own errors",
        "handoff": "it has one agent",
        "filtered_handoff": "it has one agent",
        "structured_output": "to a loop, that is an answer or a last tool",
    }
    format: str
    put_back = False

    def start(self):
        retries = int(self.case.fault == "retried")
        self.client = openai.OpenAI(base_url=self.case.url, max_retries=retries)
        self.delivery = Delivery(
            self.open_mailbox(), conversation="one", put_back=self.put_back, format=self.format
        )
        self.file, self.tokens = self.case.directory / "history.json", 0
        self.history = json.loads(self.file.read_text()) if self.file.exists() else []

    def run(self, prompt):
        self.history.append({"role": "user", "content": prompt})
        self.run_for_mail()

    def run_for_mail(self):
        with self.delivery:
            try:
                self.steps()
            except openai.APIError:
                if self.case.fault != "caught":
                    raise

    def steps(self):
        for step in range(1, 20):
            tools = self.step()
            self.save()
            if "finish" in tools or (self.case.fault == "ends_on_limit" and step == 2):
                return
            if not tools and not self.delivery.mailbox.claim_wake():
                return

    def step(self):
        """One model call, and its tools, whose names it returns."""
        request = self.delivery.before(self.history)
        if not self.put_back:
            self.history = request
        if self.tokens > ROOM:
            self.client.chat.completions.create(model=SUMMARISER, messages=[summary(request)])
            request = self.replace_history([summary("the task so far")])
        try:
            return self.ask(request)
        except openai.BadRequestError as error:
            if error.code != "context_length_exceeded":
                raise
        return self.ask(self.replace_history([cleared(item) for item in self.history]))

    def replace_history(self, shorter):
        request = self.delivery.check(shorter)
        self.history = shorter if self.put_back else request
        return request

    def answered(self):
        self.save()
        self.delivery.answered()

    def save(self):
        # In one step, since a kill may come at any moment.
        new = self.file.with_suffix(".new")
        new.write_text(json.dumps(self.history))
        new.replace(self.file)

    def trigger(self):
        return (
            [call("a", tool="finish")] if self.case.fault == "ends_on_tool" else super().trigger()
        )

    def is_side(self, request):
        return request.body["model"] == SUMMARISER


def summary(content):
    return {"role": "user", "content": f"Summary of {content}"}


def cleared(item):
    if item.get("role") == "tool":
        return item | {"content": "cleared"}
    return item | {"output": "cleared"} if "output" in item else item


class KeptChat(Loop):
    format = "openai-chat"

    def ask(self, request):
        completions = self.client.chat.completions
        if self.case.streamed:
            with completions.stream(model=MODEL, messages=request) as stream:
                for event in stream:
                    if event.type.endswith(".delta") and stream_has_output(event):
                        self.answered()
                completion = stream.get_final_completion()
        else:
            completion = completions.create(model=MODEL, messages=request)
        reply = completion.choices[0].message
        self.answered()
        self.tokens = completion.usage.prompt_tokens
        self.history.append(reply.model_dump(exclude_none=True))
        for made in reply.tool_calls or []:
            result = self.result_of(made.function.arguments)
            self.history.append({"role": "tool", "tool_call_id": made.id, "content": result})
        return [made.function.name for made in reply.tool_calls or []]


def stream_has_output(event):
    """A stream opens with an empty text."""
    return event.type != "content.delta" or event.delta


class PutBackResponses(Loop):
    put_back = True
    format = "openai-responses"

    def ask(self, request):
        if self.case.streamed:
            with self.client.responses.stream(model=MODEL, input=request) as stream:
                for event in stream:
                    if event.type.endswith(".delta"):
                        self.answered()
                response = stream.get_final_response()
        else:
            response = self.client.responses.create(model=MODEL, input=request)
        if response.error:
            raise RuntimeError(response.error.message)
        self.answered()
        self.tokens = response.usage.input_tokens
        self.history += [item.model_dump(exclude_none=True) for item in response.output]
        calls = [item for item in response.output if item.type == "function_call"]
        for made in calls:
            result = {"call_id": made.call_id, "output": self.result_of(made.arguments)}
            self.history.append({"type": "function_call_output", **result})
        return [made.name for made in calls]


DRIVERS = [KeptChat, PutBackResponses]
