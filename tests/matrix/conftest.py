import atexit
import importlib
import os
import shutil
import signal
import tempfile

import no_telemetry
import pytest

no_telemetry.apply()
os.environ["HOME"] = tempfile.mkdtemp(prefix="matrix-")
atexit.register(shutil.rmtree, os.environ["HOME"], ignore_errors=True)
for name in ("DRIFT_GUARD_STORE", "DRIFT_GUARD_CONFIG", "DRIFT_GUARD_AGENT"):
    os.environ.pop(name, None)

# Only now, so that a child process gets this environment.
from matrix.faults import cells

LONGEST_TEST = 600


def pytest_addoption(parser):
    parser.addoption(
        "--runtime",
        action="append",
        default=[],
        help="a module of drivers/ whose runtime is installed here; may be repeated",
    )
    parser.addoption(
        "--control",
        action="store_true",
        help="also play each cell without mail, and compare the numbers of model calls",
    )
    parser.addoption("--write-table", action="store_true", help="rewrite docs/guarantees.md")


def pytest_generate_tests(metafunc):
    if not {"cell", "runtime"} & set(metafunc.fixturenames):
        return
    names = metafunc.config.getoption("runtime")
    if not names:
        raise pytest.UsageError("name the runtimes to test: --runtime custom_loop")
    modules = [importlib.import_module(f"matrix.drivers.{name}") for name in names]
    if "runtime" in metafunc.fixturenames:
        return metafunc.parametrize("runtime", modules, ids=names)
    found = [(it, *cell) for module in modules for it in module.DRIVERS for cell in cells(it)]
    ids = [f"{d.__name__}-{f.name}-{'streamed' if s else 'plain'}" for d, f, s in found]
    metafunc.parametrize("cell", found, ids=ids)


@pytest.fixture(autouse=True)
def signals(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Driver.cancel's Ctrl-C. A job in a script's background ignores the real one.
    signal.signal(signal.SIGUSR1, signal.default_int_handler)
    signal.signal(signal.SIGALRM, lambda *_: pytest.fail("the test hangs"))
    signal.alarm(LONGEST_TEST)
    yield
    signal.alarm(0)
