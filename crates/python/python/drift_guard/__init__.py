"""The mailbox for running LLM agents.

A message sent to a busy agent is held, then handed over at its next step boundary, inside the
request that it was about to send anyway. Each framework has a module of its own, such as
`drift_guard.langgraph`.
"""

from drift_guard import _native
from drift_guard._native import (
    Batch,
    Block,
    DriftGuardError,
    Event,
    Leftovers,
    Message,
    Pruned,
    Refused,
    RegistryFull,
    Sent,
    Status,
    StoreError,
    Undeliverable,
    default_store,
)

__version__ = _native.VERSION
__all__ = [
    "Batch",
    "Block",
    "Delivery",
    "DriftGuardError",
    "Ending",
    "Event",
    "Events",
    "Leftovers",
    "Mailbox",
    "Mailboxes",
    "Message",
    "Pruned",
    "Refused",
    "RegistryFull",
    "RunClaim",
    "Sent",
    "Status",
    "StoreError",
    "Undeliverable",
    "default_store",
]

# A coding agent's hook starts the command, and so this package, at every tool call. Importing
# `typing` and `asyncio` would take longer than all the rest, so they wait until they are needed.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from drift_guard._delivery import Delivery, Ending
    from drift_guard._events import Events
    from drift_guard._mailbox import Mailbox, Mailboxes, RunClaim
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from drift_guard import _delivery, _mailbox

        globals()[name] = getattr(_mailbox, name, None) or getattr(_delivery, name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
