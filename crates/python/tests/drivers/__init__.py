"""One module for each framework, with the `DRIVERS` that test_frameworks.py runs."""

import asyncio
import threading
from collections.abc import Callable
from dataclasses import dataclass

from drift_guard import Mailboxes


@dataclass
class Driver:
    """Runs a real agent whose one tool is `lookup(key: str) -> str`."""

    # The model's base URL.
    url: str
    lookup: Callable[[str], str]
    # A conversation's mailbox is `boxes[conversation]`. None: run without drift-guard.
    boxes: Mailboxes | None
    # The store of `boxes`, and the policy that it was given.
    store: str | None
    settings: dict
    # Whether the model takes images, as the framework or the adapter is told.
    vision: bool = True

    stores = ("memory", "sqlite")
    # Whether a run's requests start with the earlier runs of its conversation.
    keeps_history = True
    # Whether the adapter starts the extra turn of `leftover="wake"`. If not, the caller does.
    wakes = False
    # Whether mail can go beside the tool results. If not, all of it goes in the last one.
    has_sites = True
    # Whether a run can start with no prompt, only for mail.
    needs_a_prompt = False
    # The same, for a conversation's first run.
    needs_a_first_prompt = False
    # Whether `split_mail` also finds the mail of other senders than the user.
    keeps_all_mail = True

    def __post_init__(self):
        """Builds the agent."""

    def run(self, conversation: str, prompt: str | None) -> str:
        """Runs one turn, and returns the answer or raises. Two threads may call it at once."""
        raise NotImplementedError

    def split(self, conversation: str) -> list:
        """What `split_mail` makes of the transcript, after a trip through JSON if it has one."""
        raise NotImplementedError

    def close(self):
        pass


def run_async(coroutine):
    """Runs it on the one loop that all tests share, as a server would; HTTP clients outlive runs."""
    return asyncio.run_coroutine_threadsafe(coroutine, _LOOP).result()


_LOOP = asyncio.new_event_loop()
threading.Thread(target=_LOOP.run_forever, daemon=True).start()
