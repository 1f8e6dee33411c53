"""Runs the released commit's tests against today's code, and holds them to exceptions.toml.

scripts/suites/compat installs what this needs. Arguments name the parts to run; the default is all.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import workspace
from exceptions import EXPECTED_FAILURES, SLOW, judge
from workspace import RELEASED, ROOT

# For each test, why it failed, or None if it passed.
Results = dict[str, str | None]

PYTHON_TESTS = RELEASED / "crates/python/tests"


def frameworks(*names: str) -> list[str]:
    own = [[f"--framework={name}", f"frameworks/test_{name}.py"] for name in names]
    return ["test_frameworks.py", "test_examples.py", *(word for words in own for word in words)]


# Each with its environment and its arguments for pytest, the longest first.
PYTHON_PARTS = {
    "hermes": ("hermes", ["--framework=hermes", "test_frameworks.py", "hermes_agent"]),
    "frameworks": (
        "frameworks",
        frameworks("langgraph", "autogen", "pydantic_ai", "openai_agents"),
    ),
    "crewai": ("crewai", frameworks("crewai")),
    "package": ("frameworks", ["package"]),
}


def run_rust(name: str, program: Path) -> Results:
    prefix = f"{name}::"
    skips = [f"--skip={test.removeprefix(prefix)}" for test in SLOW if prefix in test]
    done = subprocess.run(
        [program, *skips], cwd=workspace.PACKAGE, capture_output=True, text=True, check=False
    )
    reports = dict(
        re.findall(
            r"^---- (\S+) stdout ----\n(.*?)(?=^---- |^failures:)",
            done.stdout,
            re.MULTILINE | re.DOTALL,
        )
    )
    results: Results = {
        prefix + test: None if word == "ok" else reports.get(test, word)
        for test, word in re.findall(
            r"^test (\S+) .*\.\.\. (ok|FAILED)$", done.stdout, re.MULTILINE
        )
    }
    totals = re.search(r"^test result: \w+\. (\d+) passed; (\d+) failed", done.stdout, re.MULTILINE)
    if not totals or not 0 < len(results) == int(totals[1]) + int(totals[2]):
        results[f"the program {name}"] = done.stdout + done.stderr
    return results


def run_python(name: str) -> Results:
    environment, arguments = PYTHON_PARTS[name]
    command = [f"{ROOT}/.cache/envs/{environment}/bin/python", "-m", "pytest", "--quiet"]
    command += ["--rootdir=.", "--tb=short", "--override-ini=junit_family=xunit1", *arguments]
    command += [f"--deselect={test}" for test in SLOW]
    variables = {"PYTHONPATH": f"{RELEASED}/crates/python/hermes:{PYTHON_TESTS}"}
    with tempfile.NamedTemporaryFile() as report:
        done = subprocess.run(
            [*command, f"--junit-xml={report.name}"],
            cwd=PYTHON_TESTS,
            env=os.environ | variables,
            capture_output=True,
            text=True,
            check=False,
        )
        # Any other code means that tests were not run.
        if done.returncode not in (0, 1) or not (xml := report.read()):
            return {f"pytest for {name}": done.stdout + done.stderr}
    results: Results = {}
    for case in ElementTree.fromstring(xml).iter("testcase"):
        test = f"{case.get('file')}::{case.get('name')}"
        faults = [it.text or it.tag for it in case if it.tag in ("failure", "error", "skipped")]
        results[test] = results.get(test) or "\n".join(faults) or None
    return results


def run(part: str, programs: dict[str, Path]) -> Results:
    began = time.monotonic()
    results = run_rust(part, programs[part]) if part in programs else run_python(part)
    passed = list(results.values()).count(None)
    print(f"{part}: {passed} of {len(results)} passed in {time.monotonic() - began:.0f} s")
    return results


def main(chosen: list[str]) -> None:
    workspace.extract()
    programs = workspace.build()
    parts = [*PYTHON_PARTS, *programs]
    if unknown := set(chosen) - set(parts):
        sys.exit(f"error: no part is named {min(unknown)}; there are {', '.join(parts)}")
    with ThreadPoolExecutor(2) as pool:
        each = pool.map(lambda part: run(part, programs), chosen or parts)
        results = [result for results in each for result in results.items()]
    if problems := judge(results, EXPECTED_FAILURES, whole=not chosen):
        sys.exit("".join(f"\nerror: {problem}\n" for problem in problems))


if __name__ == "__main__":
    main(sys.argv[1:])
