"""An interactive program on a terminal that a test can read and type on."""

import os
import re
import signal
import time
from pathlib import Path

import pexpect
import pyte
from home import Home, eventually

ROWS, COLUMNS = 40, 120


class Screen(pyte.Screen):
    def select_graphic_rendition(self, *attributes: int, private: bool = False) -> None:
        """Colours do not matter, and pyte fails on a private one that Gemini CLI sends."""


class Terminal:
    def __init__(self, home: Home, cwd: Path, program: str) -> None:
        env = home.env | {"TERM": "xterm-256color"}
        self.child = pexpect.spawn(program, cwd=cwd, env=env, dimensions=(ROWS, COLUMNS))
        self.screen = Screen(COLUMNS, ROWS)
        self.screen.write_process_input = self.child.send
        self.stream = pyte.ByteStream(self.screen)

    def text(self) -> str:
        try:
            while True:
                self.stream.feed(self.child.read_nonblocking(65536, timeout=0))
        except pexpect.TIMEOUT:
            return "\n".join(self.screen.display)

    def expect(self, text: str) -> None:
        eventually(lambda: text in self.text(), self.text)

    def enter(self, line: str) -> None:
        self.child.send(line)
        # pi's editor has no sign before it.
        typed = f"([›❯>*┃]\\s+|\n){re.escape(line)}"
        eventually(lambda: re.search(typed, self.text()), self.text)
        # An Enter right behind other keys is taken for part of a paste.
        time.sleep(0.5)
        self.child.send("\r")

    def close(self) -> None:
        os.killpg(self.child.pid, signal.SIGKILL)
        self.child.close()
