"""The table in docs/guarantees.md, made from what the drivers declare.

No environment has every runtime, so each module checks and rewrites only its own lines.
"""

import re

from matrix.driver import ROOT, declared
from matrix.faults import FAULTS, cells

PAGE = ROOT / "docs/guarantees.md"
COLUMNS = list(dict.fromkeys(fault.column for fault in FAULTS))
HEAD = f"| runtime | {' | '.join(COLUMNS)} |\n|{' --- |' * (1 + len(COLUMNS))}\n"
SECTION = re.compile(r"(?<=<!-- matrix -->\n).*?(?=<!-- /matrix -->)", re.DOTALL)


def lines_of(module):
    """For each of its runtimes by name, its row, and then a note for each shortfall."""
    names = dict.fromkeys(driver.name for driver in module.DRIVERS)
    return {name: _lines(name, [it for it in module.DRIVERS if it.name == name]) for name in names}


def _lines(name, drivers):
    words = {it: "-" if _lacks(drivers, it) else "not run" for it in COLUMNS}
    notes = {}
    for driver in drivers:
        for fault, streamed in cells(driver):
            if shortfall := declared(driver.shortfalls, fault.name, streamed):
                words[fault.column] = "**no**"
                notes.setdefault(shortfall.why, {})[fault.column] = None
            elif words[fault.column] != "**no**":
                words[fault.column] = "yes"
    row = f"| {name} | {' | '.join(words.values())} |"
    return [row, *(f"- **{name}** ({', '.join(at)}): {why}" for why, at in notes.items())]


def _lacks(drivers, column):
    """Whether a driver gives a reason for leaving out each fault of the column."""
    return any(
        all(
            declared(driver.lacks, fault.name, streamed)
            for fault in FAULTS
            for streamed in fault.streams
            if fault.column == column and streamed in driver.streams
        )
        for driver in drivers
    )


def read():
    """The page's lines, as `lines_of` gives them."""
    section, lines = SECTION.search(PAGE.read_text())[0], {}
    for line in filter(None, section.removeprefix(HEAD).splitlines()):
        name = re.match(r"\| (.*?) \||- \*\*(.*?)\*\*", line)
        lines.setdefault(name[1] or name[2], []).append(line)
    return lines


def write(lines):
    runtimes = [lines[name] for name in sorted(lines, key=str.casefold)]
    rows = "".join(f"{row}\n" for row, *_ in runtimes)
    notes = "".join(f"{note}\n" for _, *notes in runtimes for note in notes)
    PAGE.write_text(SECTION.sub(lambda _: f"{HEAD}{rows}\n{notes}", PAGE.read_text()))


def has_a_driver(name):
    modules = (ROOT / "tests/matrix/drivers").glob("*.py")
    return any(f'"{name}"' in module.read_text() for module in modules)
