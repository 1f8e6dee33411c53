"""The mailbox for running LLM agents.

A message sent to a busy agent is held, then handed over at its next step boundary, inside the
request that it was about to send anyway. Each framework has a module of its own, such as
`drift_guard.langgraph`.
"""

from drift_guard import _native
from drift_guard._native import (
    Amended,
    Attachment,
    Batch,
    Block,
    DriftGuardError,
    Entry,
    Event,
    Image,
    InReplyTo,
    Leftovers,
    Logged,
    Message,
    Pruned,
    Refused,
    RegistryFull,
    Sent,
    Status,
    StoreError,
    Unanswered,
    Undeliverable,
    default_store,
)

__version__ = _native.VERSION
__all__ = [
    "Amended",
    "Attachment",
    "Batch",
    "Block",
    "Delivery",
    "DriftGuardError",
    "Ending",
    "Entry",
    "Event",
    "Events",
    "Image",
    "InReplyTo",
    "Leftovers",
    "LogFollower",
    "Logged",
    "Mailbox",
    "Mailboxes",
    "Message",
    "Pruned",
    "ReadMail",
    "Refused",
    "RegistryFull",
    "RunClaim",
    "Sent",
    "Status",
    "StoreError",
    "Unanswered",
    "Undeliverable",
    "default_store",
]

# A coding agent's hook starts the command, and so this package, at every tool call. Importing
# `typing` and `asyncio` would take longer than all the rest, so they wait until they are needed.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from drift_guard._delivery import Delivery, Ending
    from drift_guard._events import Events
    from drift_guard._follow import LogFollower
    from drift_guard._mailbox import Mailbox, Mailboxes, RunClaim
    from drift_guard._read_mail import ReadMail
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from drift_guard import _delivery, _events, _follow, _mailbox, _read_mail

        homes = (_mailbox, _delivery, _events, _follow, _read_mail)
        home = next(it for it in homes if hasattr(it, name))
        globals()[name] = getattr(home, name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
