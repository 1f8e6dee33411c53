import sys
import tempfile
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).resolve().parents[1] / "coding-agents"))

from home import Home
from proxy_process import Proxy
from scripted_model import ScriptedModel


@pytest.fixture
def home():
    # Shorter than pytest's own, since Codex keeps a socket in it.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as path:
        yield Home(Path(path).resolve())


@pytest.fixture
def model():
    with ScriptedModel() as model:
        yield model


@pytest.fixture
def proxy(home, model):
    proxy = Proxy(model.origin, home.env)
    yield proxy
    proxy.kill()
