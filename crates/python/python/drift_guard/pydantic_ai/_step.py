"""One step of a run: a request, with every try at sending it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse, ToolReturnPart

from drift_guard._delivery import Delivery
from drift_guard._images import images_of
from drift_guard._moments import report_unsent
from drift_guard._native import Block
from drift_guard._read_mail import notes_of
from drift_guard._tracked import RECEIPT_KEY, Marker, TrackedBlock, split_at_block, track
from drift_guard.pydantic_ai import _notes, _parts


class Step:
    """It edits the history's requests in place, since the reader of a stream is given a copy of
    the list before the step is over."""

    def __init__(
        self, delivery: Delivery, blocks: Sequence[Block], request: ModelRequest, images: bool
    ) -> None:
        self.delivery = delivery
        # The run's whole history, once the request has entered it.
        self.history: list[ModelMessage] = [request]
        self._receipt = delivery.receipt if blocks else None
        self._blocks = track(self._receipt, blocks) if self._receipt else []
        self._notes = notes_of(delivery)
        if not any(_notes.has_note(request, part) for part in request.parts):
            request.parts = _parts.without_look_alikes(request.parts, delivery)
        self._last_result = _parts.last_result(request.parts)
        self._was_tried = self._was_read = False
        self._goes_with_mail = bool(blocks)
        if self._receipt:
            # Guards on the input read only the user's parts.
            request.parts = _parts.arranged(
                request.parts, self._blocks, lambda block: block.is_appendix and not block.from_user
            )
            request.parts = _parts.with_images(request.parts, images_of(blocks) if images else [])
            request.metadata = {**(request.metadata or {}), RECEIPT_KEY: self._receipt}
            _notes.note(request, self._receipt, self._notes)

    async def sending(self, messages: list[ModelMessage]) -> list[ModelMessage]:
        """The messages for one try, with the mail whole and at its sites."""
        messages = [replace(m) if isinstance(m, ModelRequest) else m for m in messages]
        is_retry, self._was_tried = self._was_tried, True
        if self._receipt:
            taken, self._blocks = self._blocks, self._blocks_as_in(messages)
            for before, after in zip(taken, self._blocks, strict=True):
                self.delivery.rewritten(before.text, after.text)
            if is_retry:
                pairs = [(block.site, block.text) for block in self._blocks]
                verdict = await self.delivery.resume_async(self._receipt, pairs)
                self._goes_with_mail = verdict != "unread"
            self._finish(messages, self._blocks if self._goes_with_mail else [])
        requests = _requests(messages)
        if mail := _parts.mail_after_feedback(_requests(self.history), _notes.has_note):
            for request in requests:
                request.parts = _parts.joined_to_feedback(request.parts, mail)
        self.delivery.sent(_parts.texts(requests[-1].parts))
        return messages

    def _blocks_as_in(self, messages: Sequence[ModelMessage]) -> list[TrackedBlock]:
        texts = _parts.texts(part for request in _requests(messages) for part in request.parts)
        return [block.as_in(texts) for block in self._blocks]

    def answered(self, response: ModelResponse) -> None:
        # Some providers' refusals reach us as an empty response.
        if not response.parts and response.finish_reason == "content_filter":
            self.delivery.refused("the provider's content filter stopped the request")
        else:
            self._was_read |= self._goes_with_mail
            self.delivery.answered()

    def close(self, error: BaseException | None) -> None:
        """Leaves the mail in the history if it was read, and takes it out if not."""
        if not self._was_tried:
            report_unsent(self.delivery, error)
        if self._receipt:
            self._finish(self.history, self._blocks_as_in(self.history) if self._was_read else [])

    def _finish(self, messages: list[ModelMessage], blocks: Sequence[TrackedBlock]) -> None:
        """Leaves `blocks` in the last request, and no other trace of the batch."""
        assert self._receipt
        requests = _requests(messages)
        for request in requests:
            edit, had_parts = Marker.without_block, bool(request.parts)
            if blocks and request is requests[-1]:
                request.parts = _parts.arranged(request.parts, blocks, lambda b: b.is_appendix)
                edit = Marker.without_markers
                _notes.note(request, self._receipt, self._notes)
            elif _is_touched(request, self._receipt):
                _cut_all_but_the_text(request, self._receipt, keeps_images=bool(blocks))
            _edit(request, self._receipt, edit)
            request.parts = [self._restored(part) for part in request.parts]
            if had_parts and not request.parts:
                messages[:] = [message for message in messages if message is not request]

    def _restored(self, part: _parts.Part) -> _parts.Part:
        """A structured result was turned into text to carry the mail."""
        old = self._last_result
        if not (old and isinstance(part, ToolReturnPart) and part.tool_call_id == old.tool_call_id):
            return part
        content: Any = old.content
        is_unchanged = part.content == old.model_response_str(wrap_if_error=False)
        return replace(part, content=content) if is_unchanged else part


def settled(request: ModelRequest, was_read: bool) -> ModelRequest:
    """For a request that was saved before its step was over."""
    request, receipt = replace(request), receipt_of(request)
    assert receipt
    texts = _parts.texts(request.parts)
    if not was_read and not any(m.is_in(text) for m in Marker.all_of(receipt) for text in texts):
        # Version 0.1.0 left no markers.
        request.parts = _parts.edited(request.parts, lambda text: split_at_block(text)[0])
    if not was_read:
        _cut_all_but_the_text(request, receipt, keeps_images=False)
    _edit(request, receipt, Marker.without_markers if was_read else Marker.without_block)
    return request


def receipt_of(message: ModelMessage) -> str | None:
    return (message.metadata or {}).get(RECEIPT_KEY)


def _is_touched(request: ModelRequest, receipt: str) -> bool:
    """Pydantic AI drops the metadata of two requests that it merges."""
    texts, markers = _parts.texts(request.parts), Marker.all_of(receipt)
    return receipt_of(request) == receipt or any(m.is_in(text) for m in markers for text in texts)


def _cut_all_but_the_text(request: ModelRequest, receipt: str, keeps_images: bool) -> None:
    if not keeps_images:
        request.parts = _parts.without_images(request.parts)
    _notes.note(request, receipt, [])


def _edit(request: ModelRequest, receipt: str, edit: Callable[[Marker, str], str]) -> None:
    first, second = Marker.all_of(receipt)
    request.parts = _parts.edited(request.parts, lambda text: edit(second, edit(first, text)))
    if request.metadata and receipt_of(request) == receipt:
        request.metadata = {k: v for k, v in request.metadata.items() if k != RECEIPT_KEY} or None


def _requests(messages: Sequence[ModelMessage]) -> list[ModelRequest]:
    return [message for message in messages if isinstance(message, ModelRequest)]
