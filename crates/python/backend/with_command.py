"""The build backend: maturin's, with the native `drift-guard` command added to the wheel.

maturin packs an extension module or a program, but not both. A Python entry point would start an
interpreter at each of a coding agent's hooks.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import maturin
from maturin import (
    build_sdist,
    prepare_metadata_for_build_editable,
    prepare_metadata_for_build_wheel,
)

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "prepare_metadata_for_build_editable",
    "prepare_metadata_for_build_wheel",
]

Settings = Mapping[str, Any] | None

# Otherwise it warns that pip will not use it.
os.environ["MATURIN_NO_MISSING_BUILD_BACKEND_WARNING"] = "1"


def get_requires_for_build_wheel(config_settings: Settings = None) -> list[str]:
    """This is a build's first step, and so the place to say what is missing."""
    if not shutil.which("cargo"):
        sys.exit("error: building drift-guard needs Rust. Install it, or install a built wheel.")
    return []


get_requires_for_build_editable = get_requires_for_build_wheel


def build_wheel(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    name: str = maturin.build_wheel(wheel_directory, config_settings, metadata_directory)
    return _add_command(Path(wheel_directory, name), _build_command(config_settings))


def build_editable(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    name: str = maturin.build_editable(wheel_directory, config_settings, metadata_directory)
    return _add_command(Path(wheel_directory, name), _build_command(config_settings))


def _build_command(settings: Settings) -> Path:
    """Builds it as maturin was told to build the module."""
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--profile", default="release")
    parser.add_argument("--target")
    parser.add_argument("--target-dir")
    options, _ = parser.parse_known_args(maturin.get_maturin_pep517_args(settings))
    # With both packages named, the dependencies get the module's features and are not built again.
    cargo = ["cargo", "build", "--locked", "--message-format=json-render-diagnostics"]
    cargo += ["--package=drift-guard", "--package=drift-guard-python", "--bin=drift-guard"]
    cargo += [f"--{name.replace('_', '-')}={it}" for name, it in vars(options).items() if it]
    lines = subprocess.run(cargo, stdout=subprocess.PIPE, check=True).stdout.splitlines()
    [program] = filter(None, (json.loads(line).get("executable") for line in lines))
    return Path(program)


def _add_command(wheel: Path, command: Path) -> str:
    tool = [sys.executable, "-m", "wheel"]
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run([*tool, "unpack", "--dest", scratch, str(wheel)], check=True)
        [tree] = Path(scratch).iterdir()
        scripts = tree / f"{tree.name}.data/scripts"
        scripts.mkdir(parents=True)
        shutil.copy(command, scripts)
        subprocess.run([*tool, "pack", "--dest-dir", str(wheel.parent), str(tree)], check=True)
    return wheel.name
