"""What the matrix needs from a runtime.

A module in drivers/ has `ENVIRONMENT = "name"`, the Python environment that it runs in, and
`DRIVERS`, a list of subclasses of `Driver`. Run one with `scripts/suites/matrix MODULE`.
"""

import asyncio
import json
import signal
import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from drift_guard import Mailbox
from scripted_model import call, full_context

ROOT = Path(__file__).resolve().parents[2]


@dataclass
class Case:
    """One cell of the matrix."""

    # Its name in faults.py. Some need the agent built for them, such as with a limit or a handoff.
    fault: str
    streamed: bool
    # The model's base URL, ending in /v1.
    url: str
    # Empty at first. What is kept here outlives a kill.
    directory: Path
    # The policy that the runtime must take its mail with.
    settings: dict = field(default_factory=dict)

    @property
    def store(self):
        return self.directory / "mail.db"

    def write_config(self):
        """Writes `settings` as a policy file, and returns its path."""
        path = self.directory / "policy.toml"
        path.write_text("".join(f"{k} = {json.dumps(v)}\n" for k, v in self.settings.items()))
        return path


@dataclass
class Shortfall:
    """Pins a promise that a runtime cannot keep. The cell fails if it finds more, or less."""

    # Of oracle.KINDS.
    findings: set[str]
    # A sentence for docs/guarantees.md.
    why: str


class Driver:
    """One conversation with a real agent, which keeps its history from run to run if it can."""

    # Its row in docs/guarantees.md. Drivers with the same name share a row.
    name: str
    # The name of the mailbox that it reads, in `case.store`.
    mailbox = "coder"
    # The values of `case.streamed` that it has.
    streams = (False, True)
    # Why it does not have a fault. A key is a fault's name, or "NAME:streamed" or "NAME:plain".
    lacks: ClassVar[dict[str, str]] = {}
    # With the same keys, or "*" for every other cell.
    shortfalls: ClassVar[dict[str, Shortfall]] = {}
    # For a variant of another driver, such as one with stock middleware: the only faults to run.
    only: tuple[str, ...] | None = None
    # Whether it has the user's role for bare words, and can remove look-alikes.
    has_bare_words = removes_look_alikes = True
    # Where it takes mail. A fault strikes once at each, in a run of its own.
    boundaries = ("prompt", "tools")
    # A fault strikes each retry too. For a runtime whose retries are slow: the most in one run.
    most_failures: int | None = None
    # The model's rule on the order of roles, for the faults that do not set one.
    order = "results_first"
    # If so, the matrix runs it in a child process in order to kill it. If not, it calls `kill`.
    in_process = True

    def __init__(self, case: Case):
        """Only notes the case. Do the work in `start`."""
        self.case = case
        self._loop = self._task = None
        self._keys = 0

    def start(self):
        """Builds the agent for `case.fault`. After a kill it is called again, and should go on
        with the saved conversation, if the runtime saves one."""

    def run(self, prompt):
        """Runs until the agent stops, and then may raise. Under `leftover = "wake"` that includes
        the extra turns. An AssertionError fails the test; other errors are the runtime's."""
        raise NotImplementedError

    def run_for_mail(self):
        """As `run`, with no prompt from the user, as a host does when mail comes for an idle agent."""
        raise NotImplementedError

    def cancel(self, output):
        """Called from another thread while `run` waits for the model, which has sent the text
        `output`, or None. This one cancels what `wait` runs, or else acts as Ctrl-C."""
        if task := self._task:
            self._loop.call_soon_threadsafe(task.cancel)
        else:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)

    def kill(self):
        """As `cancel`, by SIGKILL, unless it is `in_process`."""
        raise NotImplementedError

    def close(self):
        """Stops whatever `start` started. It is called even if `start` was not."""

    # What the model says. These may be called without `start`.

    def work(self):
        """A reply that calls a harmless tool: `lookup(key: str)`, with a new key each time."""
        self._keys += 1
        return call(f"key {self._keys}")

    def trigger(self):
        """The replies that set off `case.fault`, for the faults that only the runtime can cause.

        They follow one reply of `work`, and mail arrives during each. For the `ends_*` faults and
        structured output they are the run's last. For the others, `work` and an answer follow.
        """
        work = self.work()
        if self.case.fault == "compaction":
            work.input_tokens = 990_000
        return {
            "compaction": [work],
            "shrunken_retry": [work, full_context()],
            "ends_on_limit": [work],
        }[self.case.fault]

    def is_side(self, request):
        """Whether a request is not for the working model, but for a summary, a title or the like."""
        return False

    def side_reply(self, request):
        return "ok"

    # For subclasses.

    def result_of(self, arguments):
        """For a loop with no real tools. Equal results are the harder case, unless one must be forged."""
        return arguments if self.case.fault == "opt_in_settings" else "ok"

    def open_mailbox(self):
        return Mailbox(self.mailbox, store=self.case.store, **self.case.settings)

    def start_wakes(self, box):
        """What a host does after a run, for a runtime that cannot take an extra turn by itself."""
        while box.claim_wake():
            self.run_for_mail()

    def wait(self, coroutine):
        """Runs it to its end, on a loop that lives on between runs, as a server's does."""
        if not self._loop:
            self._loop = asyncio.new_event_loop()
            threading.Thread(target=self._loop.run_forever, daemon=True).start()

        async def cancellable():
            self._task = asyncio.current_task()
            try:
                return await coroutine
            finally:
                self._task = None

        return asyncio.run_coroutine_threadsafe(cancellable(), self._loop).result()


def declared(table, fault, streamed):
    """What a driver's `lacks` or `shortfalls` says of a cell."""
    keys = f"{fault}:{'streamed' if streamed else 'plain'}", fault, "*"
    return next((table[key] for key in keys if key in table), None)
