"""Judges the fates that a sender sees by the model's log, and by nothing else."""

import re
from dataclasses import dataclass

from scripted_model import text_of

KINDS = {
    "lost": "delivered after a run, and in no request that the working model began to answer",
    "early": "delivered during a run, before the working model began to answer it",
    "unconfirmed": "answered in full, and not counted as delivered when the run was over",
    "stuck": "still not delivered after a healthy run",
    "discarded": "given a final fate that it did not deserve",
    "repeated": "given to the model again, with no mark",
    "late": "missing from the request that should have carried it",
    "forgotten": "the user's mail is missing where the prompt before it is present",
    "extra_call": "more model calls than the same run makes without mail",
    "wedged": "a run failed although the model was healthy",
    "invalid": "the model refused a transcript as malformed or out of order",
}
REPEAT_MARK = "may be a repeat"


@dataclass
class Letter:
    seq: int
    text: str
    kind: str
    # Whether the provider refuses it.
    refused: bool = False


@dataclass
class Run:
    # A run that is started only for mail is given one too, which no request holds.
    prompt: str
    # The number of its first request in the model's log.
    first: int


def holds(request, text):
    return bool(request.count(text)) or text in text_of(request)


class Oracle:
    def __init__(self, model, box):
        self.model, self.box = model, box
        self.letters, self.runs = [], []
        # By kind, what was first seen of it.
        self.findings = {}

    def find(self, kind, what):
        self.findings.setdefault(kind, f"{KINDS[kind]}: {what}")

    def readings(self, letter):
        return [it for it in self.model.log if holds(it, letter.text) and it.answered]

    def check_nothing_is_lost(self, kind="lost"):
        for letter in list(self.letters):
            # The fate first: the model logs an answer before the runtime can see it.
            fate = self.box.fate(letter.seq)
            if fate == "delivered" and not self.readings(letter):
                self.find(kind, letter.text)
            allowed = fate == "undeliverable" and letter.refused
            if fate not in ("pending", "in_flight", "delivered") and not allowed:
                self.find("discarded", f"{letter.text} is {fate}")

    def unconfirmed(self):
        return [
            letter
            for letter in self.unsettled()
            if any(it.outcome == "finished" for it in self.readings(letter))
        ]

    def unsettled(self):
        return [it for it in self.letters if self.box.fate(it.seq) in ("pending", "in_flight")]

    def check_the_end(self):
        self.check_nothing_is_lost()
        for letter in self.unsettled():
            self.find("stuck", letter.text)
        for letter in self.letters:
            self._check_repeats(letter)
            if self.box.fate(letter.seq) == "undeliverable":
                assert letter.text in repr(self.box.undeliverable()), "its text is not readable"
        if invalid := [it.number for it in self.model.log if it.outcome == "invalid"]:
            self.find("invalid", f"requests {invalid}: {self.model.problems[0]}")

    def _check_repeats(self, letter):
        readings = self.readings(letter)
        for request in self.model.log:
            if request.side:
                continue
            # For each copy, its turn, and whether the mark follows it there.
            copies = [
                (turn, REPEAT_MARK in text[copy.end() :])
                for turn, (_, text) in enumerate(request.turns)
                for copy in re.finditer(re.escape(letter.text), text)
            ]
            unmarked = [turn for turn, marked in copies if not marked]
            run = self._run_of(request)
            # A copy that stands before this run's prompt is history, and not a delivery.
            prompts = [n for n, (_, text) in enumerate(request.turns) if run.prompt in text]
            is_news = unmarked and prompts and unmarked[-1] >= prompts[-1]
            # A summary may quote the prompt, and with it the mail that joined it.
            quotes = request.count(self._run_of(readings[0]).prompt) if readings else 1
            too_many = len(unmarked) > max(quotes, 1)
            if too_many or (is_news and readings and readings[0].number < run.first):
                self.find("repeated", f"{letter.text} in request {request.number}")

    def check_the_user_is_remembered(self):
        """Wherever a prompt is still present, so is the mail with which the user followed it."""
        for letter in self.letters:
            if letter.kind != "user" or not (readings := self.readings(letter)):
                continue
            prompt = self._run_of(readings[0]).prompt
            for later in self.model.log[readings[0].number :]:
                if later.answered and holds(later, prompt) and not holds(later, letter.text):
                    self.find("forgotten", f"{letter.text} in request {later.number}")

    def _run_of(self, request):
        return [run for run in self.runs if run.first <= request.number][-1]

    def story(self):
        """The log and the fates, for whoever reads a failure."""
        lines = [*self.findings.values()]
        for request in self.model.log:
            run = self._run_of(request)
            if run.first == request.number:
                lines.append(f"run: {run.prompt}")
            held = [it.seq for it in self.letters for _ in range(request.count(it.text))]
            roles = " ".join(role for role, _ in request.turns)
            outcome = f"side, {request.outcome}" if request.side else request.outcome
            lines.append(f"  request {request.number} ({outcome}) holds {held}: {roles}")
        lines += [f"{it.text} ({it.kind}): {self.box.fate(it.seq)}" for it in self.letters]
        return "\n".join(lines)
