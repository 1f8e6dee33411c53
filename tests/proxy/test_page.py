"""What docs/proxy.md says."""

import json
import os
import re
import signal
import socket
import subprocess
from pathlib import Path

from clients import QwenCode
from home import ROOT, TIMEOUT
from scripted_model import times

PAGE = (ROOT / "docs/proxy.md").read_text()


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return "{}:{}".format(*server.getsockname())


def test_its_commands_give_an_agent_its_mail(home, model):
    start, send = re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)
    # Another program may have the default port.
    default, address = "127.0.0.1:7412", free_address()
    assert f"[default: {default}]" in home.run("drift-guard", "proxy", "--help")
    start = start.replace(default, address).replace(" &\n", f" --listen {address} &\n")
    qwen = QwenCode(home, url=model.url)
    model.aside(qwen.is_housekeeping)
    script = model.script(lambda _: home.run("sh", "-ec", send) and [qwen.work("1")], "done")

    home.write("commands", f"{start}\nread -r _\nqwen --yolo -p 'do the task'")
    command, pipe = ["sh", "-e", home.path / "commands"], subprocess.PIPE
    with subprocess.Popen(
        command, cwd=qwen.project, env=home.env, stdin=pipe, stderr=pipe, start_new_session=True
    ) as shell:
        try:
            assert b"listening" in shell.stderr.readline()
            shell.stdin.write(b"the proxy is ready\n")
            shell.stdin.close()
            assert shell.wait(TIMEOUT) == 0
        finally:
            os.killpg(shell.pid, signal.SIGKILL)
    assert times("- from pm: use the staging db", script.requests) == [0, 1]


def test_it_names_the_versions_that_are_tested():
    here = Path(__file__).parent
    packages = {}
    for directory in (here, ROOT / "tests/coding-agents"):
        packages |= json.loads((directory / "package.json").read_text())["dependencies"]
    aider = re.search("aider-chat==(.*)", (here / "aider.txt").read_text())[1]
    named = re.findall(r"^\| [\w ]+ (\d+\.\d+\.\d+) \|", PAGE, re.MULTILINE)
    assert sorted(named) == sorted([*packages.values(), aider])
