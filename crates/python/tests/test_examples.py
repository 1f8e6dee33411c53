"""Runs examples/python and the ```python blocks of the docs, against a model that improvises."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[3]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# The Hermes page is run by the suite that installs Hermes.
PAGES = [page for page in PAGES if page.name != "hermes.md"]
# These have a page and an environment of their own.
OWN_PAGES = {
    "google_adk": "google-adk.md",
    "strands": "strands.md",
    "agent_framework": "agent-framework.md",
}
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def program_of(page, crewai):
    """A page's blocks as one program, each on its own line numbers. Those that name CrewAI stand
    apart, since it has its own environment."""
    text, program = page.read_text(), ""
    for block in BLOCK.finditer(text):
        if ("crewai" in block[1]) == crewai:
            program += "\n" * (text.count("\n", 0, block.start(1)) - program.count("\n")) + block[1]
    return program


def pytest_generate_tests(metafunc):
    frameworks = metafunc.config.getoption("framework")
    if "framework" in metafunc.fixturenames:
        metafunc.parametrize("framework", frameworks)
    else:
        pages = [ROOT / "docs" / OWN_PAGES[it] for it in frameworks if it in OWN_PAGES]
        pages = pages or [page for page in PAGES if page.name not in OWN_PAGES.values()]
        programs = {page.name: program_of(page, "crewai" in frameworks) for page in pages}
        programs = {name: program for name, program in programs.items() if program}
        metafunc.parametrize("program", programs.values(), ids=programs)


def run(script, directory):
    done = subprocess.run(
        [sys.executable, script],
        cwd=directory,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_example_delivers_its_mail(framework, model, tmp_path):
    printed = run(ROOT / "examples/python" / f"{framework}_agent.py", tmp_path)
    assert printed.split()[-1] == "done"
    assert model.improvised.counts("- from ci: main is red") == [0, 1]


def test_the_blocks_of_a_page_run(program, model, tmp_path):
    (tmp_path / "page.py").write_text(program)
    run(tmp_path / "page.py", tmp_path)
