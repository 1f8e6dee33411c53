"""A throwaway home with its own store, and a real `drift-guard serve` on loopback."""

import json
import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
TIMEOUT = 240


class Machine:
    def __init__(self, home: Path) -> None:
        self.home = home
        (home / "bin").mkdir()
        binary = Path(os.environ["DRIFT_GUARD_BINARY"]).resolve(strict=True)
        (home / "bin/drift-guard").symlink_to(binary)
        self.env = {"HOME": str(home), "PATH": f"{home}/bin:{os.environ['PATH']}"}

    def run(self, *command: str, status: int = 0, **env: str) -> str:
        done = subprocess.run(
            command,
            cwd=self.home,
            env=self.env | env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
            check=False,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    def token(self, name: str, *grants: str) -> str:
        return self.run("drift-guard", "token", "add", name, *grants).strip()

    def log(self, agent: str) -> list[dict[str, Any]]:
        lines = self.run("drift-guard", "log", agent, "--json").splitlines()
        return [json.loads(line) for line in lines]

    @contextmanager
    def serving(self, *flags: str) -> Iterator[str]:
        """Gives the server's URL."""
        command = ["drift-guard", "serve", "--listen", "127.0.0.1:0", *flags]
        with subprocess.Popen(
            command, cwd=self.home, env=self.env, stderr=subprocess.PIPE, text=True
        ) as server:
            try:
                assert server.stderr
                found = (re.search(r"listening on (\S+)", line) for line in server.stderr)
                yield next(filter(None, found))[1]
            finally:
                server.terminate()
                _, notes = server.communicate(timeout=TIMEOUT)
        assert server.returncode == 0 and "panicked" not in notes, notes


def bearer(token: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}"}
