import importlib
import socket
import subprocess
import time
import uuid
from pathlib import Path

import no_telemetry
import pytest
from scripted_model import PROGRAM, ScriptedModel

no_telemetry.apply()


def pytest_addoption(parser):
    parser.addoption(
        "--framework",
        action="append",
        default=[],
        help="a module of drivers/ whose framework is installed here; may be repeated",
    )


def pytest_generate_tests(metafunc):
    if "driver_class" not in metafunc.fixturenames:
        return
    names = metafunc.config.getoption("framework")
    if not names:
        raise pytest.UsageError("name the frameworks to test: --framework langgraph")
    drivers = [d for name in names for d in importlib.import_module(f"drivers.{name}").DRIVERS]
    cases = [(driver, store) for driver in drivers for store in driver.stores]
    ids = [f"{driver.__name__}-{store}" for driver, store in cases]
    metafunc.parametrize(("driver_class", "store"), cases, ids=ids, indirect=["store"])


@pytest.fixture(autouse=True)
def own_default_store(tmp_path, monkeypatch):
    monkeypatch.setenv("DRIFT_GUARD_STORE", str(tmp_path / "default.db"))
    monkeypatch.delenv("DRIFT_GUARD_CONFIG", raising=False)
    monkeypatch.delenv("DRIFT_GUARD_AGENT", raising=False)


@pytest.fixture
def model(monkeypatch):
    with ScriptedModel() as model:
        monkeypatch.setenv("OPENAI_BASE_URL", model.url)
        monkeypatch.setenv("OPENAI_API_BASE", model.url)
        yield model
    assert model.problems == []


@pytest.fixture
def store(request, tmp_path):
    """An empty store of the kind that the test is parametrized with; None for memory."""
    if request.param == "redis":
        return request.getfixturevalue("redis_server").url
    if request.param == "postgres":
        return f"{request.getfixturevalue('postgres_url')}&schema=test_{uuid.uuid4().hex}"
    return {"memory": None, "sqlite": str(tmp_path / "mail.db")}[request.param]


@pytest.fixture(scope="session")
def postgres_url():
    command = [Path(PROGRAM).with_name("postgres-server")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as it:
        url = it.stdout.readline().strip()
        assert url, "Postgres did not start"
        yield url


class RedisServer:
    """It keeps nothing across a restart."""

    def __init__(self, directory):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.url, self._directory = f"redis://127.0.0.1:{self.port}", directory

    def start(self):
        log = self._directory / "redis.log"
        log.write_text("")
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self._process = subprocess.Popen([*command, "--logfile", log], cwd=self._directory)
        while "ready to accept connections" not in log.read_text().lower():
            assert self._process.poll() is None, log.read_text()
            time.sleep(0.01)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def clients(self):
        with socket.create_connection(("127.0.0.1", self.port)) as connection:
            connection.sendall(b"INFO clients\r\n")
            with connection.makefile() as lines:
                return next(int(it.split(":")[1]) for it in lines if "connected_clients:" in it)


@pytest.fixture
def redis_server(tmp_path):
    server = RedisServer(tmp_path)
    try:
        server.start()
        yield server
    finally:
        server.kill()
