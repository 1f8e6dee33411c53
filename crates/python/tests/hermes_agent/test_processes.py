"""The `hermes` command, and the example, each in a process and a home of its own."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import offline
import pytest
from drift_guard import Mailbox
from hermes_session import APPENDIX, MAIL, PATIENCE, ROOT, drift_guard
from scripted_model import MODEL, Reply, answer, call

SET_UP = (ROOT / "docs/hermes.md").read_text().partition("```sh\n")[2].partition("```")[0]
ENABLE, START = SET_UP.splitlines()
CHAT = ["hermes", "chat", "--quiet", "--toolsets", "todo", "--query"]
STAY_OFFLINE = """import offline, os, pathlib
offline.allow(os.environ["OPENAI_BASE_URL"])
offline.stay_offline(pathlib.Path.home())
"""


def todo(during=None):
    """A call of a tool that is built in."""
    return Reply(calls=[("todo", {})], during=during)


@pytest.fixture
def launch(model, tmp_path):
    """Starts a process in a home that knows the model, and has been set up as the docs say."""
    home, processes = tmp_path / "home", []
    provider = {"provider": "custom", "base_url": model.url, "api_key": "unused"}
    settings = provider | {"default": MODEL}
    environment = offline.make_home(home, model=settings, plugins={"enabled": []})
    environment |= {"OPENAI_API_KEY": "unused", "OPENAI_BASE_URL": model.url}
    (home / "sitecustomize.py").write_text(STAY_OFFLINE)
    environment["PYTHONPATH"] = f"{home}{os.pathsep}{Path(offline.__file__).parent}"

    def launch(*command):
        ours = {k: v for k, v in os.environ.items() if "DRIFT_GUARD" in k}
        pipes = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.STDOUT,
        }
        processes.append(subprocess.Popen(command, env=environment | ours, text=True, **pipes))
        return processes[-1]

    finish(launch(*shlex.split(ENABLE)))
    yield launch
    for process in processes:
        process.kill()
        process.communicate()


def finish(process):
    output, _ = process.communicate(timeout=2 * PATIENCE)
    assert process.returncode == 0, output
    return output


def only_mailbox():
    [status] = json.loads(drift_guard("status", "--json"))["agents"]
    return status["agent"]


def test_mail_reaches_the_command_and_survives_a_crash_and_a_resume(launch, model):
    def send(text):
        return lambda: drift_guard("send", only_mailbox(), text, "--from", "pm")

    # The lease must not be what brings the mail back.
    Path("drift-guard.toml").write_text('lease = "1h"\n')
    script = model.script(todo(send(MAIL)), answer(during=send("late mail")))
    output = finish(launch(*CHAT, "do the task"))
    name = only_mailbox()
    assert f"drift-guard send {name} TEXT" in output
    assert script.requests[1].turns[-1][1].endswith(APPENDIX)
    assert script.counts("late mail") == [0, 0]

    crash = model.script(answer(during=lambda: (doomed.kill(), doomed.wait())))
    doomed = launch(*CHAT, "now the next task", "--resume", name)
    doomed.wait(2 * PATIENCE)
    assert (crash.counts("late mail"), Mailbox(name).status().in_flight) == ([1], 1)

    resumed = model.script(todo(), answer())
    finish(launch(*CHAT, "carry on", "--resume", name))
    earlier = script.requests[1].turns
    assert resumed.requests[0].turns[: len(earlier)] == earlier
    assert resumed.counts(MAIL) == resumed.counts("late mail") == [1, 1]
    assert Mailbox(name).status().delivered == 2


def test_the_docs_start_hermes_under_a_name(launch, model):
    script = model.script(answer())
    drift_guard("send", "coder", MAIL)
    finish(launch("sh", "-c", f"exec env {START} --quiet --toolsets todo"))

    assert script.counts(MAIL) == [1]


def test_a_hermes_that_the_agent_starts_leaves_its_mail(launch, start, model, monkeypatch):
    monkeypatch.setenv("DRIFT_GUARD_AGENT", "coder")
    session = start()
    parent = model.script(call("a"), answer(), match="the parent's task")
    child = model.script(answer(), match="the child's task")
    session.during["a"] = lambda: (session.send(), finish(launch(*CHAT, "the child's task")))
    session.run("the parent's task")

    assert (child.counts(MAIL), parent.counts(MAIL)) == ([0], [0, 1])


def test_the_example(launch, model):
    output = finish(launch(sys.executable, ROOT / "examples/python/hermes_agent.py"))

    assert model.improvised.counts("- from ci: main is red") == [0, 1]
    assert output.splitlines()[-1] == "done"
