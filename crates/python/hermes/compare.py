"""Plays the built-in scenarios of `drift-guard compare` in the real Hermes Agent.

This only runs them and records what the model received. The scoring and the table are the Rust
code of `compare`.
"""

import argparse
import contextlib
import io
import itertools
import json
import os
import threading
import uuid
from collections import deque
from importlib.metadata import version
from typing import Any

import offline
from drift_guard import Mailbox, Message, Refused, Sent, _native
from scripted_model import ScriptedModel, answer, call

Json = dict[str, Any]

TOOL = "work"
POLICIES = ("fair", "reject", "drop-oldest", "block")
PATIENCE = 120


class Queue:
    """Hermes's front ends keep what is typed during a turn. At best, it all becomes one prompt."""

    mode = "queue"
    policy: str | None = None

    def __init__(self, agent: Any) -> None:
        self.agent = agent
        self.texts: list[str] = []
        self.sent = 0

    def send(self, message: Json) -> None:
        self.sent += 1
        self.accept(message["text"])

    def accept(self, text: str) -> None:
        self.texts.append(text)

    def catch_up(self) -> None:
        """Called whenever the agent has moved on."""

    def next_prompt(self, result: Json) -> str | None:
        prompt, self.texts = "\n".join(self.texts), []
        return prompt

    def outcomes(self) -> list[str]:
        return ["accepted"] * self.sent


class Interrupt(Queue):
    mode = "interrupt"

    def accept(self, text: str) -> None:
        if not self.texts:
            self.agent.interrupt(text)
        self.texts.append(text)


class Steer(Queue):
    mode = "hermes-steer"

    def accept(self, text: str) -> None:
        self.agent.steer(text)

    def next_prompt(self, result: Json) -> str | None:
        return result.get("pending_steer")


class Plugin(Queue):
    """Sends to the session's mailbox, through the store, as `drift-guard send` does.

    Threads would make the figures depend on the machine. So under `block`, a send that would wait
    is tried again when the agent has moved on, and its sender's later messages wait behind it.
    """

    mode = "drift-guard"

    def __init__(self, agent: Any, policy: Any) -> None:
        super().__init__(agent)
        self.policy = policy
        self.box = Mailbox(agent.session_id, overflow=policy)
        self.box.take().release()  # Creates it, with this policy.
        # For each message: its number in the mailbox, or why it has none.
        self.answers: list[int | str] = []
        # By sender, the longest waiting first.
        self.backlogs: dict[str, deque[tuple[int, Json]]] = {}

    def send(self, message: Json) -> None:
        index, sender = len(self.answers), message["sender"]
        self.answers.append("blocked")
        if sender in self.backlogs or not self.offer(index, message):
            self.backlogs.setdefault(sender, deque()).append((index, message))

    def offer(self, index: int, message: Json) -> bool:
        try:
            sent = self.box._offer(Message(**message))
        except Refused:
            self.answers[index] = "refused"
            return True
        if isinstance(sent, Sent):
            self.answers[index] = "duplicate" if sent.duplicate else sent.seq
        return isinstance(sent, Sent)

    def catch_up(self) -> None:
        while self.backlogs:
            sender, backlog = next(iter(self.backlogs.items()))
            if not self.offer(*backlog[0]):
                return
            backlog.popleft()
            del self.backlogs[sender]
            if backlog:
                self.backlogs[sender] = backlog

    def outcomes(self) -> list[str]:
        # The mailbox's word that it delivered is not taken: the requests must show it.
        words = {"delivered": "accepted", "pending": "held"}
        fates = [a if isinstance(a, str) else str(self.box.fate(a)) for a in self.answers]
        return [words.get(fate, fate) for fate in fates]


class Run:
    """One scenario in one mode: the script of the model and of its tool, and the host's loop."""

    def __init__(self, scenario: Json, mail: Queue) -> None:
        self.scenario, self.mail = scenario, mail
        self.arrivals = deque(scenario["arrivals"])
        self.requests: list[Json] = []
        self.step = 1
        self.turn_ended = threading.Event()

    def let_mail_arrive(self, tool: float) -> None:
        """Sends all that is due by this tool call of this step. The model call is tool 0."""
        arrivals = self.arrivals
        while arrivals and (arrivals[0]["step"], arrivals[0]["tool"] or 0) <= (self.step, tool):
            self.mail.send(arrivals.popleft()["message"])

    def reply_to(self, request: Any) -> Any:
        turn_ended = self.turn_ended
        self.requests.append({"messages": request.messages})
        self.step = 1 + sum(bool(message.get("tool_calls")) for message in request.messages)
        self.let_mail_arrive(0)
        if isinstance(self.mail, Interrupt) and self.mail.texts:
            turn_ended.wait(PATIENCE)  # The model is still thinking when Hermes hangs up.
        if self.step > len(self.scenario["steps"]):
            return answer("Done.")
        tools = len(self.scenario["steps"][self.step - 1]["results"])
        return call(*(f"{self.step}.{tool + 1}" for tool in range(tools)), tool=TOOL)

    def run_tool(self, key: str) -> str:
        tool = int(key.partition(".")[2])
        self.mail.catch_up()
        self.let_mail_arrive(tool)
        return str(self.scenario["steps"][self.step - 1]["results"][tool - 1])

    def play(self, model: Any) -> Json:
        model.always(self.reply_to)
        offline.add_tool(TOOL, self.run_tool)
        prompt, history = self.scenario["prompt"], None
        while prompt:
            result = self.mail.agent.run_conversation(prompt, conversation_history=history)
            if result.get("failed") or model.problems:
                raise RuntimeError(f"Hermes failed: {result.get('error')} {model.problems}")
            self.turn_ended.set()
            self.turn_ended = threading.Event()
            prompt, history = self.mail.next_prompt(result), result["messages"]
        self.mail.catch_up()
        return {
            "mode": self.mail.mode,
            "policy": self.mail.policy,
            "requests": self.requests,
            "outcomes": self.mail.outcomes(),
        }


def compare(scenarios: list[Json]) -> tuple[list[Json], str]:
    """The rows and their table. Hermes must be offline already."""
    offline.add_tool(TOOL, str)
    records: dict[str, list[Json]] = {scenario["name"]: [] for scenario in scenarios}
    with ScriptedModel() as model:

        def agent() -> Any:
            return offline.new_agent(model.url, session_id=uuid.uuid4().hex)

        offline.reload_plugins(plugins={"enabled": []})
        for scenario, mode in itertools.product(scenarios, (Interrupt, Queue, Steer)):
            records[scenario["name"]].append(Run(scenario, mode(agent())).play(model))
        offline.reload_plugins()
        for scenario, policy in itertools.product(scenarios, POLICIES):
            records[scenario["name"]].append(Run(scenario, Plugin(agent(), policy)).play(model))
    runs = [(name, record) for name, made in records.items() for record in made]
    return _native.score_records(json.dumps(runs))


def main() -> None:
    built_in = {scenario["name"]: scenario for scenario in _native.built_in_scenarios()}
    parser = argparse.ArgumentParser("scripts/compare-hermes", description=__doc__.splitlines()[0])
    parser.add_argument("scenario", nargs="?", choices=built_in, help="run only this one")
    parser.add_argument("--json", action="store_true", help="print the rows as JSON")
    arguments = parser.parse_args()
    scenarios = [built_in[name] for name in built_in if arguments.scenario in (None, name)]

    os.chdir(offline.move_in())
    chatter = io.StringIO()
    with contextlib.redirect_stdout(chatter), contextlib.redirect_stderr(chatter):
        rows, table = compare(scenarios)
    if arguments.json:
        print(json.dumps({"rows": rows}))
    else:
        print(f"Hermes Agent {version('hermes-agent')}, with a scripted model\n\n{table}", end="")


if __name__ == "__main__":
    main()
