"""Waking, busy and idle, and what the person sees, in the agents' real terminals."""

import json
import re
import threading
from contextlib import suppress
from pathlib import Path

import pytest
from agents import ClaudeCode, Codex, Gemini
from home import eventually
from scripted_model import text_of
from test_conversations import SUBAGENTS

WAKEABLE = pytest.mark.parametrize("program", [ClaudeCode, Codex], ids=lambda it: it.name)


def wakers(home):
    """The ids of the processes that wait to wake an agent of this home."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            words = (process / "cmdline").read_bytes().split(b"\0")
            is_ours = f"HOME={home.path}".encode() in (process / "environ").read_bytes().split(
                b"\0"
            )
            if is_ours and any(word.startswith(b"--waker") for word in words):
                found.append(process.name)
    return found


def urge(home, text):
    home.run("drift-guard", "send", "api", text, "--from", "ci", "--urgent")


def await_state(home, terminal, state):
    eventually(
        lambda: terminal.text() and home.status()["api"].get("state") == state, terminal.text
    )


@WAKEABLE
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
        terminal.enter("do the task")
        terminal.expect("answer 1")
        terminal.child.send("half typed")
        terminal.expect("half typed")
        home.send("api", "by the way")
        home.write("burst", "".join(f'{{"text": "burst {n}"}}\n' for n in range(3)))
        home.run("drift-guard", "send", "api", "--jsonl", "burst", "--urgent", "--from", "ci")
        terminal.expect("answer 2")
        screen = terminal.text()
        assert "drift-guard: mail from ci: burst 2" in screen and "error" not in screen.lower()

        await_state(home, terminal, "idle")
        terminal.child.send("\r")
        terminal.expect("answer 3")
        eventually(lambda: terminal.text() and len(wakers(home)) == 1)
    eventually(lambda: not wakers(home))

    assert agent.model.problems == []
    assert script.counts("- from ci: while busy") == [0, 1, 1, 1]
    for text in ["by the way", "burst 0", "burst 1", "burst 2"]:
        assert script.counts(f"- from ci: {text}") == [0, 0, 1, 1]
    assert script.counts("half typed") == [0, 0, 0, 1]
    assert script.counts("mail from ci") == [0, 0, 0, 0]
    assert home.status()["api"]["wakes"] == 1


@WAKEABLE
def test_a_headless_run_is_never_woken(home, program):
    agent = program(home)
    agent.install("--wake")
    # As when one agent runs another from its shell.
    home.env["CLAUDE_CODE_ENTRYPOINT"] = "cli"

    def last_call(_):
        urge(home, "too late")
        eventually(lambda: not wakers(home))
        return "done"

    agent.run([agent.shell("true")], last_call)
    status = home.status()["api"]
    assert (status["wakes"], status["pending"], wakers(home)) == (0, 1, [])


def test_claude_code_is_woken_before_its_first_prompt_and_after_a_clear_up_to_its_own_limit(home):
    claude = ClaudeCode(home)
    claude.install("--wake")
    script = claude.model.script(*(f"answer {n}." for n in range(11)))
    with claude.terminal() as terminal:
        terminal.expect(claude.ready)
        for n in range(11):
            if n == 1:
                terminal.enter("/clear")
                eventually(lambda: "answer 0." not in terminal.text())
            home.run("drift-guard", "send", "api", f"word {n}.", "--kind", "user")
            if n == 9:
                terminal.expect("hit their wake limit")
                terminal.enter("go on")
            terminal.expect(f"answer {n}.")
        terminal.enter("/exit")
        eventually(lambda: not wakers(home) and not home.live())
    assert [it.count(f"word {n}.") for n, it in enumerate(script.requests)] == [1] * 11
    assert script.counts("go on")[8:] == [0, 1, 1]


@WAKEABLE
def test_an_interrupted_agent_is_idle(home, program):
    agent = program(home)
    agent.install("--wake")
    interrupted = threading.Event()
    script = agent.model.script(lambda _: interrupted.wait() and "unheard", "answer")
    with agent.terminal() as terminal:
        terminal.expect(agent.ready)
        terminal.enter("do the task")
        eventually(lambda: terminal.text() and script.requests)
        assert home.status()["api"]["state"] == "busy"
        terminal.child.send("\x1b")
        await_state(home, terminal, "idle")
        interrupted.set()
        urge(home, "hello")
        if program is Codex:
            # It holds its queue until the next prompt, and the wake then costs nothing.
            eventually(lambda: terminal.text() and home.status()["api"]["wakes"])
            eventually(lambda: terminal.text() and not wakers(home))
            terminal.enter("go on")
            terminal.expect("no mail is left")
        terminal.expect("answer")
    assert agent.model.problems == [] and script.counts("- from ci: hello") == [0, 1]


@pytest.mark.parametrize("program", [ClaudeCode, Codex, Gemini], ids=lambda it: it.name)
def test_the_person_sees_a_failure_and_then_the_mail(home, program):
    agent = program(home)
    agent.install()
    home.send("api", "hello")
    home.write("api/drift-guard.toml", "max_mesages = 9")
    script = agent.model.script("answer 1", "answer 2")
    with agent.terminal() as terminal:
        terminal.expect(agent.ready)
        terminal.enter("do the task")
        terminal.expect("answer 1")
        terminal.expect("drift-guard: no mail can arrive")
        home.write("api/drift-guard.toml", "")
        terminal.enter("do another")
        terminal.expect("answer 2")
        terminal.expect("drift-guard: mail from ci: hello")
    assert script.counts("- from ci: hello") == [0, 1] and script.counts("arrive") == [0, 0]


def test_mail_from_its_shell_is_signed_as_the_agent(agent, home):
    agent.install()
    agent.run([agent.shell("drift-guard send web hello")], "done")
    assert json.loads(home.run("drift-guard", "log", "web", "--json"))["sender"] == "api"


def test_in_codexs_sandbox_the_advice_works(home):
    codex = Codex(home)
    codex.install("--mcp")
    codex.headless = (*codex.headless, "--sandbox", "workspace-write")
    codex.headless += ("-c", "sandbox_workspace_write.exclude_slash_tmp=true")
    send = [codex.shell("drift-guard send web hello")]
    said = text_of(codex.run(send, "done")[1])
    assert "use the drift-guard MCP tools" in said
    directory = re.search(r"--add-dir (\S+?)`", said)[1]

    codex.headless += ("--add-dir", directory)
    codex.run(send, "done")
    assert json.loads(home.run("drift-guard", "log", "web", "--json"))["sender"] == "api"


@pytest.mark.parametrize("kind", ["claude-code", "codex"])
def test_a_subagent_sends_and_waits_in_its_own_name(home, kind):
    program, spawn = SUBAGENTS[kind]
    agent = program(home)
    agent.install("--mcp")

    def reply_and_wait(_):
        home.send("api", "for the parent")
        home.run("drift-guard", "reply", "web", "1", "yes")
        return [agent.mcp("wait_for_reply")]

    def until_it_has_reported(_):
        eventually(lambda: len(child.requests) == 3)
        return "done"

    child = agent.model.script([agent.mcp("send", to="web", text="frozen?")], reply_and_wait, "ok")
    agent.model.script([spawn], *[until_it_has_reported] * 2, match="do the task")
    home.run(*agent.headless, "do the task", cwd=agent.project)
    assert child.counts("- from web: yes") == [0, 0, 1] and child.counts("for the parent")[-1] == 0
