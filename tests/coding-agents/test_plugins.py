"""What the model receives from the real OpenCode and pi. `run` checks that mail costs no call."""

import json
import re
from itertools import pairwise

import pytest
from plugin_agents import PACKAGES, OpenCode, Pi
from scripted_model import PNG, Call, Reply, text_of, times
from test_hooks import NOTICE, sending
from test_waking import urge, wakers

DIRECTORIES = {
    "opencode": ("OPENCODE_CONFIG_DIR", ".config/opencode"),
    "pi": ("PI_CODING_AGENT_DIR", ".pi/agent"),
}
# Each is loaded after ours. It logs the prompts, and cuts the mail out of the first request.
OTHER_PLUGINS = {
    "opencode": (
        "api/.opencode/plugins/other.js",
        """export default async () => ({
          "chat.message": async (_, { parts }) => log(parts),
          "experimental.chat.messages.transform": async (_, { messages }) => {
            if (isFirst()) messages.at(-1).parts.pop();
          },
        });""",
    ),
    "pi": (
        ".pi/agent/extensions/other.js",
        """export default (pi) => {
          pi.on("input", (event) => log(event));
          pi.on("context_with_system", ({ messages }) => {
            if (isFirst()) messages.at(-1).content.pop();
            return { messages };
          });
        };""",
    ),
}
HELPERS = """
import { appendFileSync } from "node:fs";
const log = (it) => appendFileSync(`${process.env.HOME}/prompts`, JSON.stringify(it));
let requests = 0;
const isFirst = () => requests++ === 0;
"""


@pytest.fixture(params=[OpenCode, Pi], ids=lambda agent: agent.name)
def agent(request, home):
    return request.param(home)


def test_mail_arrives_after_the_tools_or_with_the_prompt_and_stays_in_place(agent, home):
    agent.follow(agent.install("--wake"), "rebase first")

    def last_call(_):
        status = home.status()["api"]
        assert (status["state"], status["presence"]["program"]) == ("busy", agent.name)
        assert wakers(home) == []
        urge(home, "too late")
        return "done"

    requests = agent.run(
        [agent.shell("cd src && drift-guard send web hello")],
        sending(home, "use Vec<T>", [agent.shell("seq 30000"), agent.shell("exit 1")]),
        sending(home, "no such file", [agent.open_file("missing.txt")]),
        last_call,
    )
    assert times("- from you: main moved, rebase first", requests) == [1, 1, 1, 1]
    assert times("- from ci: use Vec<T>", requests) == [0, 0, 1, 1]
    assert times("- from ci: no such file", requests) == [0, 0, 0, 1]
    assert json.loads(home.run("drift-guard", "log", "web", "--json"))["sender"] == "api"
    status = home.status()["api"]
    assert (status["wakes"], status["pending"], status["in_flight"]) == (0, 1, 0)
    assert home.live() == [] and wakers(home) == []

    home.run("drift-guard", "install", agent.name, "--uninstall")
    home.send("api", "nobody listens")
    agent.headless = (*agent.headless, "--continue")
    requests += agent.run("done")
    assert times(NOTICE, requests) == [1, 1, 2, 3, 3]
    for earlier, later in pairwise(requests):
        assert later.body["messages"][: len(earlier.messages)] == earlier.body["messages"]


def test_the_mcp_server_has_the_agents_name_and_store_and_attachments_open(agent, home):
    home.env["DRIFT_GUARD_STORE"] = str(home.path / "other.db")
    variable, usual = DIRECTORIES[agent.name]
    home.env[variable] = str((home.path / usual).rename(home.path / "moved"))
    if agent.name == "opencode":
        agent.skip_download(usual)
    agent.install("--mcp", "--agent", "lead")
    home.write("test.log", "".join(f"line {n}\n" for n in range(9000)))
    (home.path / "shot.png").write_bytes(PNG)

    def answer_and_wait(_):
        attach = ["--attach", "test.log", "--attach", "shot.png"]
        home.run("drift-guard", "reply", "web", "1", "pong", *attach)
        return [agent.mcp("wait_for_reply")]

    def open_files(request):
        paths = re.findall(r"or open (/\S+\.(?:txt|png))", text_of(request))
        return [agent.open_file(path) for path in paths]

    requests = agent.run(
        [agent.mcp("send", to="web", text="ping")], answer_and_wait, open_files, "done"
    )
    assert times('"from":"lead"', requests) == [0, 1, 1, 1]
    assert times("- from web: pong", requests) == [0, 0, 1, 1]
    assert times("line 1000\n", requests) == [0, 0, 0, 1]
    assert [len(it.images) for it in requests] == [0, 0, 0, 1]
    assert sorted(home.status()) == ["lead", "web"]


def test_of_two_copies_the_projects_has_the_mail_and_only_pi_goes_on_for_leftovers(agent, home):
    home.write("api/drift-guard.toml", 'leftover = "wake"')
    agent.install("--agent", "users")
    agent.install("--scope", "project")
    if agent.name == "pi":
        agent.headless = ("pi", "--approve", "-p")
    else:
        agent.skip_download("api/.opencode")
    home.send("api", "hello")
    agent.headless = ("sh", "-c", 'exec "$@" 2> ~/stderr', "sh", *agent.headless)

    one_more = ["done again"] if agent.name == "pi" else []
    requests = agent.run(sending(home, "too late", "done"), *one_more)
    assert times("- from ci: hello", requests)[-1] == 1
    assert (home.path / "stderr").read_text().count("drift-guard: mail from ci: hello") == 1
    assert times("- from ci: too late", requests)[-1] == len(one_more)
    assert {name: it["pending"] for name, it in home.status().items()} == {"api": 1 - len(one_more)}


def test_mail_that_another_plugin_cuts_comes_again_and_its_prompt_hook_sees_none(agent, home):
    agent.install()
    path, text = OTHER_PLUGINS[agent.name]
    home.write(path, HELPERS + text)
    if agent.name == "opencode":
        agent.skip_download("api/.opencode")
    home.run("drift-guard", "send", "api", "hello", "--kind", "user")
    requests = agent.run([agent.shell("true")], [agent.shell("pwd")], "done")
    assert times("(user): hello", requests) == [0, 1, 1]
    prompts = (home.path / "prompts").read_text()
    assert "do the task" in prompts and "hello" not in prompts


def test_a_subagent_of_opencode_leaves_the_mail_to_its_parent(home):
    agent = OpenCode(home)
    agent.install()
    task = {"description": "look", "prompt": "look around", "subagent_type": "general"}
    child = agent.model.script(sending(home, "hello", [agent.shell("true")]), "nothing there")
    parent = agent.model.script([Call("task", task)], "done", match="do the task")
    home.run(*agent.headless, "do the task", cwd=agent.project)
    assert (child.counts("hello"), parent.counts("- from ci: hello")) == ([0, 0], [0, 1])
    assert list(home.status()) == ["api"]


@pytest.mark.parametrize("env", [{}, {"DRIFT_GUARD_AGENT": "api"}], ids=["unnamed", "named"])
def test_a_subagent_of_pi_has_a_name_of_its_own(home, env):
    """pi has subagents only through an extension, such as the one that it ships as an example."""
    agent = Pi(home)
    agent.install()
    home.env |= env
    example = PACKAGES / "node_modules/@earendil-works/pi-coding-agent/examples/extensions/subagent"
    home.write(".pi/agent/agents/scout.md", "---\nname: scout\ndescription: looks\n---\nLook.")

    def send_to_both(_):
        home.send("api", "hello")
        home.send("api/2", "stop")
        return [agent.shell("true")]

    child = agent.model.script(send_to_both, "nothing there")
    task = Call("subagent", {"agent": "scout", "task": "look around"})
    parent = agent.model.script([task], "done", match="do the task")
    home.run("pi", "-e", str(example / "index.ts"), "-p", "do the task", cwd=agent.project)
    assert (child.counts("hello"), parent.counts("- from ci: hello")) == ([0, 0], [0, 1])
    assert (child.counts("- from ci: stop"), parent.counts("from ci: stop")) == ([0, 1], [0, 0])


def test_a_summary_gets_the_mail_after_a_result_that_it_cuts_short(agent, home):
    agent.install()
    agent.keep_little()
    requests = agent.run(
        sending(home, "use staging", [agent.shell("seq -f 'line %g.' 1000")]),
        [agent.shell("true")],
        Reply(calls=[agent.shell("echo full")], input_tokens=990_000),
        "done",
    )
    assert times("- from ci: use staging", requests) == [0, 1, 1, 0]
    (summary,) = (text_of(it) for it in agent.model.log if it.side and it.count("line 1."))
    assert "line 1000." not in summary and summary.count("- from ci: use staging") == 1
