"""Lays out the released commit beside today's crates, and builds it.

The two share one Cargo workspace, in which today's crates stand at their usual paths. Cargo then
picks the features that it picks for the Rust suite, and compiles only what is released.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import snippets

COMMIT = "c1be4e4"
HERE = Path(__file__).parent
ROOT = HERE.parents[1]
WORKSPACE = ROOT / ".cache/compat"
RELEASED = WORKSPACE / "released"
# Two levels down, like the crates whose tests find the docs from there.
PACKAGE = RELEASED / "compat/package"
TARGET = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
COMMAND = TARGET / "debug/drift-guard"
RELEASED_COMMAND = TARGET / "debug/released_command"


def extract() -> None:
    if (RELEASED / COMMIT).exists():
        return
    archive = subprocess.run(["git", "archive", COMMIT], cwd=ROOT, capture_output=True, check=False)
    if archive.returncode != 0:
        sys.exit(
            f"error: the released commit {COMMIT} is not in this checkout's history (in a shallow "
            f"clone, run `git fetch --unshallow`); git said: {archive.stderr.decode().strip()}"
        )
    shutil.rmtree(WORKSPACE, ignore_errors=True)
    PACKAGE.mkdir(parents=True)
    subprocess.run(["tar", "-x", "-C", RELEASED], input=archive.stdout, check=True)
    # Where the store's tests look for their fixtures.
    (PACKAGE / "tests").symlink_to("../../crates/store/tests")
    (RELEASED / COMMIT).touch()


def write(path: Path, text: str) -> None:
    """Leaves an unchanged file alone, so that Cargo does not build it again."""
    if not path.exists() or path.read_text() != text:
        path.write_text(text)


def lay_out() -> None:
    for path in ROOT.iterdir():
        if not path.name.startswith((".", "Cargo.", "target")):
            (WORKSPACE / path.name).unlink(missing_ok=True)
            (WORKSPACE / path.name).symlink_to(path)
    manifest = (ROOT / "Cargo.toml").read_text()
    manifest = re.sub(r"members = \[", r'\g<0>"released/compat/package", ', manifest)
    manifest = manifest.replace("[workspace]\n", '[workspace]\nexclude = ["released"]\n')
    manifest += "\n[profile.dev.package.released]\ndebug = false\nincremental = false\n"
    write(WORKSPACE / "Cargo.toml", manifest)
    shutil.copy(ROOT / "Cargo.lock", WORKSPACE)
    write(PACKAGE / "Cargo.toml", (HERE / "package.toml").read_text())
    write(PACKAGE / "upgrade.rs", (HERE / "upgrade.rs").read_text())
    write(PACKAGE / "snippets.rs", snippets.as_tests(RELEASED))


def build() -> dict[str, Path]:
    """Builds both commands and the released tests, and returns each test program by its name."""
    lay_out()
    command = ["cargo", "build", "--all-features", "--message-format=json-render-diagnostics"]
    command += ["--keep-going", "--bin=drift-guard", "--test=released_*", "--example=released_*"]
    variables = {"CARGO_TARGET_DIR": str(TARGET), "CARGO_BIN_EXE_drift-guard": str(COMMAND)}
    cargo = subprocess.run(
        command, cwd=WORKSPACE, env=os.environ | variables, stdout=subprocess.PIPE, check=False
    )
    if cargo.returncode != 0:
        sys.exit("error: the released tests, examples or snippets no longer build")

    # The tests look for the examples, by their released names, beside their own directory.
    programs, tests = TARGET / "released", {}
    shutil.rmtree(programs, ignore_errors=True)
    for built in map(json.loads, cargo.stdout.splitlines()):
        if built.get("executable") and built["target"]["kind"] != ["bin"]:
            name = built["target"]["name"].removeprefix("released_")
            [kind] = built["target"]["kind"]
            program = programs / f"{kind}s" / name
            program.parent.mkdir(parents=True, exist_ok=True)
            program.hardlink_to(built["executable"])
            if kind == "test":
                tests[name] = program
    return tests
