"""Holds the table of extras in docs/python.md to pyproject.toml, the tested versions and a resolver."""

import itertools
import re
import subprocess

import pytest
import tomllib
from conftest import ROOT
from packaging.requirements import Requirement
from packaging.version import Version

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = {
    name: [Requirement(it) for it in requirements]
    for name, requirements in PROJECT["optional-dependencies"].items()
}
TESTED = {
    name: version
    for file in (ROOT / "crates/python/requirements").glob("*.txt")
    for name, version in re.findall(r"^(\S+)==(\S+)", file.read_text(), re.MULTILINE)
}
ROW = r"^\| `([\w-]+)` \|.*\| (3\.\d+)[^|]*\|([^|]*)\|$"
ROWS = {
    name: (floor, set(re.findall(r"`(.*?)`", conflicts)))
    for name, floor, conflicts in re.findall(
        ROW, (ROOT / "docs/python.md").read_text(), re.MULTILINE
    )
}


def resolves(extras, python):
    pins = "\n".join(f"{it.name}=={TESTED[it.name]}" for name in extras for it in EXTRAS[name])
    command = ["uv", "pip", "compile", "--quiet", "--python-version", python, "-"]
    done = subprocess.run(command, input=pins, capture_output=True, text=True, check=False)
    assert done.returncode == 0 or "No solution found" in done.stderr, done.stderr
    return done.returncode == 0


def test_each_extra_has_a_row():
    assert ROWS.keys() == EXTRAS.keys()


@pytest.mark.parametrize("name", EXTRAS)
def test_a_range_starts_at_the_tested_version_and_has_an_end(name):
    for requirement in EXTRAS[name]:
        bounds = {it.operator: Version(it.version) for it in requirement.specifier}
        assert bounds[">="] == Version(TESTED[requirement.name]) < bounds["<"]
        # With a marker, pip would leave the framework out and say nothing.
        assert requirement.marker is None


@pytest.mark.parametrize("name", EXTRAS)
def test_the_oldest_python_is_true(name):
    floor = ROWS[name][0]
    assert resolves([name], floor)
    if PROJECT["requires-python"] != f">={floor}":
        assert not resolves([name], f"3.{Version(floor).minor - 1}")


CONFLICTS = {frozenset([name, other]) for name, row in ROWS.items() for other in row[1]}


@pytest.mark.parametrize("pair", sorted(map(sorted, CONFLICTS)), ids="+".join)
def test_a_conflict_is_true_and_in_both_rows(pair):
    assert not resolves(pair, "3.11")
    assert pair[0] in ROWS[pair[1]][1] and pair[1] in ROWS[pair[0]][1]


def test_all_other_extras_install_together():
    sizes = range(1, len(EXTRAS) + 1)
    sets = [set(it) for size in sizes for it in itertools.combinations(EXTRAS, size)]
    allowed = [it for it in sets if not any(pair <= it for pair in CONFLICTS)]
    largest = [it for it in allowed if not any(it < other for other in allowed)]
    assert [it for it in largest if not resolves(it, "3.11")] == []
