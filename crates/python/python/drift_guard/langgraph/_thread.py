"""Which mailbox a node reads."""

from dataclasses import dataclass

from langchain_core.runnables import RunnableConfig

from drift_guard._delivery import Delivery
from drift_guard._mailbox import Mailbox, Mailboxes


@dataclass(frozen=True)
class Thread:
    mailbox: Mailbox
    id: str

    @classmethod
    def of(
        cls, mail: Mailbox | Mailboxes, config: RunnableConfig, in_subgraph: bool
    ) -> "Thread | None":
        """None in a subgraph that leaves the mail to its parent."""
        configurable = config.get("configurable", {})
        thread_id = configurable.get("thread_id")
        if isinstance(mail, Mailboxes) and thread_id is None:
            raise ValueError(
                "drift-guard keeps a mailbox for each thread, and this run has no thread_id: "
                'pass config={"configurable": {"thread_id": ...}}, or use a single Mailbox'
            )
        if "|" in configurable.get("checkpoint_ns", "") and not in_subgraph:
            return None
        name = "" if thread_id is None else str(thread_id)
        return cls(mail if isinstance(mail, Mailbox) else mail[name], name)

    def delivery(self) -> Delivery:
        """Each node has its own, since the next may run in another process."""
        return Delivery(self.mailbox, conversation=f"langgraph:{self.id}")

    def stop(self) -> None:
        """Ends a run whose last request may never have been sent."""
        delivery = self.delivery()
        # A take is what calls back a batch that an earlier node has left in flight.
        delivery.take(at="no_result")
        delivery.failed()
        delivery.stop()
