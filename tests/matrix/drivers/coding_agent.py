"""What the drivers of the coding agents share.

Each run is a process that continues the last one's session. Only Esc needs a terminal.
"""

import os
import queue
import shlex
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import ClassVar

from scripted_model import Reply

from matrix.driver import ROOT, Driver, Shortfall

sys.path.append(str(ROOT / "tests/coding-agents"))

import agents
import plugin_agents  # noqa: F401 (for the drivers)
from home import TIMEOUT, Home, eventually
from terminal import Terminal

ESCAPE, CLEAR_LINE = "\x1b", "\x15"
LACKS = {
    "opt_in_settings": "a hook cannot speak as the user, or edit a result",
    "caught": "there is no calling code",
    "error_as_answer": "an error ends the run as an error",
    "handoff": "a subagent reports back, and takes no mail",
    "filtered_handoff": "a subagent reports back, and takes no mail",
    "ends_on_tool": "no tool ends a run, but for structured output",
    "mail_only_run": "a run needs a prompt",
}
KEEPS_REFUSED_MAIL = Shortfall(
    {"wedged", "stuck"},
    "A refused message stays in the agent's own history, where no hook can remove it. That "
    "conversation fails until you rewind or clear it; in new ones the message is found and set aside.",
)


class CodingAgent(Driver):
    program: type[agents.Agent]
    # The flags that continue the last session.
    resume: tuple[str, ...]
    # What its terminal shows.
    ready: str
    busy: str
    # If so, only one fault of each kind strikes at both boundaries.
    is_slow = False
    streams = (True,)
    in_process = False
    lacks: ClassVar = LACKS
    shortfalls: ClassVar = {"refused_mail": KEEPS_REFUSED_MAIL}

    def __init__(self, case):
        super().__init__(case)
        self.cleanup = ExitStack()
        self.agent = self.terminal = self.process = None
        self.runs, self.cancels = 0, queue.Queue()

    @property
    def boundaries(self):
        both = self.case.fault in ("status_400", "cancel_before_output", "kill_before_output")
        return ("tools",) if self.is_slow and not both else ("prompt", "tools")

    def start(self):
        if self.agent:
            return
        # Shorter than the case's own directory, since Codex keeps a socket in it.
        path = self.cleanup.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        self.home = Home(Path(path).resolve())
        self.agent = self.program(self.home, self.mailbox, self.case.url)
        self.connect("--store", str(self.case.store), "--config", str(self.case.write_config()))
        self.configure()

    def connect(self, *flags):
        self.home.run("drift-guard", "install", self.program.name, *flags)

    def configure(self):
        pass

    def flags(self):
        """The program and its flags, in a terminal too."""
        raise NotImplementedError

    def command(self, resume):
        return [*self.flags(), *resume, "-p"]

    @property
    def retries(self):
        return int(self.case.fault == "retried")

    def run(self, prompt):
        self.case.write_config()
        self.runs += 1
        if self.case.fault.startswith("cancel"):
            return self.type(prompt)
        command = [*self.command(self.resume if self.runs > 1 else ()), prompt]
        self.process = subprocess.Popen(
            command,
            cwd=self.agent.project,
            env=self.home.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        output, _ = self.process.communicate(timeout=TIMEOUT)
        if self.process.returncode:
            raise RuntimeError(output)

    def type(self, prompt):
        if not self.terminal:
            terminal = Terminal(self.home, self.agent.project, shlex.join(self.flags()))
            self.terminal = self.cleanup.enter_context(closing(terminal))
            terminal.expect(self.ready)
        terminal = self.terminal
        terminal.enter(prompt)
        eventually(lambda: not self.cancels.empty() or "done" in terminal.text(), terminal.text)
        if self.cancels.empty():
            return
        try:
            terminal.expect(self.cancels.get().strip())
            terminal.expect(self.busy)
            terminal.child.send(ESCAPE)
            eventually(lambda: self.busy not in terminal.text(), terminal.text)
            # An early Esc puts the prompt back in the editor.
            terminal.child.send(CLEAR_LINE)
        finally:
            self.cancels.task_done()

    def cancel(self, output):
        # Only `type` reads the terminal. The model's reply has to wait for it.
        self.cancels.put(output or "")
        self.cancels.join()

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)

    def close(self):
        if self.process and self.process.poll() is None:
            self.kill()
        self.cleanup.close()

    def work(self):
        self._keys += 1
        return Reply(calls=[self.program.shell(f"echo {self._keys}")])

    def is_side(self, request):
        return agents.is_housekeeping(request)


def in_new_sessions(driver):
    """The way out of a conversation that holds refused mail."""
    members = {"resume": (), "only": ("refused_mail",), "shortfalls": {}}
    return type(f"{driver.__name__}InNewSessions", (driver,), members)
