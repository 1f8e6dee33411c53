"""Subagents, attachments, questions and hops in the real agents. The scripted model does what an
entry tells it to, so the advice in the entries is tested too."""

import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from agents import ClaudeCode, Codex
from home import TIMEOUT, eventually
from scripted_model import PNG, Call, fail, text_of, times

TASK = {"description": "look", "prompt": "look around"}
SUBAGENTS = {
    "claude-code": (ClaudeCode, Call("Agent", TASK | {"run_in_background": False})),
    "claude-code-background": (ClaudeCode, Call("Agent", TASK | {"run_in_background": True})),
    "codex": (Codex, Call("spawn_agent", {"message": "look around"}, "multi_agent_v1")),
}


def advice(pattern, request):
    return re.search(pattern, text_of(request))[1]


def hops(home, name):
    log = map(json.loads, home.run("drift-guard", "log", name, "--json").splitlines())
    return [(it["text"], it["hops"]) for it in log]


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
        # Codex reports a subagent's task as a prompt.
        assert len(home.live()) == (2 if settings == "current" or kind == "codex" else 1)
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


@pytest.mark.parametrize("kind", SUBAGENTS)
def test_a_subagent_answers_a_question_and_the_mail_that_it_fails_on_is_not_lost(home, kind):
    program, spawn = SUBAGENTS[kind]
    agent = program(home)
    agent.install()

    def ask(_):
        (address,) = (name for name in home.live() if name.startswith("api:"))
        with pytest.raises(AssertionError, match="stays open"):
            home.run("drift-guard", "ask", address, "how far?", "--from", "web", "--timeout", "0")
        return [agent.shell("true")]

    def answer(request):
        command = advice(r"run: (drift-guard .*)\]", request)
        home.send(command.split()[2], "never answered")
        return [agent.shell(command.replace("YOUR ANSWER", "half way"))]

    def work_until_it_comes(request):
        eventually(lambda: len(child.requests) >= 3)
        return "done" if request.count("never answered") else [agent.shell("sleep 0.5")]

    child = agent.model.script(ask, answer, *[fail(400)] * 5)
    parent = agent.model.script([spawn], *[work_until_it_comes] * 20, match="do the task")
    home.run(*agent.headless, "do the task", cwd=agent.project)

    assert agent.model.problems == []
    assert hops(home, "web") == [("half way", 2)]
    assert child.counts("never answered")[:3] == [0, 0, 1]
    assert parent.counts("which has ended) never answered")[-1] == 1
    assert parent.requests[-1].answered and parent.counts("how far?")[-1] == 0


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


def test_an_image_and_a_long_text_are_files_that_the_agents_own_tool_opens(agent, home):
    agent.install()
    # For an older model, Gemini CLI puts an image beside the results, which the scripted one refuses.
    agent.headless = [it.replace("2.5-flash", "3-flash-preview") for it in agent.headless]
    (home.path / "shot.png").write_bytes(PNG)
    home.write("test.log", "passed on the whole\n" * 250 + "one failed\n" + "passed again\n" * 350)
    home.run("drift-guard", "send", "api", "--attach", "shot.png", "--attach", "test.log")

    def look_at(extension):
        return lambda request: [agent.open_file(advice(rf"\[or open (.*\.{extension})\]", request))]

    requests = agent.run(look_at("png"), look_at("txt"), "done")
    assert [[image.content for image in it.images] for it in requests] == [[], [PNG], [PNG]]
    assert [bool(it) for it in times("one failed", requests)] == [False, False, True]
    assert [path.name for path in agent.project.iterdir()] == ["src"]


def test_codex_in_its_sandbox_reads_the_file_and_answers_by_mcp(home):
    codex = Codex(home)
    # The home is in /tmp, where the sandbox would allow writing.
    sandbox = '"workspace-write"\nsandbox_workspace_write.exclude_slash_tmp = true'
    settings = (home.path / ".codex/config.toml").read_text()
    home.write(".codex/config.toml", settings.replace('"danger-full-access"', sandbox))
    codex.follow(codex.install(), " mcp add ")
    home.write("test.log", "".join(f"test {number:06} passed\n" for number in range(260_000)))
    ask = ["drift-guard", "ask", "api", "why?", "--attach", "test.log", "--from", "web"]
    with pytest.raises(AssertionError, match="stays open"):
        home.run(*ask, "--timeout", "0")

    def read(request):
        command, path = advice(r"or run: (.*)\]", request), advice(r"\[or open (.*)\]", request)
        return [codex.shell(f"{command} | grep 080000; grep 090000 {path}")]

    requests = codex.run(read, [codex.mcp("reply", seq=1, text="a typo")], "done")
    assert times("test 080000 passed", requests) == [0, 0, 0]
    assert times("test 090000 passed", requests) == [0, 1, 1]
    assert hops(home, "web") == [("a typo", 2)]


@pytest.mark.parametrize("way", ["shell", "mcp"])
def test_a_question_says_how_to_answer_and_hops_start_again_with_a_prompt(agent, home, way):
    said = agent.install()
    if way == "mcp":
        agent.follow(said, " mcp add ")

    def answer(request):
        if way == "mcp":
            seq = int(advice(r"use the reply tool with seq (\d+)", request))
            return [agent.mcp("reply", seq=seq, text="since Monday")]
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
    assert hops(home, "web") == [("since Monday", 2), ("new topic", 1)]


def test_a_wake_does_not_start_hops_again(agent, home):
    home.write("policy.toml", 'leftover = "wake"')
    agent.install("--config", str(home.path / "policy.toml"))

    def finish(_):
        home.send("api", "one more thing")
        return "done"

    thank = [agent.shell("drift-guard send ci thanks --from api")]
    requests = agent.run(finish, thank, "done again")
    assert times("one more thing", requests) == [0, 1, 1]
    assert hops(home, "ci") == [("thanks", 2)]


def test_one_agent_asks_another_and_reads_the_answer_once(home):
    claude, codex = ClaudeCode(home, "api"), Codex(home, "web")
    for agent in (claude, codex):
        agent.follow(agent.install(), " mcp add ")
    ask = claude.mcp("ask", to="web", text="which port?", timeout_seconds=TIMEOUT)
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(claude.run, [ask], [claude.shell("true")], "done")
        eventually(lambda: asking.done() or home.status().get("web", {}).get("pending"))
        codex.run([codex.mcp("reply", seq=1, text="port 8443")], "done")
    assert times("port 8443", asking.result()) == [0, 1, 1]
    assert home.status()["api"]["delivered"] == 1


def test_two_agents_that_acknowledge_each_other_are_told_and_end(home):
    claude, codex = ClaudeCode(home, "api"), Codex(home, "web")
    home.write("policy.toml", "max_hops = 4")
    for agent in (claude, codex):
        agent.install("--config", str(home.path / "policy.toml"))

    def converse(agent, me, other, first_step):
        """Thanks for each message, until it is told of the loop."""

        def step(request):
            if request.count("looks like a loop"):
                return "done"
            thanked = request.count("queued as message") - (agent is claude)
            if request.count(f"- from {other}: thanks") > thanked:
                return [agent.shell(f"drift-guard send {other} thanks --from {me}")]
            eventually(lambda: home.status()[me]["pending"])
            return [agent.shell("true")]

        script = agent.model.script(first_step, *[step] * 10)
        home.run(*agent.headless, "do the task", cwd=agent.project)
        assert agent.model.problems == []
        return script.requests[-1]

    def begin(_):
        eventually(lambda: "web" in home.live())
        return [claude.shell("drift-guard send web thanks --from api")]

    with ThreadPoolExecutor() as pool:
        reader = pool.submit(converse, codex, "web", "api", [codex.shell("true")])
        sender = converse(claude, "api", "web", begin)
    assert sender.count("note: this exchange looks like a loop") == 1
    assert reader.result().count("[this exchange looks like a loop") == 1
    assert [[count for _, count in hops(home, it)] for it in ("web", "api")] == [[1, 3, 5], [2, 4]]
