import os

import offline
import pytest
from drift_guard import hermes
from hermes_session import Session

HOME = offline.move_in()


@pytest.fixture(autouse=True)
def only_the_model_is_reached(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    for refusals in [HOME / offline.REFUSALS, *tmp_path.rglob(offline.REFUSALS)]:
        assert not refusals.exists(), refusals.read_text()


@pytest.fixture(autouse=True)
def no_name_is_claimed_yet():
    os.environ.pop(hermes._READER_VARIABLE, None)


@pytest.fixture
def start(model):
    """Loads the plugin anew, and starts a session. `config` has sections of Hermes's own."""

    def start(config=None, url=model.url, **options):
        offline.reload_plugins(**config or {})
        return Session(url, **options)

    return start
