"""Importing an adapter without its framework."""

import subprocess
import sys

EXTRAS = [
    "agent-framework",
    "autogen",
    "crewai",
    "google-adk",
    "langgraph",
    "openai-agents",
    "pydantic-ai",
    "strands",
]
PROGRAM = """
import importlib, sys
import drift_guard

class OnlyTheStandardLibrary:
    def find_spec(name, path, target=None):
        if name.partition(".")[0] not in {"drift_guard", *sys.stdlib_module_names}:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)

sys.meta_path.insert(0, OnlyTheStandardLibrary)
for extra in sys.argv[1:]:
    try:
        importlib.import_module("drift_guard." + extra.replace("-", "_"))
    except ModuleNotFoundError as error:
        assert repr(error.name) in str(error)
        print(error)
"""


def test_the_error_names_the_extra_to_install():
    errors = subprocess.check_output([sys.executable, "-c", PROGRAM, *EXTRAS], text=True)
    for extra, error in zip(EXTRAS, errors.splitlines(), strict=True):
        assert error.startswith("No module named ")
        assert error.endswith(f'pip install "drift-guard[{extra}]")')
