"""Subagents, attachments, questions and hops in the real agents. The scripted model does what an
entry tells it to, so the advice in the entries is tested too."""

import json
import re
import subprocess

import pytest
from agents import ClaudeCode, Codex
from home import TIMEOUT, eventually
from scripted_model import PNG, Call, text_of, times

TASK = {"description": "look", "prompt": "look around"}
SUBAGENTS = {
    "claude-code": (ClaudeCode, Call("Agent", TASK | {"run_in_background": False})),
    "claude-code-background": (ClaudeCode, Call("Agent", TASK | {"run_in_background": True})),
    "codex": (Codex, Call("spawn_agent", {"message": "look around"}, "multi_agent_v1")),
}


def advice(pattern, request):
    return re.search(pattern, text_of(request))[1]


def install_without_subagent_events(agent, home):
    """The settings that the first release wrote."""
    home.run("drift-guard", "install", agent.name)
    name = ".codex/hooks.json" if agent.name == "codex" else ".claude/settings.json"
    settings = json.loads((home.path / name).read_text())
    del settings["hooks"]["SubagentStart"], settings["hooks"]["SubagentStop"]
    home.write(name, json.dumps(settings))
    agent.approve()


@pytest.mark.parametrize("settings", ["current", "first-release"])
@pytest.mark.parametrize("kind", SUBAGENTS)
def test_a_stop_reaches_the_working_subagent_and_its_parent_gets_what_is_left(home, kind, settings):
    program, spawn = SUBAGENTS[kind]
    agent = program(home)
    home.run("git", "init", cwd=agent.project)
    if settings == "current":
        agent.install()
    else:
        install_without_subagent_events(agent, home)
    work, addresses = [agent.shell("true")], []

    def begin(_):
        assert len(home.live()) == (2 if settings == "current" else 1)
        return work

    def send_to_each(_):
        addresses.extend(name for name in home.live() if name.startswith("api:"))
        home.send(*addresses, "for the subagent")
        home.send("api", "for the parent")
        return work

    def stop_everyone(_):
        home.run("drift-guard", "broadcast", "STOP", "--from", "ci", "--urgent", cwd=agent.project)
        return work

    def report(_):
        home.send(*addresses, "too late")
        return "looked"

    def work_until_nothing_is_left(request):
        eventually(lambda: len(child.requests) == 4)
        return "done" if request.count("too late") else [agent.shell("sleep 0.5")]

    child = agent.model.script(begin, send_to_each, stop_everyone, report)
    parent = agent.model.script([spawn], *[work_until_nothing_is_left] * 20, match="do the task")
    home.run(*agent.headless, "do the task", cwd=agent.project)

    assert agent.model.problems == []
    assert all(request.answered for request in child.requests + parent.requests)
    assert child.counts("- from ci: for the subagent") == [0, 0, 1, 1]
    assert child.counts("STOP") == [0, 0, 0, 1]
    assert child.counts("for the parent") == [0, 0, 0, 0]
    forwarded = f"- from ci: (sent to the subagent {addresses[0]}, which has ended) too late"
    expected = {"ci: for the parent": 1, ": STOP": 1, forwarded: 1, "for the subagent": 0}
    assert {words: parent.counts(words)[-1] for words in expected} == expected
    assert home.live() == []
    assert [it["pending"] + it["in_flight"] for it in home.status().values()] == [0, 0]


def test_a_long_log_comes_as_its_ends_and_the_rest_can_be_read(agent, home):
    home.write("policy.toml", 'boundary_bytes = "64 KiB"')
    # The agent's shell does not know this store, so the entry's command has to name it.
    flags = ["--config", str(home.path / "policy.toml"), "--store", str(home.path / "other.db")]
    agent.install(*flags)
    lines = (f"\x1b[32mtest {number:06} passed\x1b[0m\n" for number in range(185_000))
    home.write("test.log", "".join(lines))
    send = ["drift-guard", "send", "api", *flags]

    def send_the_log(_):
        with pytest.raises(AssertionError, match="--attach"):
            home.run(*send, "x" * 21_000)
        home.run(*send, "the tests ran", "--attach", "test.log")
        return [agent.shell("true")]

    def read_the_middle(request):
        command = advice(r"or run: (drift-guard .*)\]", request)
        return [agent.shell(f"{command} | grep 090000")]

    requests = agent.run(send_the_log, read_the_middle, "done")
    assert times("test 000000 passed\n", requests) == [0, 1, 1]
    assert times("test 184999 passed", requests) == [0, 1, 1]
    assert [bool(it) for it in times("test 090000 passed", requests)] == [False, False, True]
    assert times("[32m", requests) == [0, 0, 0]


def test_an_image_comes_as_a_file_that_the_agents_own_tool_opens(agent, home):
    agent.install()
    (home.path / "shot.png").write_bytes(PNG)
    home.run("drift-guard", "send", "api", "the page is blank", "--attach", "shot.png")

    def look(request):
        return [agent.open_image(advice(r"\[to see it, open (.*)\]", request))]

    requests = agent.run(look, "done")
    assert [[image.content for image in it.images] for it in requests] == [[], [PNG]]
    assert [path.name for path in agent.project.iterdir()] == ["src"]


def test_a_question_says_how_to_answer_and_hops_start_again_with_a_prompt(agent, home):
    agent.install()

    def answer(request):
        command = advice(r"or run: (drift-guard .*)\]", request)
        return [agent.shell(command.replace("YOUR ANSWER", "since Monday"))]

    ask = ["drift-guard", "ask", "api", "is /users frozen?", "--from", "web"]
    with subprocess.Popen(ask, env=home.env, stdout=subprocess.PIPE, text=True) as asker:
        try:
            eventually(lambda: home.status().get("api", {}).get("pending"))
            requests = agent.run(answer, "done")
            assert times("- from web: is /users frozen?", requests) == [1, 1]
            assert asker.communicate(timeout=TIMEOUT)[0] == "since Monday\n"
        finally:
            asker.kill()

    agent.run([agent.shell("drift-guard send web 'new topic' --from api")], "done")
    log = map(json.loads, home.run("drift-guard", "log", "web", "--json").splitlines())
    assert [(it["text"], it["hops"]) for it in log] == [("since Monday", 2), ("new topic", 1)]
