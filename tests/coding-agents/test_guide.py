"""The guide's commands, with the real Claude Code, Codex and Gemini CLI running side by side.

With WRITE_PICTURE=1, this also draws the picture of `watch` for the docs.
"""

import json
import os
import re
import threading
from contextlib import ExitStack, closing

from agents import ClaudeCode, Codex, Gemini
from home import ROOT, eventually
from picture import ColourTerminal
from scripted_model import text_of

NEWS, QUESTION, ANSWER = "main moved, rebase before you push", "is user_id now id?", "yes, in /v2"


def test_three_agents_hear_from_ci_and_one_asks_another_that_is_idle(home):
    guide = (ROOT / "docs/team.md").read_text()
    install, worktrees, broadcast, log = re.findall(r"```sh\n(.*?)```", guide, re.DOTALL)
    (shown,) = re.findall(r"```text\n(.*?)\n```", guide, re.DOTALL)
    home.write(".gitconfig", "[user]\nname = you\nemail = you@example.com\n")
    home.run("git", "init", "--initial-branch=main", "shop")

    def run(script):
        return home.run("sh", "-ec", script, cwd=home.path / "shop")

    run(worktrees)
    api, web, docs = ClaudeCode(home, "api"), Codex(home, "web"), Gemini(home, "docs")
    run(install)
    web.approve()
    # With no flags, only the guide's rule lets Claude Code reply.
    (rule,) = re.findall(r"```json\n(.*?)```", guide, re.DOTALL)
    settings = home.path / ".claude/settings.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | json.loads(rule)))
    api.interactive = "claude"

    main_moved, seen = threading.Event(), threading.Event()
    scripts = [
        api.model.script("renamed it", [api.mcp("reply", seq=2, text=ANSWER)], "replied"),
        web.model.script(
            lambda _: main_moved.wait() and [web.shell("true")],
            [web.mcp("ask", to="api", text=QUESTION, timeout_seconds=200)],
            lambda _: [web.shell("true")],
            lambda _: seen.wait() and "done",
        ),
        docs.model.script(lambda _: main_moved.wait() and [docs.shell("true")], "written"),
    ]
    with ExitStack() as stack:
        stack.callback(seen.set)
        stack.callback(main_moved.set)
        terminals = [stack.enter_context(agent.terminal()) for agent in (api, web, docs)]

        def screens():
            return "\n".join(terminal.text() for terminal in terminals)

        def await_states(*states):
            def holds():
                now = screens() and home.status()
                return [now.get(it, {}).get("state") for it in ("api", "web", "docs")] == [*states]

            eventually(holds, screens)

        for agent, terminal in zip((api, web, docs), terminals, strict=True):
            terminal.expect(agent.ready)
            terminal.enter("do the task")
        terminals[0].expect("renamed it")
        await_states("idle", "busy", "busy")
        run(broadcast)
        run(broadcast)
        main_moved.set()
        eventually(lambda: "replied" in screens() and len(scripts[1].requests) == 4, screens)
        await_states("idle", "busy", "idle")

        watch = ColourTerminal(home, home.path, "drift-guard watch", columns=100, rows=15)
        with closing(watch):
            eventually(lambda: watch.text().count("delivered") >= 5, watch.text)
            assert ANSWER in watch.text()
            if os.environ.get("WRITE_PICTURE"):
                watch.save(ROOT / "docs/plots/watch.svg")

    assert [agent.model.problems for agent in (api, web, docs)] == [[], [], []]
    assert [it.counts(f"- from ci: {NEWS}") for it in scripts] == [[0, 1, 1], [0, 1, 1, 1], [0, 1]]
    assert [it.counts("drift-guard's ask tool")[0] for it in scripts] == [1, 1, 1]
    assert shown in text_of(scripts[0].requests[1])
    assert scripts[1].counts(ANSWER) == [0, 0, 1, 1]
    lines = map(json.loads, run(f"{log.strip()} --json").splitlines())
    assert sorted((it["sender"], it["agent"], it["text"], it["fate"]) for it in lines) == [
        ("api", "web", ANSWER, "delivered"),
        *(("ci", name, NEWS, "delivered") for name in ("api", "docs", "web")),
        ("web", "api", QUESTION, "delivered"),
    ]
    assert [text in run(log) for text in (NEWS, QUESTION, ANSWER)] == [True] * 3
