"""Which mailbox a node reads."""

from collections.abc import Iterable
from dataclasses import dataclass

from langchain_core.runnables import RunnableConfig

from drift_guard._delivery import Delivery
from drift_guard._images import images_of
from drift_guard._mailbox import Mailbox, Mailboxes, check_mail
from drift_guard._native import Block, Image
from drift_guard.langgraph import _notes
from drift_guard.langgraph._messages import Messages
from drift_guard.langgraph._subagents import Subagent, subgraphs, sweep


class Threads:
    """What a middleware or a node was given."""

    def __init__(self, mail: Mailbox | Mailboxes, in_subgraph: bool, images: bool) -> None:
        check_mail(mail)
        self.mail, self.images, self._in_subgraph = mail, images, in_subgraph
        # Where subagents have their mailboxes.
        self.boxes = mail if isinstance(mail, Mailboxes) else _beside(mail)
        if self.boxes:
            subgraphs()

    def of(self, config: RunnableConfig) -> "Thread | None":
        """None in a subgraph that has no mailbox of its own."""
        mail, configurable = self.mail, config.get("configurable", {})
        thread_id, node = configurable.get("thread_id"), configurable.get("checkpoint_ns", "")
        if "|" in node and not self._in_subgraph:
            parent = mail.name if isinstance(mail, Mailbox) else thread_id
            if self.boxes is None or parent is None:
                return None
            subagent = subgraphs().subagent(self.boxes, str(parent), node)
            return Thread(self, subagent.mailbox, str(parent), subagent) if subagent else None
        if isinstance(mail, Mailboxes) and thread_id is None:
            raise ValueError(
                "drift-guard keeps a mailbox for each thread, and this run has no thread_id: "
                'pass config={"configurable": {"thread_id": ...}}, or use a single Mailbox'
            )
        name = "" if thread_id is None else str(thread_id)
        return Thread(self, mail if isinstance(mail, Mailbox) else mail[name], name)


def _beside(mailbox: Mailbox) -> Mailboxes | None:
    """The other mailboxes of its store."""
    if mailbox._opened_with is None:
        return None
    store, settings = mailbox._opened_with
    return Mailboxes(store=store, **settings)


@dataclass(frozen=True)
class Thread:
    threads: Threads
    mailbox: Mailbox
    id: str
    subagent: Subagent | None = None

    def delivery(self) -> Delivery:
        """Each node has its own, since the next may run in another process."""
        return Delivery(self.mailbox, f"langgraph:{self.id}")

    @property
    def may_wake(self) -> bool:
        """A subagent's answer to the mail would replace its report."""
        return self.subagent is None

    def images_of(self, blocks: Iterable[Block]) -> list[Image]:
        return images_of(blocks) if self.threads.images else []

    def owns(self, hosts: Messages) -> bool:
        """Whether their mail is from this mailbox. A subagent may be given its parent's messages."""
        return not self.subagent or self.has_notes_in(hosts)

    def has_notes_in(self, hosts: Messages) -> bool:
        notes = (note for host in hosts for note in _notes.notes_in(host).values())
        return any(note["agent"] == self.mailbox.name for note in notes)

    def enter(self, begins_run: bool) -> None:
        """Before a take."""
        if self.subagent:
            self.subagent.open()
        elif begins_run and self.threads.boxes:
            sweep(self.threads.boxes, self.mailbox.name)

    def leave(self) -> None:
        """At the end of a run."""
        if self.subagent:
            self.subagent.close()

    def stop(self) -> None:
        """Ends a run whose last request may never have been sent."""
        delivery = self.delivery()
        # A take is what calls back a batch that an earlier node has left in flight.
        delivery.take(at="no_result")
        delivery.failed()
        delivery.stop()
