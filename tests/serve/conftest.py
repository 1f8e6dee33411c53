import pytest
from machine import Machine


@pytest.fixture
def machine(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return Machine(tmp_path)


@pytest.fixture
def token(machine):
    return machine.token("ann", "--kind", "user", "--take", "*")


@pytest.fixture
def url(machine, token):
    with machine.serving("--rate", "100000") as url:
        yield url
