"""A loop on Rust's `Delivery`, and rig's agent. They are in examples/tests/matrix_driver."""

import json
import os
import subprocess
from pathlib import Path
from typing import ClassVar

from scripted_model import Reply, call

from matrix.driver import ROOT, Driver

ENVIRONMENT = "frameworks"
PROGRAM = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"), "debug/examples/matrix_driver")


class Program(Driver):
    runtime: str
    in_process = False
    process = None

    def start(self):
        self.close()
        history = self.case.directory / "history.json"
        if not history.exists():
            history.write_text("[]")
        case = vars(self.case) | {
            "runtime": self.runtime,
            "store": self.case.store,
            "mailbox": self.mailbox,
            "history": history,
        }
        command, pipe = [PROGRAM, json.dumps(case, default=str)], subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env={})

    def run(self, prompt):
        print(prompt, file=self.process.stdin, flush=True)
        if error := json.loads(self.process.stdout.readline() or '"it was killed"'):
            raise RuntimeError(error)

    def run_for_mail(self):
        self.run("")

    def cancel(self, output):
        print(file=self.process.stdin, flush=True)

    def kill(self):
        self.process.kill()

    def close(self):
        if self.process:
            with self.process:
                self.process.kill()


class RustLoop(Program):
    name = "your own loop, in Rust"
    runtime = "custom_loop"
    lacks: ClassVar = {
        "caught": "the loop reports its own errors",
        "error_as_answer": "the loop reports its own errors",
        "compaction": "shrunken_retry is this loop's way to shorten a history",
        "handoff": "it has one agent",
        "filtered_handoff": "it has one agent",
        "structured_output": "to a loop, that is an answer or a last tool",
    }

    def trigger(self):
        return (
            [call("a", tool="finish")] if self.case.fault == "ends_on_tool" else super().trigger()
        )


class Rig(Program):
    name = "rig"
    runtime = "rig"
    has_bare_words = False
    lacks: ClassVar = {
        "retried": "rig does not retry a failed call",
        "shrunken_retry": "rig does not retry a failed call",
        "caught": "an error ends the run before the caller has it",
        "error_as_answer": "no hook sees a failed call",
        "handoff": "rig has subagents, which are tools, and no handoff",
        "filtered_handoff": "rig has subagents, which are tools, and no handoff",
    }

    def trigger(self):
        if self.case.fault == "structured_output":
            return [Reply(calls=[("final_result", {"word": "done"})])]
        return [self.work()]


class RigWithOurHookFirst(Rig):
    runtime = "rig_hook_first"
    only = ("compaction",)


DRIVERS = [RustLoop, Rig, RigWithOurHookFirst]
