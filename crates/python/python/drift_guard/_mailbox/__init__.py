"""`Mailbox`, `Mailboxes` and `RunClaim`: the native classes, with their asyncio methods."""

import os

from drift_guard import _native
from drift_guard._mailbox.mailbox import Mailbox, RunClaim, despite_an_outage
from drift_guard._mailbox.mailboxes import Mailboxes, check_mail

__all__ = ["Mailbox", "Mailboxes", "RunClaim", "check_mail", "despite_an_outage"]

# Not at `import drift_guard`, since the command needs neither. By now asyncio has imported
# `logging`, so a fork waits for our threads before it takes the lock that they need in order to log.
_native.log_losses()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_native.before_fork,
        after_in_parent=_native.after_fork_in_parent,
        after_in_child=_native.after_fork_in_child,
    )
