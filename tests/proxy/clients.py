"""The real clients that call tools, each with no hook or adapter."""

import json
from pathlib import Path

import agents
from home import ROOT
from scripted_model import Call, Request

SUBTASK = "look around for me"
# With a request of this many tokens, every client has its history summarised.
FULL = 990_000
SUMMARY = "<summary><state_snapshot>so far</state_snapshot></summary>"


class Client(agents.Agent):
    resume: tuple[str, ...]
    # Words of its request for a summary.
    asks_for_summary: str
    # The size that the model reports for that request.
    summary_tokens = 1
    # Whether its headers say which requests are the main conversation's.
    declares = False

    def prompt(self, text: str, resume: bool = False) -> None:
        program, *flags = self.headless
        resuming = self.resume if resume else ()
        self.home.run(program, *resuming, *flags, text, cwd=self.project)

    def work(self, key: str) -> Call:
        raise NotImplementedError

    def delegate(self) -> Call:
        """Starts a subagent on SUBTASK."""
        raise NotImplementedError

    def report(self) -> str | list[Call]:
        """How a subagent ends."""
        return "looked"

    def is_housekeeping(self, request: Request) -> bool:
        return agents.is_housekeeping(request)

    def is_subagents(self, request: Request) -> bool:
        return any(role == "user" and SUBTASK in text for role, text in request.turns)

    def is_summary(self, request: Request) -> bool:
        return request.count(self.asks_for_summary) > 0


class QwenCode(Client):
    name = "qwen-code"
    headless, resume = ("qwen", "--yolo", "-p"), ("--continue",)
    asks_for_summary = "produce the <state_snapshot> XML"
    # It takes what the summariser read for what the summary saves.
    summary_tokens = FULL

    def configure(self, origin: str) -> None:
        programs = {
            "qwen": ".cache/qwen-code/node_modules/.bin/qwen",
            # It needs Node.js 22.
            "node": ".cache/coding-agents-with-plugins/node/bin/node",
        }
        for name, program in programs.items():
            link = Path(self.home.path, "bin", name)
            link.unlink(missing_ok=True)
            link.symlink_to((ROOT / program).resolve(strict=True))
        self.home.env |= {
            "OPENAI_BASE_URL": f"{origin}/v1",
            "OPENAI_API_KEY": "dummy",
            "OPENAI_MODEL": "mock",
            # Or it starts twice, to have more memory.
            "QWEN_CODE_NO_RELAUNCH": "true",
        }
        settings = {
            "security": {"auth": {"selectedType": "openai"}},
            "general": {"enableAutoUpdate": False},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
        }
        self.home.write(".qwen/settings.json", json.dumps(settings))

    def work(self, key: str) -> Call:
        return Call("glob", {"pattern": key})

    def delegate(self) -> Call:
        return Call("agent", {"description": "look", "prompt": SUBTASK, "run_in_background": False})


class ClaudeCode(Client, agents.ClaudeCode):
    headless = ("claude", "--allowedTools", "Bash,Agent", "--permission-mode", "default", "-p")
    resume = ("--continue",)
    asks_for_summary = "create a detailed summary"

    def work(self, key: str) -> Call:
        return self.shell(f"echo {key}")

    def delegate(self) -> Call:
        return Call("Agent", {"description": "look", "prompt": SUBTASK, "run_in_background": False})


class ClaudeCodeWithHints(ClaudeCode):
    name = "claude-code-with-hints"
    declares = True

    def configure(self, origin: str) -> None:
        super().configure(origin)
        self.home.env["CLAUDE_CODE_GATEWAY_HINT_HEADERS"] = "1"


class Codex(Client, agents.Codex):
    asks_for_summary = "CONTEXT CHECKPOINT COMPACTION"
    declares = True

    def prompt(self, text: str, resume: bool = False) -> None:
        settings = (
            "-cmodel_auto_compact_token_limit=200000",
            # As with OpenAI's own API, it then tries a WebSocket first.
            "-cmodel_providers.mock.supports_websockets=true",
        )
        resuming = ("resume", "--last") if resume else ()
        command = (*self.headless, *settings, *resuming, text)
        said = self.home.run("sh", "-c", '"$@" 2>&1', "-", *command, cwd=self.project)
        assert "failed to connect to Responses WebSocket" in said, said

    def work(self, key: str) -> Call:
        return self.shell(f"echo {key}")

    def delegate(self) -> Call:
        return Call("spawn_agent", {"message": SUBTASK}, namespace="multi_agent_v1")


class Gemini(Client, agents.Gemini):
    resume = ("--resume", "latest")
    asks_for_summary = "Generate a new <state_snapshot>"

    def work(self, key: str) -> Call:
        return Call("glob", {"pattern": key})

    def delegate(self) -> Call:
        return Call("invoke_agent", {"agent_name": "generalist", "prompt": SUBTASK})

    def report(self) -> list[Call]:
        return [Call("complete_task", {"result": {"response": "looked"}})]
