"""One step of a run: a request, with every try at sending it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from agent_framework import ChatResponse, Message

from drift_guard._delivery import Delivery
from drift_guard._moments import cut_short, report_unsent
from drift_guard._native import Image
from drift_guard._read_mail import Note, notes_of
from drift_guard._tracked import TrackedBlock, track
from drift_guard.agent_framework import _messages, _notes


@dataclass(frozen=True)
class UsersMail:
    """A block of the user's that the model has read, as the guards left it."""

    text: str
    note: Note
    images: Sequence[Image]

    def add_to(self, messages: list[Message]) -> None:
        _messages.join(messages, self.text)
        _notes.note(messages, self.text, self.note)
        _messages.add_images(messages, self.images)


class Step:
    """Its mail stands between markers until the model has answered. Then it stays, in every list of
    messages that may be saved. If there is no answer, it is taken out of them."""

    def __init__(self, delivery: Delivery, images: bool) -> None:
        self._delivery, self._receipt = delivery, delivery.receipt or ""
        self._blocks = track(self._receipt, delivery.blocks)
        self._notes = notes_of(delivery)
        self._images_by_block = [block.images if images else [] for block in delivery.blocks]
        self._images = [image for images in self._images_by_block for image in images]
        self._lists: list[list[Message]] = []
        self._was_tried = self._is_under_way = self._has_mail = self._is_closed = False
        self.was_answered = self.was_read = False

    @property
    def is_being_read(self) -> bool:
        return self.was_read or (self._is_under_way and self._has_mail)

    @property
    def users_mail(self) -> list[UsersMail]:
        blocks = zip(self._blocks, self._notes, self._images_by_block, strict=True)
        mail = [UsersMail(it.text, note, images) for it, note, images in blocks if it.from_user]
        return mail if self.was_read else []

    def show(self, messages: list[Message]) -> None:
        """Adds the mail. The user's is in the user's role for now, where the guards look."""
        self.follow(messages)
        _messages.arrange(messages, self._blocks, lambda it: it.is_appendix and not it.from_user)
        _messages.add_images(messages, self._images)
        # A guard may put another result in its message, while a stream's updates keep this one.
        self.follow([Message(it.role, list(it.contents)) for it in _messages.newest(messages)])

    def follow(self, messages: list[Message]) -> None:
        """For a further list that has the mail, or copies of it."""
        if self._blocks and not any(messages is known for known in self._lists):
            self._lists.append(messages)

    async def sending(self, messages: Sequence[Message]) -> list[Message]:
        """The messages for one try, with the mail whole and at its sites."""
        request = [it for it in messages if it.contents or not _messages.is_mail(it.message_id)]
        is_retry, self._was_tried = self._was_tried, True
        if self._blocks and not self.was_read:
            request = [_messages.copied(message) for message in request]
            self._obey_the_guards(_messages.all_texts(request))
            pairs = [(block.site, block.text) for block in self._blocks]
            verdict = is_retry and await self._delivery.resume_async(self._receipt, pairs)
            self._has_mail = verdict != "unread"
            self._finish([request], self._has_mail)
        self._delivery.sent(_messages.all_texts(_messages.newest(request)))
        self._is_under_way = True
        return request

    def _obey_the_guards(self, texts: Sequence[str]) -> None:
        """A guard may have rewritten only one of a result's two texts."""
        for index, block in enumerate(self._blocks):
            if new := next(
                (it for it in map(block.found_in, texts) if it and it != block.text), ""
            ):
                self._delivery.rewritten(block.text, new)
                self._blocks[index] = replace(block, text=new)

    def as_read(self, messages: Sequence[Message]) -> list[Message]:
        """What an answer will leave of these, for a stream that has to tell it beforehand."""
        if self.was_read:
            return list(messages)
        copies = [_messages.copied(message) for message in messages]
        self._finish([copies], keeps_mail=True)
        return copies

    def answered(self, response: ChatResponse[Any]) -> None:
        if not self._ends_a_try():
            return
        has_output = _messages.has_output(_messages.contents(response.messages))
        if not has_output and response.finish_reason == "content_filter":
            self._delivery.refused("the provider's content filter stopped the request")
        elif not (has_output or response.finish_reason or response.continuation_token):
            # That is what the Responses client makes of an error after status 200.
            self._delivery.failed(cut_short())
        else:
            self.was_answered = True
            self._delivery.answered()
            if self._has_mail and not self.was_read:
                self.was_read = True
                self._finish(self._lists, keeps_mail=True)

    def failed(self, error: BaseException) -> None:
        if self._ends_a_try():
            self._delivery.failed(error)

    def _ends_a_try(self) -> bool:
        """False for a stream that is closed late, when the `Delivery` may be at a later step."""
        was_under_way, self._is_under_way = self._is_under_way, False
        return was_under_way

    def close(self, error: BaseException | None) -> None:
        if self._is_closed:
            return
        self._is_closed = True
        self.failed(cut_short())
        if not self._was_tried:
            report_unsent(self._delivery, error)
        self.withdraw()

    def withdraw(self) -> None:
        """Takes the mail out, unless it was read."""
        if not self.was_read:
            self._finish(self._lists, keeps_mail=False)

    def _finish(self, lists: Sequence[list[Message]], keeps_mail: bool) -> None:
        """The lists share contents, so the markers stay until all of them have the blocks."""
        for messages in lists:
            if keeps_mail:
                _messages.arrange(messages, self._blocks, lambda block: block.is_appendix)
            else:
                _messages.remove_images(messages, self._images)
        for messages in lists:
            for block, note in zip(self._blocks, self._notes, strict=True):
                _unmark(messages, block, note if keeps_mail else None)


def _unmark(messages: list[Message], block: TrackedBlock, note: Note | None) -> None:
    if note is None:
        _messages.edit(messages, block.marker.without_block)
    else:
        _notes.note(messages, block.marker.start, note)
        _messages.edit(messages, block.marker.without_markers)
