"""Finding the user's mail in the marker of a Hermes steer, which names no sender or message."""

import re

from drift_guard._history.logged import Delivered
from drift_guard._read_mail import Wording, unescaped, wording_of

_OPEN = "[OUT-OF-BAND USER MESSAGE"
_STEER = re.compile(
    r"[^\n]*(?P<body>\n.*)\n\[/OUT-OF-BAND USER MESSAGE\](?:\n\[[^\n]*\])*", re.DOTALL
)
# What follows a message's text about its attachments, or about a question.
_NOTES = re.compile(r"(?:\n  \[(?:attached|answers|its sender) .*(?:\n  .*)*)?")


class DeliveredAsSteers(Delivered):
    def _last_block(self, text: str) -> tuple[str, list[Wording]] | None:
        before, opened, rest = text.rpartition(_OPEN)
        if opened and (steer := _STEER.fullmatch(rest)):
            return (before.removesuffix("\n\n"), self._entries(unescaped(steer["body"])))
        return super()._last_block(text)

    def _entries(self, body: str) -> list[Wording]:
        """The latest row of the user's messages that makes up all of `body`, or none."""
        users = [wording_of(mail) for mail in self._in_order if mail.kind == "user"]
        for first in reversed(range(len(users))):
            at = 0
            for last in range(first, len(users)):
                if not body.startswith(line := f"\n{users[last][2].strip()}", at):
                    break
                notes = _NOTES.match(body, at + len(line))
                assert notes
                if (at := notes.end()) == len(body):
                    return users[first : last + 1]
        return []
