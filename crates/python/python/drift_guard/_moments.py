"""Moments that LangGraph and Pydantic AI report to a `Delivery` in the same way."""

from drift_guard._delivery import Delivery
from drift_guard._failures import statuses
from drift_guard._mailbox import despite_an_outage
from drift_guard._native import Block


def wake_blocks(delivery: Delivery, ends_with_result: bool) -> list[Block]:
    """Ends a run whose caller cannot be handed mail, and returns the blocks of an extra turn.

    That turn is in the user's role. A mailbox keeps all mail in tool results for a server that
    refuses that role after a result, so there the mail waits.
    """
    wake = delivery.end(hand_back=False).wake
    if wake and ends_with_result:
        with despite_an_outage(delivery.mailbox):
            if delivery.mailbox.status().policy["site"] == "tool_result_appendix":
                delivery.failed()
                return []
    return wake


def cut_short() -> Exception:
    """To report for a request that a model may have read. It has no HTTP status, as the real error
    may have even after the first output."""
    return EOFError("the answer did not arrive whole")


def report_unsent(delivery: Delivery, error: BaseException | None) -> None:
    """For a request that other code stopped, by raising `error` or by answering it itself."""
    if error is None:
        delivery.refused("a guard answered in the model's place")
    elif not isinstance(error, Exception):
        delivery.failed()
    elif any(status for status, _ in statuses(error)):
        # A summariser's outage is not the mail's fault.
        delivery.failed(error)
    else:
        delivery.refused(f"a guard raised {error!r}")
