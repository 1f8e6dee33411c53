"""Turns the Rust snippets of the released docs and doc comments into tests.

Rustdoc would build those of a doc comment against the released crate that they stand in.
"""

import re
from collections.abc import Iterator
from pathlib import Path

PUBLIC_CRATES = ["drift-guard-core", "store", "adapters"]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
DOC_COMMENT = re.compile(r"^ *//[/!] ?", re.MULTILINE)
HIDDEN_LINE = re.compile(r"^ *#( |$)", re.MULTILINE)


def snippets(tree: Path) -> Iterator[tuple[str, str]]:
    """Each snippet, with the file and line where it starts."""
    pages = [tree / "README.md", *tree.glob("docs/*.md")]
    sources = [path for name in PUBLIC_CRATES for path in tree.glob(f"crates/{name}/src/**/*.rs")]
    for path in sorted(pages + sources):
        text = path.read_text() if path in pages else DOC_COMMENT.sub("", path.read_text())
        for block in BLOCK.finditer(text):
            if block[1] == ("rust" if path in pages else ""):
                line = 1 + text.count("\n", 0, block.start())
                yield f"{path.relative_to(tree)}:{line}", HIDDEN_LINE.sub("", block[2])


def as_tests(tree: Path) -> str:
    tests = []
    for place, code in snippets(tree):
        name = re.sub(r"\W", "_", place).lower()
        call = "main()" if "fn main(" in code else ""
        tests.append(f"#[test]\nfn {name}() -> impl std::process::Termination {{\n{code}{call}}}\n")
    return "\n".join(tests)
