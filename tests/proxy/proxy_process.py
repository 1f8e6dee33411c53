"""A running `drift-guard proxy`."""

import os
import re
import subprocess


class Proxy:
    def __init__(self, upstream: str, env: dict[str, str]) -> None:
        self.upstream, self.env = upstream, env
        self.address = "127.0.0.1:0"
        self._process: subprocess.Popen[str] | None = None

    def start(self, *flags: str) -> None:
        """Kills the one that is running, if any, and takes its port."""
        self.kill()
        program = os.environ["DRIFT_GUARD_BINARY"]
        command = [program, "proxy", "--upstream", self.upstream, "--listen", self.address, *flags]
        self._process = subprocess.Popen(
            command, env=self.env, cwd=self.env["HOME"], stderr=subprocess.PIPE, text=True
        )
        assert self._process.stderr
        said = self._process.stderr.readline()
        listening = re.search(r"listening on http://(\S+)", said)
        assert listening, said
        self.address = listening[1]

    def url(self, agent: str) -> str:
        return f"http://{self.address}/a/{agent}"

    def kill(self) -> None:
        if process := self._process:
            self._process = None
            with process:
                process.kill()
