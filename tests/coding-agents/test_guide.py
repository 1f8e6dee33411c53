"""The guide's commands, with the real Claude Code and Codex running side by side."""

import os
import re
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

from agents import ClaudeCode, Codex
from home import ROOT, eventually
from scripted_model import times


def test_two_agents_and_a_watcher_keep_each_other_informed(home):
    guide = (ROOT / "docs/two-agents.md").read_text()
    setup, instructions, watcher = re.findall(r"```sh\n(.*?)```", guide, re.DOTALL)
    claude, codex = ClaudeCode(home, "api"), Codex(home, "web")
    home.write("run-tests", "#!/bin/sh\n! ls api/renamed 2>/dev/null || ls web/renamed\n")
    (home.path / "run-tests").chmod(0o755)
    home.run("sh", "-ec", setup + instructions)
    codex.approve()

    def once(agent, counters, count, reply):
        def step(_):
            eventually(lambda: sum(map(home.status()[agent].get, counters.split())) >= count)
            return reply

        return step

    def watcher_saw_red(_):
        eventually(lambda: home.status()["api"]["queued"] == 1 and "web" in home.live())
        return [claude.mcp("send", to="web", text="user_id is now id")]

    watching = subprocess.Popen(
        ["sh", "-c", watcher], cwd=home.path, env=home.env, start_new_session=True
    )
    try:
        with ThreadPoolExecutor() as pool:
            web = pool.submit(
                codex.run,
                once("web", "queued", 2, [codex.shell("true")]),
                once("api", "in_flight delivered", 1, [codex.shell("touch renamed")]),
                once("web", "queued", 3, [codex.mcp("send", to="api", text="web follows")]),
                "done",
            )
            api = claude.run(
                [claude.shell("touch renamed")],
                watcher_saw_red,
                once("api", "queued", 3, [claude.shell("true")]),
                "done",
            )
    finally:
        os.killpg(watching.pid, signal.SIGTERM)
        watching.wait()

    for requests, news in [
        (api, "- from web: web follows"),
        (web.result(), "- from api: user_id is now id"),
    ]:
        assert times("drift-guard's send tool", requests)[0] == 1
        for words in [news, "- from tests: the tests fail", "- from tests: the tests pass"]:
            assert times(words, requests)[-1] == 1, words
