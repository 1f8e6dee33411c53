"""A throwaway home directory, with its own store and an environment made from nothing."""

import json
import os
import shutil
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / ".cache/coding-agents/node_modules/.bin"
TIMEOUT = 240


class Home:
    def __init__(self, path: Path) -> None:
        self.path, tools = path, path / "bin"
        tools.mkdir()
        (path / "tmp").mkdir()
        programs = {name: PROGRAMS / name for name in ("claude", "codex", "gemini")}
        programs |= {"node": shutil.which("node"), "drift-guard": os.environ["DRIFT_GUARD_BINARY"]}
        for name, program in programs.items():
            # A link to nothing would let the search go on to this machine's own copy.
            (tools / name).symlink_to(Path(program).resolve(strict=True))
        self.env = {
            "HOME": str(path),
            "PATH": f"{tools}:/usr/bin:/bin",
            "SHELL": "/bin/bash",
            "TMPDIR": str(path / "tmp"),
            "USER": "you",
        }

    def write(self, name: str, text: str) -> None:
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(text)

    def run(self, *command: str, cwd: Path | None = None) -> str:
        done = subprocess.run(
            command,
            cwd=cwd or self.path,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
            check=False,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def send(self, agent: str, text: str) -> None:
        self.run("drift-guard", "send", agent, text, "--from", "ci")

    def status(self) -> dict[str, Any]:
        agents = json.loads(self.run("drift-guard", "status", "--json"))["agents"]
        return {agent["agent"]: agent for agent in agents}

    def live(self) -> list[str]:
        return [name for name, agent in self.status().items() if agent["live"]]


def eventually(holds: Callable[[], object], explain: Callable[[], object] = str) -> None:
    deadline = time.monotonic() + TIMEOUT
    while not holds():
        assert time.monotonic() < deadline, explain()
        time.sleep(0.1)
