"""Runs a driver in a process that can be killed.

Importing a framework takes seconds, so one helper process imports it, and forks for each run.
"""

import contextlib
import functools
import os
import pickle
import signal
import subprocess
import sys
import traceback

# Read now, since the Hermes driver empties the environment.
_ENVIRONMENT = dict(os.environ)


@functools.cache
def _helper():
    environment = _ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-m", __name__]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)


class Child:
    """A new process that starts the driver, and runs one prompt."""

    def __init__(self, driver, prompt):
        pickle.dump((type(driver), driver.case, prompt), _helper().stdin)
        _helper().stdin.flush()
        self.pid = int(_helper().stdout.readline())

    def kill(self):
        with contextlib.suppress(ProcessLookupError):
            os.kill(self.pid, signal.SIGKILL)

    def wait(self):
        _helper().stdout.readline()


def _serve():
    # What a framework prints must not be taken for an answer.
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    while sys.stdin.buffer.peek():
        driver_class, case, prompt = pickle.load(sys.stdin.buffer)
        if pid := os.fork():
            print(pid, file=answers)
            print(os.waitpid(pid, 0), file=answers)
            continue
        try:
            os.chdir(case.directory)
            driver = driver_class(case)
            driver.start()
            driver.run(prompt)
        except Exception:  # noqa: BLE001 (the test then finds that the run stopped early)
            traceback.print_exc()
        finally:
            os._exit(0)


if __name__ == "__main__":
    _serve()
