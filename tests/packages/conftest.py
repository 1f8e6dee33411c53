import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PACKAGES = ROOT / ".cache/packages"
OLDEST_PYTHON = ROOT / ".cache/oldest-python/bin/python"


class Machine:
    """A new home and project, with the built packages and no Rust or compiler on the PATH."""

    def __init__(self, directory):
        self.home, self.project, programs = (directory / it for it in ("home", "project", "bin"))
        for made in (self.home, self.project, programs):
            made.mkdir(parents=True)
        for package in PACKAGES.iterdir():
            (self.project / package.name).symlink_to(package)
        for name in ("sh", "mkdir", "tar", "gzip", "node", "npm", "npx"):
            (programs / name).symlink_to(shutil.which(name))
        path = [self.home / ".local/bin", self.home / "venv/bin", programs]
        self.variables = {
            "HOME": str(self.home),
            "PATH": os.pathsep.join(map(str, path)),
            "PIP_NO_INDEX": "1",
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
            "npm_config_offline": "true",
            "npm_config_audit": "false",
            "npm_config_update_notifier": "false",
        }

    def run(self, line, **options):
        options |= {"cwd": self.project, "env": self.variables, "capture_output": True}
        done = subprocess.run(["sh", "-c", line], text=True, check=False, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def install(self, tool):
        """Runs the line of docs/install.md that begins with `tool`."""
        lines = (ROOT / "docs/install.md").read_text().splitlines()
        [line] = [it for it in lines if it.startswith(f"{tool} ")]
        self.run(line)


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)
