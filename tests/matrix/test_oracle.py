"""The oracle finds each kind of fault in a driver that is written to have it."""

import json
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from matrix import scene
from matrix.driver import Driver
from matrix.faults import FAULTS, play
from matrix.oracle import KINDS


class Loop(Driver):
    """Commits when the model has answered, and keeps only the runs that ended well."""

    def start(self):
        self.box, self.saved = self.open_mailbox(), []

    def run(self, prompt):
        self.history, new = [*self.saved], [{"role": "user", "content": prompt}]
        while new:
            reply = self.step(new)
            self.history += [*new, reply]
            calls = reply.get("tool_calls", [])
            new = [{"role": "tool", "tool_call_id": it["id"], "content": "ok"} for it in calls]
        self.saved = self.history

    def step(self, new):
        with self.box.take() as batch:
            new[-1]["content"] += batch.text
            return self.ask(new)

    def ask(self, new, model="scripted"):
        body = json.dumps({"model": model, "messages": self.history + new}).encode()
        opener = build_opener(ProxyHandler({}))
        with opener.open(Request(f"{self.case.url}/chat/completions", body)) as response:
            return json.load(response)["choices"][0]["message"]


class CommitsBlind(Loop):
    def step(self, new):
        new[-1]["content"] = self.box.append_to(new[-1]["content"])
        return self.ask(new)


class Clips(Loop):
    def ask(self, new):
        new[-1]["content"] = new[-1]["content"].removesuffix("today")
        return super().ask(new)


class TellsOnlyTheSummariser(Loop):
    def step(self, new):
        with self.box.take() as batch:
            self.ask([*new, {"role": "user", "content": batch.text}], model="summariser")
        return self.ask(new)

    def is_side(self, request):
        return request.body["model"] == "summariser"


class NeverCommits(Loop):
    def step(self, new):
        batch = self.box.take()
        new[-1]["content"] += batch.text
        batch.release()
        return self.ask(new)


class Drains(Loop):
    def step(self, new):
        self.box.drain()
        return self.ask(new)


class Forgets(Loop):
    def step(self, new):
        return super().step([{**it} for it in new])


class SpendsACall(Loop):
    def run(self, prompt):
        super().run(prompt)
        if self.box.pending:
            super().run("you have mail")


class AddsATurn(Loop):
    def step(self, new):
        with self.box.take() as batch:
            new += [{"role": "user", "content": batch.text}] if batch else []
            return self.ask(new)


CASES = [
    (Loop, "none", set()),
    (Loop, "status_500", set()),
    (Loop, "strict_order", set()),
    (CommitsBlind, "none", {"early"}),
    (CommitsBlind, "status_500", {"early", "lost"}),
    (CommitsBlind, "cancel_before_output", {"early", "lost"}),
    (CommitsBlind, "kill_before_output", {"early", "lost"}),
    (Clips, "none", {"early", "lost", "late"}),
    (TellsOnlyTheSummariser, "none", {"early", "lost", "late"}),
    (NeverCommits, "none", {"unconfirmed", "stuck", "repeated"}),
    (Loop, "cut_after_output", {"repeated"}),
    (Drains, "none", {"discarded", "late"}),
    (Forgets, "none", {"forgotten", "late"}),
    (SpendsACall, "none", {"extra_call"}),
    (Loop, "refused_mail", {"stuck", "wedged"}),
    (AddsATurn, "strict_order", {"invalid", "stuck"}),
]


@pytest.mark.parametrize(("driver_class", "name", "expected"), CASES)
def test_it_finds(driver_class, name, expected, tmp_path, monkeypatch):
    if "unconfirmed" in expected:
        monkeypatch.setattr(scene, "PATIENCE", 0.2)
    (fault,) = (fault for fault in FAULTS if fault.name == name)
    played = play(driver_class, fault, False, tmp_path)
    assert set(played.oracle.findings) == expected, played.story()


def test_every_kind_of_finding_is_shown_here():
    assert set().union(*(expected for *_, expected in CASES)) == set(KINDS)
