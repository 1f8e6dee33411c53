"""Waking, busy and idle, and what the person sees, in the real terminals of OpenCode and pi."""

import threading
from contextlib import suppress
from pathlib import Path

import pytest
from home import eventually
from plugin_agents import OpenCode, Pi
from test_waking import await_state, urge, wakers

BOTH = pytest.mark.parametrize("program", [OpenCode, Pi], ids=lambda it: it.name)


def programs_at_work(home):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "cwd").readlink().is_relative_to(home.path):
                found.append((process / "cmdline").read_bytes())
    return found


@BOTH
def test_a_burst_is_one_call_and_a_busy_agent_gets_none(home, program):
    agent = program(home)
    agent.install("--wake")

    def while_busy(_):
        assert home.status()["api"]["state"] == "busy"
        urge(home, "while busy")
        return [agent.shell("sleep 1")]

    script = agent.model.script(while_busy, "answer 1", "answer 2", "answer 3")
    with agent.terminal() as terminal:
        terminal.expect(agent.ready)
        if program is Pi:
            eventually(lambda: terminal.text() and wakers(home))
        assert home.live() == (["api"] if program is Pi else [])
        terminal.enter("do the task")
        terminal.expect("answer 1")
        await_state(home, terminal, "idle")
        terminal.child.send("half typed")
        terminal.expect("half typed")
        home.send("api", "by the way")
        home.write("burst", "".join(f'{{"text": "burst {n}"}}\n' for n in range(3)))
        home.run("drift-guard", "send", "api", "--jsonl", "burst", "--urgent", "--from", "ci")
        terminal.expect("drift-guard: mail from ci: burst 2")
        terminal.expect("answer 2")

        await_state(home, terminal, "idle")
        terminal.child.send("\r")
        terminal.expect("answer 3")
        eventually(lambda: terminal.text() and len(wakers(home)) == 1)
        # Only the agent, so that the waker has to notice.
        terminal.child.kill(9)
        eventually(lambda: not wakers(home))

    assert agent.model.problems == []
    assert script.counts("- from ci: while busy") == [0, 1, 1, 1]
    for text in ["by the way", "burst 0", "burst 1", "burst 2"]:
        assert script.counts(f"- from ci: {text}") == [0, 0, 1, 1]
    assert script.counts("half typed") == [0, 0, 0, 1]
    assert script.counts("mail from ci") == [0, 0, 0, 0]
    assert home.status()["api"]["wakes"] == 1


@BOTH
def test_it_is_woken_after_an_interrupt_and_in_a_new_session_and_leaves_nothing(home, program):
    agent = program(home)
    agent.install("--wake", "--mcp")
    interrupted = threading.Event()
    answers = (f"answer {n}" for n in (1, 2, 3, 4))
    script = agent.model.script(lambda _: interrupted.wait() and "unheard", *answers)
    with agent.terminal() as terminal:
        terminal.expect(agent.ready)
        terminal.enter("do the task")
        eventually(lambda: terminal.text() and script.requests)
        agent.interrupt(terminal)
        await_state(home, terminal, "idle")
        interrupted.set()
        urge(home, "first word")
        terminal.expect("answer 1")
        await_state(home, terminal, "idle")

        terminal.enter("/new")
        eventually(lambda: "answer 1" not in terminal.text(), terminal.text)
        urge(home, "before any prompt")
        eventually(lambda: terminal.text() and len(script.requests) == 3)
        await_state(home, terminal, "idle")
        terminal.enter("do another")
        terminal.expect("answer 3")
        await_state(home, terminal, "idle")
        urge(home, "last word")
        terminal.expect("answer 4")
        await_state(home, terminal, "idle")

        terminal.child.send("\x04")
        terminal.child.read()
        eventually(lambda: not programs_at_work(home), lambda: programs_at_work(home))
    assert agent.model.problems == []
    # OpenCode has no new session until its first prompt, so the old one is woken.
    assert script.counts("- from ci: first word") == [0, 1, int(program is OpenCode), 0, 0]
    assert script.counts("- from ci: last word") == [0, 0, 0, 0, 1]
    assert list(home.status()) == ["api"] and home.status()["api"]["presence"]["left"]


@BOTH
def test_the_person_sees_a_failure_and_then_the_mail(home, program):
    agent = program(home)
    agent.install()
    home.send("api", "hello")
    home.write("api/drift-guard.toml", "max_mesages = 9")
    command, moved = home.path / "bin/drift-guard", home.path / "moved"
    script = agent.model.script("answer 1", "answer 2", "answer 3")
    with agent.terminal() as terminal:
        terminal.expect(agent.ready)
        terminal.enter("do the task")
        terminal.expect("drift-guard: no mail can arrive")
        terminal.expect("answer 1")

        command.rename(moved)
        terminal.enter("do another")
        terminal.expect("ENOENT")
        terminal.expect("answer 2")

        home.write("api/drift-guard.toml", "")
        moved.rename(command)
        terminal.enter("do a third")
        terminal.expect("drift-guard: mail from ci: hello")
        terminal.expect("answer 3")
    assert script.counts("- from ci: hello") == [0, 0, 1]
    assert script.counts("no mail can arrive") == [0, 0, 0]
