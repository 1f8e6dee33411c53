"""Holds docs/adapters.md to the pinned versions, the examples, the matrix and choices.toml."""

import json
import os
import re
import subprocess

import pytest
import tomllib

from matrix import table
from matrix.driver import ROOT

BACKING = tomllib.loads((ROOT / "tests/matrix/choices.toml").read_text())
MANIFESTS = ["tests/coding-agents", "tests/coding-agents/with-plugins", "crates/node"]
each_runtime = pytest.mark.parametrize("name", BACKING)


def rows(heading):
    """The first table under it, by the runtime's name."""
    section = (ROOT / "docs/adapters.md").read_text().split(f"## {heading}\n")[1]
    lines = re.search(r"(?:^\|.*\n)+", section, re.MULTILINE)[0].splitlines()[2:]
    cells = [[it.strip() for it in line.split("|")[1:-1]] for line in lines]
    return {re.sub(r"\[(.*)\]\(.*\)", r"\1", it[0]): it[1:] for it in cells if it[1]}


def pinned(package):
    """An npm package's version, or else a Python package's or a crate's."""
    for directory in MANIFESTS:
        manifest = json.loads((ROOT / directory / "package.json").read_text())
        pins = manifest.get("dependencies", {}) | manifest.get("devDependencies", {})
        if package in pins:
            return pins[package].rpartition("@")[2]
    files = [*(ROOT / "crates/python/requirements").glob("*.txt"), ROOT / "Cargo.lock"]
    pin = rf'^(?:{package}==|name = "{package}"\nversion = ")([\d.]+)'
    [version] = {it for file in files for it in re.findall(pin, file.read_text(), re.MULTILINE)}
    return version


def test_both_tables_have_each_runtime():
    assert list(rows("What to add")) == list(rows("What each can do")) == list(BACKING)


@each_runtime
def test_the_version_is_the_one_that_is_installed(name):
    assert rows("What to add")[name][0] == ", ".join(map(pinned, BACKING[name]["packages"]))


@each_runtime
def test_the_lines_to_add_are_run(name, tmp_path):
    lines = re.findall(r"`(.*?)`", rows("What to add")[name][1])
    assert 1 <= len(lines) <= 3
    for line in lines:
        if file := BACKING[name].get("code"):
            assert re.search(re.escape(line).replace("…", ".*"), (ROOT / file).read_text()), line
        else:
            command = [os.environ["DRIFT_GUARD_BINARY"], *line.split()[1:]]
            subprocess.run(command, env={"HOME": tmp_path}, check=True)


@each_runtime
def test_each_claim_has_a_test(name):
    *cells, crash = rows("What each can do")[name]
    for column, cell in zip(["wake", "images", "subagents"], cells, strict=True):
        claim, file, text = BACKING[name][column]
        assert cell == claim and text in (ROOT / file).read_text(), column
    words = dict(zip(table.COLUMNS, table.read()[name][0].split(" | ")[1:], strict=True))
    assert crash.split(",")[0] == words["kill"]
    assert words["wake"] == "yes"
