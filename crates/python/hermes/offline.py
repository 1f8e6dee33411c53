"""The real Hermes Agent, in a throwaway home, with only a loopback model to talk to."""

import atexit
import functools
import json
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

TOOLSET = "scripted"
# In a home: what Hermes was stopped from reaching. It is missing if all is well.
REFUSALS = "refused-connections"

_CONFIG: dict[str, dict[str, Any]] = {
    # Hermes scales its limits on tool results to the context, up to 200,000 tokens.
    "model": {"context_length": 256_000},
    "agent": {"environment_probe": False, "coding_context": "off"},
    "auxiliary": {"title_generation": {"enabled": False}},
    "compression": {"enabled": False},
    "model_catalog": {"enabled": False},
    "security": {"tirith_enabled": False},
    "tools": {"tool_search": {"enabled": False}},
    "plugins": {"enabled": ["drift-guard"]},
}
_models: set[tuple[str | None, int | None]] = set()


def make_home(home: Path, **sections: Any) -> dict[str, str]:
    """Writes a home whose configuration has `sections` too. Returns its whole environment."""
    config = {name: _CONFIG.get(name, {}) | sections.get(name, {}) for name in _CONFIG | sections}
    home.mkdir(parents=True, exist_ok=True)
    (home / "config.yaml").write_text(json.dumps(config))
    # With these two fresh, Hermes asks neither for its list of models nor for updates.
    (home / "models_dev_cache.json").write_text('{"none": {}}')
    checked = {"ts": time.time(), "behind": 0, "rev": None, "ver": version("hermes-agent")}
    (home / ".update_check").write_text(json.dumps(checked))
    return {
        "HOME": str(home),
        "HERMES_HOME": str(home),
        "HERMES_DISABLE_LAZY_INSTALLS": "1",
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}",
        "LANG": "C.UTF-8",
    }


@functools.cache
def move_in() -> Path:
    """Gives this process a new home, and none of the user's keys. Call it before importing Hermes."""
    home = Path(tempfile.mkdtemp(prefix="hermes-"))
    atexit.register(shutil.rmtree, home, ignore_errors=True)
    os.environ.clear()
    os.environ.update(make_home(home))
    stay_offline(home)
    return home


def allow(url: str) -> None:
    model = urlsplit(url)
    _models.add((model.hostname, model.port))


def stay_offline(home: Path) -> None:
    """Fails, and notes in `home`, any look-up of or connection to what is not an allowed model."""

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("socket.getaddrinfo", "socket.gethostbyname"):
            address = arguments[:2]
        elif event == "socket.connect":
            address = arguments[1]
        else:
            return
        if address not in _models:
            with (home / REFUSALS).open("a") as refusals:
                print(event, address, file=refusals)
            raise OSError(f"this run is offline; it may not reach {address}")

    sys.addaudithook(audit)


def reload_plugins(**sections: Any) -> None:
    """Has Hermes read its configuration, now with `sections`, and load its plugins anew."""
    from hermes_cli.plugins import discover_plugins

    make_home(move_in(), **sections)
    discover_plugins(force=True)


def add_tool(name: str, function: Callable[[str], Any]) -> None:
    """Gives the agents a tool with one argument, `key`, or replaces it."""
    from tools.registry import registry

    parameters = {"type": "object", "properties": {"key": {"type": "string"}}}
    schema = {"name": name, "description": "Does the next piece of work.", "parameters": parameters}
    registry.register(name, TOOLSET, schema, lambda arguments, **_: function(arguments["key"]))


def new_agent(url: str, **options: Any) -> Any:
    from run_agent import AIAgent

    allow(url)
    defaults = {
        "api_key": "unused",
        "provider": "custom",
        "api_mode": "chat_completions",
        "model": "scripted",
        "enabled_toolsets": [TOOLSET],
        "quiet_mode": True,
        "skip_context_files": True,
        "skip_memory": True,
        "tool_delay": 0,
    }
    return AIAgent(base_url=url, **defaults | options)
