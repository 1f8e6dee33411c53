"""Draws a terminal's screen as an SVG image, for the README.

watch = ColourTerminal(home, home.path, "drift-guard watch", columns=100, rows=16)
watch.expect("delivered")
watch.save(Path("watch.svg"))
watch.close()
"""

import time
from collections.abc import Iterator
from html import escape
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import pyte
from home import Home, eventually
from pyte.graphics import FG_BG_256
from pyte.screens import Char
from terminal import Terminal

CELL_WIDTH, CELL_HEIGHT, BASELINE, MARGIN = 8.4, 20, 15, 16
FONT = "ui-monospace,SFMono-Regular,Menlo,Consolas,'DejaVu Sans Mono',monospace"
PAPER, INK = "#161b22", "#e6edf3"
# By pyte's names, in the order of their numbers.
PALETTE = {
    "black": "#484f58",
    "red": "#ff7b72",
    "green": "#56d364",
    "brown": "#e3b341",
    "blue": "#79c0ff",
    "magenta": "#d2a8ff",
    "cyan": "#56d4dd",
    "white": "#b1bac4",
}
# pyte gives a colour that was chosen by its number as that colour's value in xterm.
NUMBERED = dict(zip(FG_BG_256[:16], [*PALETTE.values()] * 2, strict=True))
FAINT, BLINK, NORMAL, STEADY = 2, 5, 22, 25


class ColourScreen(pyte.Screen):
    """pyte does not know faint text, so this keeps it as blinking, which a picture cannot show."""

    def select_graphic_rendition(self, *attributes: int, private: bool = False) -> None:
        if private:
            return
        super().select_graphic_rendition(*attributes)
        # The numbers after these two are a colour.
        if not {38, 48} & set(attributes):
            if FAINT in attributes:
                super().select_graphic_rendition(BLINK)
            if NORMAL in attributes:
                super().select_graphic_rendition(STEADY)


class ColourTerminal(Terminal):
    """A terminal of any size that keeps its colours, and can save a picture of itself."""

    def __init__(
        self, home: Home, cwd: Path, program: str, columns: int = 80, rows: int = 24
    ) -> None:
        super().__init__(home, cwd, program)
        self.child.setwinsize(rows, columns)
        self.screen = ColourScreen(columns, rows)
        self.stream = pyte.ByteStream(self.screen)

    def save(self, path: Path) -> None:
        eventually(self.is_still, self.text)
        path.write_text(svg(self.screen), encoding="utf-8")

    def is_still(self) -> bool:
        """A frame can come in several pieces, and a picture must not show half of one."""
        before = self.text()
        time.sleep(0.2)
        return self.text() == before


class Look(NamedTuple):
    ink: str
    paper: str
    bold: bool
    faint: bool


def svg(screen: pyte.Screen) -> str:
    width = round(screen.columns * CELL_WIDTH) + 2 * MARGIN
    height = screen.lines * CELL_HEIGHT + 2 * MARGIN
    shapes = [shape for row in range(screen.lines) for shape in draw_row(screen, row)]
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="{FONT}" font-size="14" fill="{INK}">'
    )
    paper = f'<rect width="{width}" height="{height}" rx="8" fill="{PAPER}"/>'
    return "\n".join([opening, paper, *shapes, "</svg>\n"])


def draw_row(screen: pyte.Screen, row: int) -> Iterator[str]:
    cells = [screen.buffer[row][column] for column in range(screen.columns)]
    top = MARGIN + row * CELL_HEIGHT
    for paper, run in groupby(range(len(cells)), lambda column: look(cells[column]).paper):
        if paper != PAPER:
            x, width = extent(list(run))
            yield f'<rect x="{x}" y="{top}" width="{width}" height="{CELL_HEIGHT}" fill="{paper}"/>'
    # Each word is placed by itself, so that the columns line up in whatever font the reader has.
    for (style, shape), run in groupby(
        range(len(cells)), lambda column: (look(cells[column]), shape_of(cells[column]))
    ):
        columns = list(run)
        x, width = extent(columns)
        paint = f' fill="{style.ink}"' * (style.ink != INK) + ' opacity=".6"' * style.faint
        if shape == "rule":
            yield f'<rect x="{x}" y="{top + CELL_HEIGHT // 2}" width="{width}" height="1"{paint}/>'
        elif shape == "word":
            word = escape("".join(cells[column].data for column in columns), quote=False)
            paint += ' font-weight="bold"' * style.bold
            yield f'<text x="{x}" y="{top + BASELINE}" textLength="{width}"{paint}>{word}</text>'


def extent(columns: list[int]) -> tuple[str, str]:
    """The left edge and the width of adjacent cells."""
    return f"{MARGIN + columns[0] * CELL_WIDTH:g}", f"{len(columns) * CELL_WIDTH:g}"


def shape_of(cell: Char) -> str:
    return {" ": "blank", "─": "rule"}.get(cell.data, "word")


def look(cell: Char) -> Look:
    ink, paper = colour(cell.fg, INK), colour(cell.bg, PAPER)
    if cell.reverse:
        ink, paper = paper, ink
    return Look(ink, paper, cell.bold, cell.blink)


def colour(name: str, default: str) -> str:
    if name == "default":
        return default
    return PALETTE.get(name.removeprefix("bright")) or NUMBERED.get(name, f"#{name}")
