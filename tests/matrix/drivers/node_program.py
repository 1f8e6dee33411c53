"""The base of the drivers whose agent runs in Node. Its other side is crates/node/tests/matrix."""

import atexit
import json
import shutil
import socket
import subprocess
import tempfile
from functools import cache

from matrix.driver import ROOT, Driver

MODULES = ROOT / "crates/node/tests/matrix"
NO_TELEMETRY = {
    "OPENAI_API_KEY": "unused",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "OTEL_SDK_DISABLED": "true",
}


class Host:
    """A Node process. Importing a framework is slow, so it serves every cell until it is killed."""

    def __init__(self):
        node = shutil.which("node")
        assert node, "install Node.js 20 or later"
        self.home, self.killed = tempfile.mkdtemp(prefix="matrix-node-"), False
        # A channel of its own, since a framework may print.
        self.channel, theirs = socket.socketpair()
        with theirs:
            self.process = subprocess.Popen(
                [node, MODULES / "host.mjs", str(theirs.fileno())],
                env={"HOME": self.home, **NO_TELEMETRY},
                cwd=self.home,
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
            )
        self.replies = self.channel.makefile("rb")
        atexit.register(self.close)

    def tell(self, **command):
        self.channel.sendall(f"{json.dumps(command, default=str)}\n".encode())

    def ask(self, **command):
        try:
            self.tell(**command)
            line = self.replies.readline()
        except BaseException:
            # Its reply would be taken for that to the next command.
            self.kill()
            raise
        if not line:
            expected = self.killed
            self.kill()
            assert expected, f"Node exited with status {self.process.returncode}"
            raise RuntimeError("it was killed")
        reply = json.loads(line)
        assert "bug" not in reply, reply["bug"]
        if "error" in reply:
            raise RuntimeError(reply["error"])

    def kill(self):
        self.killed = True
        self.process.kill()
        self.process.wait()

    def close(self):
        self.kill()
        self.replies.close()
        self.channel.close()
        shutil.rmtree(self.home, ignore_errors=True)


@cache
def _host():
    return Host()


def living_host():
    if _host().killed:
        _host().close()
        _host.cache_clear()
    return _host()


class NodeProgram(Driver):
    # A file in MODULES. host.mjs says what it exports.
    module: str
    # Passed to the module, which may serve several drivers.
    variant = ""
    in_process = False
    host = None

    def start(self):
        self.close()
        self.host = living_host()
        cell = vars(self.case) | {
            "store": self.case.store,
            "mailbox": self.mailbox,
            "variant": self.variant,
        }
        self.host.ask(do="start", module=(MODULES / self.module).as_uri(), cell=cell)

    def run(self, prompt):
        self.host.ask(do="run", prompt=prompt)

    def run_for_mail(self):
        self.host.ask(do="runForMail")

    def cancel(self, output):
        self.host.tell(do="cancel", output=output)

    def kill(self):
        self.host.kill()

    def close(self):
        host, self.host = self.host, None
        if host and not host.killed:
            host.ask(do="close")
