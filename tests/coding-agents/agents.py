"""The real coding agents, each with a scripted model, a dummy key and its telemetry off."""

import json
from contextlib import closing
from typing import Any

from home import Home, eventually
from scripted_model import Call, Request, ScriptedModel
from terminal import Terminal


def is_housekeeping(request: Request) -> bool:
    """Such as finding a title for the session."""
    return not request.body.get("tools")


class Agent:
    name: str
    headless: tuple[str, ...]
    interactive: str
    # What its terminal shows once it takes a prompt.
    ready: str
    # The strictest rule on the order of roles that its requests keep.
    order = "results_first"

    def __init__(self, home: Home, project: str = "api", url: str | None = None) -> None:
        """It has a model of its own, unless it is given one's `url`."""
        self.home, self.project = home, home.path / project
        if not url:
            self.model = ScriptedModel()
            self.model.set_order(self.order)
            self.model.aside(is_housekeeping)
        (self.project / "src").mkdir(parents=True)
        self.configure((url or self.model.url).removesuffix("/v1"))

    def configure(self, origin: str) -> None:
        raise NotImplementedError

    def install(self, *flags: str) -> str:
        """Returns what `install` said."""
        said = self.home.run("drift-guard", "install", self.name, *flags, cwd=self.project)
        self.approve()
        return said

    def approve(self) -> None:
        pass

    def wait_for_subagent(self) -> None:
        """For an agent that goes on while its subagent runs."""

    def terminal(self) -> closing[Terminal]:
        return closing(Terminal(self.home, self.project, self.interactive))

    def follow(self, said: str, words: str) -> None:
        """Runs the line of what `install` said that has these words in it."""
        (line,) = (line for line in said.splitlines() if words in line)
        self.home.run("sh", "-c", line, cwd=self.project)

    def run(self, *steps: Any) -> list[Request]:
        """Runs one prompt, and returns the requests: exactly one for each step of the script."""
        script = self.model.script(*steps)
        output = self.home.run(*self.headless, "do the task", cwd=self.project)
        assert self.model.problems == []
        assert len(script.requests) == len(steps), output
        return script.requests


class ClaudeCode(Agent):
    name = "claude-code"
    headless = ("claude", "--allowedTools", "Bash,Agent,mcp__drift-guard", "-p")
    interactive = "claude --allowedTools Bash,mcp__drift-guard --permission-mode default"
    ready = "❯"

    def configure(self, origin: str) -> None:
        self.home.env |= {
            "ANTHROPIC_BASE_URL": origin,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        # What it would ask at its first start in a terminal.
        answers = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": ["dummy"]},
            "projects": {str(self.project): {"hasTrustDialogAccepted": True}},
        }
        self.home.write(".claude.json", json.dumps(answers))

    @staticmethod
    def shell(command: str) -> Call:
        return Call("Bash", {"command": command})

    @staticmethod
    def open_file(path: str) -> Call:
        return Call("Read", {"file_path": path})

    @staticmethod
    def mcp(tool: str, **arguments: Any) -> Call:
        return Call(f"mcp__drift-guard__{tool}", arguments)


class Codex(Agent):
    name = "codex"
    headless = ("codex", "exec", "--skip-git-repo-check")
    interactive, ready = "codex", "Ask Codex"
    # Codex puts a hook's text between a call and its result.
    order = "any"

    def wait_for_subagent(self) -> None:
        """If it ended during its parent's answer, that news would get a turn of its own."""
        transcripts = self.home.path / ".codex/sessions"
        eventually(
            lambda: any(
                b'"task_complete"' in it.read_bytes() for it in transcripts.rglob("*.jsonl")
            )
        )

    def configure(self, origin: str) -> None:
        self.home.env["MOCK_KEY"] = "dummy"
        self.home.write(
            ".codex/config.toml",
            f"""
model = "mock"
model_provider = "mock"
approval_policy = "never"
sandbox_mode = "danger-full-access"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false

[features]
apps = false
plugins = false
daemon_auto_start = false
daemon_updates = false

[model_providers.mock]
name = "mock"
base_url = "{origin}/v1"
wire_api = "responses"
env_key = "MOCK_KEY"

[projects.{json.dumps(str(self.project))}]
trust_level = "trusted"
""",
        )

    @staticmethod
    def shell(command: str) -> Call:
        return Call("exec_command", {"cmd": command, "login": False, "yield_time_ms": 30_000})

    @staticmethod
    def open_file(path: str) -> Call:
        if path.endswith(".txt"):
            return Codex.shell(f"cat {path}")
        return Call("view_image", {"path": path})

    @staticmethod
    def mcp(tool: str, **arguments: Any) -> Call:
        return Call(tool, arguments, namespace="mcp__drift_guard")

    def approve(self) -> None:
        """On the review screen, as a user does."""
        settings = self.home.path / ".codex/config.toml"
        before = settings.read_text()
        with self.terminal() as terminal:
            terminal.expect("2. Trust all and continue")
            terminal.child.send("2")
            terminal.expect("› 2. Trust all and continue")
            terminal.child.send("\r")

            def hashes(text: str) -> list[str]:
                return [line for line in text.splitlines() if "trusted_hash" in line]

            eventually(lambda: terminal.text() and hashes(settings.read_text()) != hashes(before))


class Gemini(Agent):
    name = "gemini"
    headless = ("gemini", "--yolo", "-m", "gemini-2.5-flash", "-p")
    interactive, ready = "gemini --yolo -m gemini-2.5-flash", "Type your message"

    def configure(self, origin: str) -> None:
        self.home.env |= {
            "GOOGLE_GEMINI_BASE_URL": origin,
            "GEMINI_API_KEY": "dummy",
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            # Or it starts twice, to have more memory.
            "GEMINI_CLI_NO_RELAUNCH": "true",
        }
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
        }
        self.home.write(".gemini/settings.json", json.dumps(settings, indent=2))

    @staticmethod
    def shell(command: str) -> Call:
        return Call("run_shell_command", {"command": command})

    @staticmethod
    def open_file(path: str) -> Call:
        return Call("read_file", {"file_path": path})

    @staticmethod
    def mcp(tool: str, **arguments: Any) -> Call:
        return Call(f"mcp_drift-guard_{tool}", arguments)
