"""A loop on the `openai` package that knows nothing of mail, behind `drift-guard proxy`.

A kill strikes the proxy. To the proxy, a killed agent is the same as a cancelled one.
"""

import sys
from typing import ClassVar

import openai
from scripted_model import MODEL, call

from matrix.driver import ROOT, Driver

sys.path.append(str(ROOT / "tests/proxy"))

from proxy_process import Proxy

ENVIRONMENT = "frameworks"
# Past this many tokens, the loop has its history summarised.
ROOM = 100_000
TOOLS = [{"type": "function", "function": {"name": it}} for it in ("lookup", "finish")]


class WithPrompts(Driver):
    name = "the proxy"
    in_process = False
    flags = ("--mail-in", "prompts")
    lacks: ClassVar = {
        "caught": "the proxy sees the error itself",
        "error_as_answer": "the proxy sees the error itself",
        "handoff": "it has one agent",
        "filtered_handoff": "it has one agent",
        "structured_output": "to the proxy, that is an answer or a last tool",
        "mail_only_run": "the agent knows nothing of mail",
        "failed_wake": "the proxy cannot add a turn",
    }

    def __init__(self, case):
        super().__init__(case)
        self.proxy = Proxy(case.url, {"HOME": str(case.directory)})
        self.history, self.tokens = [], 0

    def start(self):
        config = self.case.write_config()
        self.proxy.start("--store", str(self.case.store), "--config", str(config), *self.flags)

    def run(self, prompt):
        self.history.append({"role": "user", "content": prompt})
        self.wait(self.steps())

    async def steps(self):
        url, retries = self.proxy.url(self.mailbox), int(self.case.fault == "retried")
        async with openai.AsyncOpenAI(base_url=url, max_retries=retries) as client:
            for step in range(1, 20):
                tools = await self.step(client.chat.completions)
                is_limit = self.case.fault == "ends_on_limit" and step == 2
                if not tools or "finish" in tools or is_limit:
                    return

    async def step(self, completions):
        """One model call, and its tools, whose names it returns."""
        if self.tokens > ROOM:
            ask = {"role": "user", "content": "Summarise this."}
            await completions.create(model=MODEL, messages=[*self.history, ask])
            self.history = [{"role": "user", "content": "the task so far"}, *self.history[-2:]]
        try:
            completion = await self.ask(completions)
        except openai.BadRequestError as error:
            if error.code != "context_length_exceeded":
                raise
            for result in (it for it in self.history if it["role"] == "tool"):
                result["content"] = "cleared"
            completion = await self.ask(completions)
        reply, self.tokens = completion.choices[0].message, completion.usage.prompt_tokens
        self.history.append(reply.model_dump(exclude_none=True))
        for made in reply.tool_calls or []:
            result = self.result_of(made.function.arguments)
            self.history.append({"role": "tool", "tool_call_id": made.id, "content": result})
        return [made.function.name for made in reply.tool_calls or []]

    async def ask(self, completions):
        request = {"model": MODEL, "messages": self.history, "tools": TOOLS}
        if not self.case.streamed:
            return await completions.create(**request)
        async with completions.stream(**request) as stream:
            return await stream.get_final_completion()

    def kill(self):
        self.proxy.kill()

    close = kill

    def trigger(self):
        return (
            [call("a", tool="finish")] if self.case.fault == "ends_on_tool" else super().trigger()
        )

    def is_side(self, request):
        return "tools" not in request.body


class WithResults(WithPrompts):
    """The default."""

    flags = ()
    boundaries = ("tools",)
    streams = (True,)


DRIVERS = [WithPrompts, WithResults]
