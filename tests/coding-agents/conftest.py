import tempfile
from pathlib import Path

import pytest
from agents import ClaudeCode, Codex, Gemini
from home import Home


@pytest.fixture
def home():
    # Shorter than pytest's own, since Codex keeps a socket in it.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as path:
        yield Home(Path(path).resolve())


@pytest.fixture(params=[ClaudeCode, Codex, Gemini], ids=lambda agent: agent.name)
def agent(request, home):
    return request.param(home)


@pytest.fixture
def anyio_backend():
    return "asyncio"
