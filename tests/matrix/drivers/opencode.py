"""OpenCode, with the plugin that `install` writes.

It takes seconds to start, so one server has all the runs of a cell. Its terminal is a client of the
same routes.
"""

import json
import re
import subprocess
import urllib.request
from typing import ClassVar

from scripted_model import Call, Reply

from matrix.drivers.coding_agent import LACKS, TIMEOUT, CodingAgent, eventually, plugin_agents

ENVIRONMENT = "coding-agents"


class OpenCode(CodingAgent):
    name = "OpenCode"
    program = plugin_agents.OpenCode
    is_slow = True
    # It waits two seconds for its first retry, and a minute for all five.
    most_failures = 1
    lacks: ClassVar = {**LACKS, "ends_on_limit": "its limit on steps only asks the model to stop"}
    shortfalls: ClassVar = {}
    origin = session = None

    def start(self):
        super().start()
        self.process = subprocess.Popen(
            ["opencode", "serve", "--hostname", "127.0.0.1", "--port", "0"],
            cwd=self.agent.project,
            env=self.home.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self.cleanup.enter_context(self.process)
        found = (re.search(r"http://127\.0\.0\.1:\d+", line) for line in self.process.stdout)
        self.origin = next(filter(None, found))[0]
        self.session = self.session or self.call("/session", {"title": "the task"})["id"]

    def call(self, route, body=None):
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(
            self.origin + route, data, {"content-type": "application/json"}
        )
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(request, timeout=TIMEOUT) as response:
            return json.load(response)

    def run(self, prompt):
        self.case.write_config()
        self.runs += 1
        body = {"parts": [{"type": "text", "text": prompt}]}
        if self.case.fault == "structured_output" and self.runs == 1:
            body["format"] = {"type": "json_schema", "schema": {"type": "object"}}
        answer = self.call(f"/session/{self.session}/message", body)
        # A turn for leftover mail follows that answer.
        eventually(self.is_idle)
        if error := answer["info"].get("error"):
            raise RuntimeError(error)

    def is_idle(self):
        status = self.home.run("drift-guard", "status", "--json", "--store", str(self.case.store))
        return json.loads(status)["agents"][0]["state"] == "idle"

    def cancel(self, output):
        if output:
            eventually(lambda: self.open_mailbox().status().in_flight == 0)
        self.call(f"/session/{self.session}/abort", {})

    def trigger(self):
        if self.case.fault == "structured_output":
            return [Reply(calls=[Call("StructuredOutput", {})])]
        return super().trigger()


DRIVERS = [OpenCode]
