"""The real OpenCode and pi, set up as agents.py sets up the others."""

import json
from typing import Any

from agents import Agent
from home import ROOT, Home
from scripted_model import Call
from terminal import Terminal

PACKAGES = ROOT / ".cache/coding-agents-with-plugins"


def put_on_path(home: Home, name: str, program: str) -> None:
    link = home.path / "bin" / name
    link.unlink(missing_ok=True)
    link.symlink_to((PACKAGES / program).resolve(strict=True))


class OpenCode(Agent):
    name = "opencode"
    headless = ("opencode", "run")
    interactive, ready = "opencode", "Ask anything"

    def configure(self, origin: str) -> None:
        put_on_path(self.home, "opencode", "node_modules/.bin/opencode")
        unwanted = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
        self.home.env |= {f"OPENCODE_DISABLE_{it}": "true" for it in unwanted}
        model = {
            "limit": {"context": 200_000, "output": 8_000},
            "modalities": {"input": ["text", "image"], "output": ["text"]},
        }
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{origin}/v1", "apiKey": "dummy"},
            "models": {"mock": model},
        }
        settings = {
            "model": "mock/mock",
            "provider": {"mock": provider},
            "enabled_providers": ["mock"],
            "share": "disabled",
        }
        self.home.write(".config/opencode/opencode.json", json.dumps(settings))
        self.skip_download(".config/opencode")

    def keep_little(self) -> None:
        """A compaction then summarises all that it can."""
        self.home.env["OPENCODE_CONFIG_CONTENT"] = '{"compaction": {"tail_turns": 0}}'

    def skip_download(self, directory: str) -> None:
        """OpenCode would fetch a package of types into a directory with settings. Ours needs none."""
        lock = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
        self.home.write(f"{directory}/package-lock.json", json.dumps(lock))
        (self.home.path / directory / "node_modules").mkdir(exist_ok=True)

    @staticmethod
    def interrupt(terminal: Terminal) -> None:
        terminal.expect("esc interrupt")
        terminal.child.send("\x1b")
        terminal.expect("again to interrupt")
        terminal.child.send("\x1b")

    @staticmethod
    def shell(command: str) -> Call:
        return Call("bash", {"command": command, "description": "a step"})

    @staticmethod
    def open_file(path: str) -> Call:
        return Call("read", {"filePath": path})

    @staticmethod
    def mcp(tool: str, **arguments: Any) -> Call:
        return Call(f"drift-guard_{tool}", arguments)


class Pi(Agent):
    name = "pi"
    headless = ("pi", "-p")
    interactive, ready = "pi", "drift-guard.ts"

    def configure(self, origin: str) -> None:
        put_on_path(self.home, "pi", "node_modules/.bin/pi")
        put_on_path(self.home, "node", "node/bin/node")
        self.home.env["PI_OFFLINE"] = "1"
        provider = {
            "baseUrl": f"{origin}/v1",
            "api": "openai-completions",
            "apiKey": "dummy",
            "models": [{"id": "mock", "input": ["text", "image"]}],
        }
        self.home.write(".pi/agent/models.json", json.dumps({"providers": {"mock": provider}}))
        self.settings: dict[str, Any] = {}
        self.set(defaultProvider="mock", defaultModel="mock")

    def set(self, **settings: Any) -> None:
        self.settings |= settings
        self.home.write(".pi/agent/settings.json", json.dumps(self.settings))

    def keep_little(self) -> None:
        """A compaction then summarises all that it can."""
        self.set(compaction={"keepRecentTokens": 1})

    @staticmethod
    def interrupt(terminal: Terminal) -> None:
        terminal.child.send("\x1b")

    @staticmethod
    def shell(command: str) -> Call:
        return Call("bash", {"command": command})

    @staticmethod
    def open_file(path: str) -> Call:
        return Call("read", {"path": path})

    @staticmethod
    def mcp(tool: str, **arguments: Any) -> Call:
        return Call(f"mcp__drift_guard__{tool}", arguments)
