"""Throwaway stores on loopback. Each context manager gives a location."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path


def _free_port() -> str:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return str(probe.getsockname()[1])


@contextlib.contextmanager
def _running(command: list[str], directory: str, user: str | None = None) -> Iterator[None]:
    log = Path(directory, "server.log")
    with (
        log.open("w") as output,
        subprocess.Popen(command, cwd=directory, user=user, stdout=output, stderr=output) as server,
    ):
        try:
            while "ready to accept connections" not in log.read_text().lower():
                if server.poll() is not None:
                    raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()}")
                time.sleep(0.05)
            yield
        finally:
            server.send_signal(signal.SIGINT)


@contextlib.contextmanager
def sqlite() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as directory:
        yield str(Path(directory, "mail.db").resolve())


@contextlib.contextmanager
def redis() -> Iterator[str]:
    port = _free_port()
    command = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""]
    with tempfile.TemporaryDirectory() as directory, _running(command, directory):
        yield f"redis://127.0.0.1:{port}"


@contextlib.contextmanager
def postgres() -> Iterator[str]:
    # Postgres refuses to run as root.
    port, user = _free_port(), "nobody" if os.getuid() == 0 else None
    with tempfile.TemporaryDirectory() as directory:
        if user:
            shutil.chown(directory, user)
        initdb = ["initdb", "--no-sync", "--auth=trust", "--username=bench", "--locale=C"]
        initdb += ["--encoding=UTF8", "data"]
        subprocess.run(initdb, cwd=directory, user=user, stdout=subprocess.DEVNULL, check=True)
        command = ["postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", ""]
        with _running(command, directory, user):
            yield f"postgres://bench@127.0.0.1:{port}/postgres?sslmode=disable"
