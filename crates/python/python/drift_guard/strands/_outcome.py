"""Telling, from the events of one model call, whether the model has answered."""

from strands.middleware import ModelStopReason, TypedEvent
from strands.types.exceptions import ContextWindowOverflowException, ModelThrottledException

from drift_guard._delivery import Delivery
from drift_guard._moments import cut_short


class Outcome:
    def __init__(self, delivery: Delivery | None, is_cancelled: bool) -> None:
        """With no `delivery`, nothing is reported. A call that `is_cancelled` already is never sent."""
        self._delivery, self._is_sent = delivery, not is_cancelled
        self._has_output = self._is_redacted = False

    def is_the_answer(self, event: TypedEvent) -> bool:
        """Give it each event. One that ends the call with no answer is reported."""
        chunk = event.get("event", {})
        self._has_output |= "contentBlockDelta" in chunk or "contentBlockStart" in chunk
        self._is_redacted |= "redactUserContentMessage" in chunk.get("redactContent", {})
        if not isinstance(event, ModelStopReason):
            return False
        if self._is_blocked(event):
            if self._delivery:
                self._delivery.refused(f"the provider stopped the request: {event.stop_reason}")
            return False
        if event.stop_reason == "cancelled" or not event.message["content"]:
            self.failed(cut_short())
            return False
        return True

    def _is_blocked(self, stop: ModelStopReason) -> bool:
        """A guardrail that only masks or replaces the output has let the model read the request."""
        if stop.stop_reason == "guardrail_intervened" and not stop.usage["outputTokens"]:
            return True
        return self._is_redacted or stop.stop_reason in ("content_filtered", "refusal")

    def failed(self, error: BaseException) -> None:
        if not self._delivery:
            return
        is_blameless = isinstance(error, ContextWindowOverflowException | ModelThrottledException)
        if self._has_output:
            self._delivery.failed(cut_short())
        else:
            self._delivery.failed(error if self._is_sent and not is_blameless else None)
