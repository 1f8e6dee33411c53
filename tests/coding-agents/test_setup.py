"""`install` and `doctor` against the real agents: what `doctor` says is so, and its cures work."""

import json
import re
import subprocess
import time

from agents import ClaudeCode, Codex, Gemini
from home import TIMEOUT, eventually

CLAUDE, CODEX, GEMINI = ".claude/settings.json", ".codex/config.toml", ".gemini/settings.json"


def attempt(home, *command, cwd):
    """Runs a command that may fail."""
    return subprocess.run(
        command,
        cwd=cwd,
        env=home.env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=TIMEOUT,
        check=False,
    )


def problems(agent, level="problem"):
    done = attempt(agent.home, "drift-guard", "doctor", agent.name, "--json", cwd=agent.project)
    report = json.loads(done.stdout)
    assert done.returncode == (report["problems"] > 0)
    return [it for it in report["findings"] if it["level"] == level]


def gets_mail(agent):
    home = agent.home
    name = agent.project.name
    home.send(name, "hello")
    script = agent.model.script("done")
    attempt(home, *agent.headless, "do the task", cwd=agent.project)
    home.run("drift-guard", "status", name, "--clear")
    return any(script.counts("- from ci: hello"))


def cure_of(agent, cause):
    """Asserts that `doctor` finds just that problem, and that no mail arrives."""
    (problem,) = problems(agent)
    assert cause in problem["cause"] and not gets_mail(agent)
    return problem["cure"]


def is_well(agent):
    return problems(agent) == [] and gets_mail(agent)


def replace(home, name, old, new):
    text = (home.path / name).read_text()
    assert old in text
    home.write(name, text.replace(old, new, 1))


def make_worktree(agent):
    """Makes the agent's project a repository, and returns a linked worktree of it."""
    git = ("git", "-c", "user.name=you", "-c", "user.email=you@example.com")
    for command in ["init", "commit --allow-empty -m start", "worktree add ../linked"]:
        agent.home.run(*git, *command.split(), cwd=agent.project)
    return agent.home.path / "linked"


def test_after_one_install_each_agent_receives_and_sends(home):
    agents = [ClaudeCode(home, "one"), Codex(home, "two"), Gemini(home, "three")]
    # Codex keeps this from an MCP server, and with GITHUB_SHA, Gemini CLI from a hook too.
    home.env |= {"DRIFT_GUARD_STORE": str(home.path / "team.db"), "GITHUB_SHA": "1"}
    said = home.run("drift-guard", "install", "--wake", "--mcp")
    assert "Gemini CLI cannot be woken" in said
    assert "Hooks need review" in cure_of(agents[1], "not approved")
    agents[1].approve()

    for agent in agents:
        name = agent.project.name
        assert problems(agent) == []
        home.send(name, "hello")
        first, _ = agent.run([agent.mcp("send", to="lead", text=f"from {name}")], "done")
        assert first.count("- from ci: hello") == 1
    log = map(json.loads, home.run("drift-guard", "log", "lead", "--json").splitlines())
    assert [(it["sender"], it["text"]) for it in log] == [
        (name, f"from {name}") for name in ("one", "two", "three")
    ]
    assert not (home.path / ".local/state/drift-guard").exists()

    home.run("drift-guard", "install", "--uninstall")
    for program in ("claude", "codex"):
        assert "drift-guard" not in home.run(program, "mcp", "list")


def test_claude_codes_switch_and_comments(home):
    claude = ClaudeCode(home)
    home.write(CLAUDE, '{\n// mine\n"disableAllHooks": true\n}')
    refused = attempt(home, "drift-guard", "install", claude.name, cwd=claude.project)
    assert refused.returncode == 1 and "Installed" not in refused.stdout
    assert cure_of(claude, "a comment on line 2") == "take out its comments"
    replace(home, CLAUDE, "// mine", "")
    assert cure_of(claude, "disableAllHooks") == "set it to false there"
    replace(home, CLAUDE, "true", "false")
    replace(home, CLAUDE, "{", "\ufeff{")
    assert is_well(claude)

    # The local settings of a repository hold in its other worktrees, and the shared ones do not.
    claude.project = make_worktree(claude)
    for name in ("settings.json", "settings.local.json"):
        home.write(f"api/.claude/{name}", '{"disableAllHooks": true}')
    cure_of(claude, "api/.claude/settings.local.json")
    replace(home, "api/.claude/settings.local.json", "true", "false")
    assert is_well(claude)


def test_a_variable_in_claude_codes_settings_and_a_program_that_is_gone(home):
    claude = ClaudeCode(home)
    claude.install()
    home.write("api/" + CLAUDE, json.dumps({"env": {"DRIFT_GUARD_STORE": f"{home.path}/other.db"}}))
    assert 'out of "env"' in cure_of(claude, "another store")
    home.write("api/" + CLAUDE, "{}")
    home.write(CLAUDE, (home.path / CLAUDE).read_text().replace("/bin/drift", "/old/drift"))
    home.run("sh", "-c", cure_of(claude, "is gone").split("`")[1])
    assert is_well(claude)


def test_claude_code_asks_about_a_new_folder(home):
    claude = ClaudeCode(home)
    claude.install()
    claude.project = home.path / "new"
    claude.project.mkdir()

    def is_noted():
        return any(it["check"] == "trust" for it in problems(claude, "note"))

    with claude.terminal() as terminal:
        terminal.expect("Yes, I trust this folder")
        assert is_noted() and home.live() == []
        # It ignores keys that come at once.
        time.sleep(1)
        if not re.search("❯.*Yes", terminal.text()):
            terminal.child.send("\x1b[B")
            eventually(lambda: re.search("❯.*Yes", terminal.text()), terminal.text)
        terminal.child.send("\r")
        eventually(lambda: terminal.text() and home.live() == ["new"], terminal.text)
        eventually(lambda: terminal.text() and not is_noted())


def test_codexs_approval_and_switches(home):
    codex = Codex(home)
    (home.path / "link").symlink_to(".codex")
    home.env["CODEX_HOME"] = str(home.path / "link")
    codex.install()
    assert problems(codex) == []

    replace(home, ".codex/hooks.json", "{", '{"mine": 1,')
    assert cure_of(codex, '"mine" is unknown') == "take that key out"
    replace(home, ".codex/hooks.json", '"mine": 1,', "")
    replace(home, CODEX, "[features]", "[features]\nhooks = false")
    assert cure_of(codex, "features.hooks") == "set it to true there"
    replace(home, CODEX, "hooks = false", "hooks = true")
    replace(home, CODEX, 'user_prompt_submit:0:0"]', 'user_prompt_submit:0:0"]\nenabled = false')
    assert "/hooks" in cure_of(codex, "UserPromptSubmit in")
    with codex.terminal() as terminal:
        terminal.expect(codex.ready)
        terminal.enter("/hooks")
        terminal.expect("UserPromptSubmit")
        for _ in range(20):
            if re.search("›.*UserPromptSubmit", terminal.text()):
                break
            before = terminal.text()
            terminal.child.send("\x1b[B")
            eventually(lambda before=before: terminal.text() != before, terminal.text)
        terminal.child.send("\r")
        terminal.expect("[ ]")
        terminal.child.send(" ")
        eventually(lambda: terminal.text() and not problems(codex), terminal.text)
    assert is_well(codex)

    home.run("drift-guard", "install", codex.name, "--wake")
    replace(home, ".codex/hooks.json", '"type"', '"async": true, "timeout": 9, "type"')
    cure_of(codex, "have changed since they were approved")
    with codex.terminal() as terminal:
        terminal.expect("2. Trust all and continue")
        terminal.child.send("2")
        terminal.expect("› 2. Trust all and continue")
        terminal.child.send("\r")
        eventually(lambda: terminal.text() and not problems(codex), terminal.text)
    assert is_well(codex)


def test_codex_reads_a_projects_hooks_only_if_it_is_trusted_and_from_the_main_worktree(home):
    codex = Codex(home)
    linked = make_worktree(codex)
    codex.install("--scope", "project")
    replace(home, CODEX, '"trusted"', '"untrusted"')
    assert f'[projects."{codex.project}"]' in cure_of(codex, "not trusted")
    replace(home, CODEX, '"untrusted"', '"trusted"')

    codex.project = linked
    refused = attempt(home, "drift-guard", "install", "codex", "--scope", "project", cwd=linked)
    assert refused.returncode == 1 and "linked git worktree" in refused.stderr
    assert is_well(codex)
    (home.path / "api/.codex/hooks.json").unlink()
    cure_of(codex, "it has no hook")


def test_gemini_clis_switches_and_trust(home):
    gemini = Gemini(home)
    gemini.install()
    hook = f"{home.path}/bin/drift-guard hook gemini"
    for key, value in [("enabled", False), ("disabled", [hook])]:
        home.write("api/" + GEMINI, json.dumps({"hooksConfig": {key: value}}))
        cure_of(gemini, f"hooksConfig.{key}")
    home.write("api/" + GEMINI, "\ufeff{}")
    cure_of(gemini, "byte order mark")
    home.write("api/" + GEMINI, '// mine\n{"hooksConfig": {"enabled": true, "disabled": []}}')

    del home.env["GEMINI_CLI_TRUST_WORKSPACE"]
    assert "not trusted yet" in problems(gemini)[0]["cause"]
    with gemini.terminal() as terminal:
        terminal.expect("1. Trust folder")
        terminal.child.send("1")
        eventually(lambda: not problems(gemini), terminal.text)
    rules = {str(home.path): "TRUST_FOLDER", str(gemini.project): "DO_NOT_TRUST"}
    home.write(".gemini/trustedFolders.json", json.dumps(rules))
    assert "/permissions trust" in cure_of(gemini, "distrusts this folder")
    with gemini.terminal() as terminal:
        terminal.expect(gemini.ready)
        terminal.enter("/permissions trust")
        terminal.expect("1. Trust this folder")
        terminal.child.send("1")
        eventually(lambda: terminal.text() and not problems(gemini), terminal.text)
    assert is_well(gemini)
