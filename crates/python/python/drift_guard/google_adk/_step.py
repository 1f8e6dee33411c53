"""One step of a run: a request, from ADK's callbacks to every try at sending it."""

from collections.abc import Callable, Sequence

from google.adk.agents import InvocationContext
from google.adk.agents.invocation_context import LlmCallsLimitExceededError
from google.adk.events import Event
from google.adk.models.llm_request import LlmRequest
from google.adk.platform.time import get_time
from google.genai.types import Content, Part

from drift_guard._delivery import Delivery
from drift_guard._moments import report_unsent
from drift_guard._read_mail import Note, notes_of
from drift_guard._tracked import TrackedBlock, track
from drift_guard._types import At
from drift_guard.google_adk import _contents, _session


class Step:
    """The callbacks see its mail between markers. When the model is called, the mail is taken out
    again, with their changes, and put at its sites."""

    def __init__(self, delivery: Delivery, context: InvocationContext, request: LlmRequest) -> None:
        self.context, self.request = context, request
        self._delivery: Delivery | None = delivery
        self._result_id = _session.id_of_last_result(context.session.events, request.contents)
        self._receipt = ""
        self._blocks: list[TrackedBlock] = []
        self._notes: list[Note] = []
        self._images: list[Part] = []
        # For the try under way: the contents without mail, and what to save once it is answered.
        self._unmailed: list[Content] = []
        self._event: Event | None = None
        self.was_tried = self.is_calling = self.is_over = False

    async def show_mail(self, has_prompt: bool, is_first: bool, images: bool) -> None:
        """Takes the mail, and puts it where the callbacks look."""
        assert self._delivery
        blocks = await self._delivery.take_async(self._boundary(has_prompt, is_first))
        self._receipt, self._notes = self._delivery.receipt or "", notes_of(self._delivery)
        for block, tracked in zip(blocks, track(self._receipt, blocks), strict=True):
            parts = _contents.image_parts(block.images if images else [])
            if not (checked := await self._as_prompt(tracked, parts)):
                return self._refuse("a plugin replaced it in on_user_message_callback")
            self._blocks.append(checked[0])
            self._images += checked[1]
        # Guards on the input do not look for the user in a tool's result.
        in_result = [it for it in self._blocks if it.is_appendix and not it.from_user]
        self._place(in_result, lambda block: block.marked)

    def _boundary(self, has_prompt: bool, is_first: bool) -> At:
        if has_prompt:
            return "prompt"
        if self._result_id:
            return "tools"
        return "answer" if is_first and not _contents.news(self.request.contents) else "no_result"

    async def _as_prompt(
        self, block: TrackedBlock, images: list[Part]
    ) -> tuple[TrackedBlock, list[Part]] | None:
        """What the plugins that guard a prompt leave of the user's mail."""
        if not block.from_user:
            return block, images
        message = Content(role="user", parts=[Part(text=block.marked), *images])
        new = await self.context.plugin_manager.run_on_user_message_callback(
            user_message=message, invocation_context=self.context
        )
        rest, images = _contents.pop_images([new or message], images)
        texts = _contents.texts(rest)
        return (self._as_in(block, texts), images) if any(map(block.marker.is_in, texts)) else None

    def _as_in(self, block: TrackedBlock, texts: Sequence[str]) -> TrackedBlock:
        assert self._delivery
        new = block.as_in(texts)
        self._delivery.rewritten(block.text, new.text)
        return new

    def _refuse(self, reason: str) -> None:
        """The request goes on without the mail, and nothing more is reported of it."""
        assert self._delivery
        self._delivery.refused(reason)
        self._delivery, self._blocks, self._images = None, [], []

    def _place(
        self, in_result: Sequence[TrackedBlock], text: Callable[[TrackedBlock], str]
    ) -> Content | None:
        """Returns the part of the mail that is in the user's role."""
        contents = self.request.contents
        for block in in_result:
            contents = _contents.with_appendix(contents, text(block))
        turn = _contents.turn(
            [text(it) for it in self._blocks if it not in in_result], self._images
        )
        self.request.contents = _contents.with_turn(contents, turn)
        return turn

    def _take_back(self) -> None:
        contents, self._images = _contents.pop_images(self.request.contents, self._images)
        texts = _contents.texts(contents)
        for block in self._blocks:
            contents = _contents.edited(contents, block.marker.without_block)
        self.request.contents = contents
        self._blocks = [self._as_in(block, texts) for block in self._blocks]
        # Results are cleared to save room, but a guard is what takes a user's message away.
        spoken = [it for it in self._blocks if it.from_user or not it.is_appendix]
        if not all(any(map(block.marker.is_in, texts)) for block in spoken):
            self._refuse("a callback removed it from the request")

    async def sending(self) -> None:
        """Gives the request its mail for one try, whole and at its sites."""
        is_retry, self.was_tried = self.was_tried, True
        if self._blocks and not is_retry:
            self._take_back()
        if not self._delivery:
            return
        if self._blocks and is_retry:
            pairs = [(block.site, block.text) for block in self._blocks]
            if await self._delivery.resume_async(self._receipt, pairs) != "taken":
                self._blocks, self._images = [], []
        self._unmailed, self._event = list(self.request.contents), None
        if self._blocks:
            result_id = self._result_id if _contents.last_result(self._unmailed) else None
            in_result = [block for block in self._blocks if block.is_appendix and result_id]
            turn = self._place(in_result, lambda block: block.text)
            text = "\n".join(block.text for block in in_result)
            appendix = (result_id, text) if result_id and text else None
            notes = zip(self._notes, (block.text for block in self._blocks), strict=True)
            self._event = _session.mail_event(self.context, turn, appendix, notes)
        self._delivery.sent(_contents.texts(_contents.news(self.request.contents)))

    async def answered(self) -> None:
        """Saves first, so that a crash in between repeats the mail and does not lose it."""
        if self._event:
            event = self._event.model_copy(update={"timestamp": get_time()})
            await self.context.session_service.append_event(self.context.session, event)
        if self._delivery:
            self._delivery.answered()
        self.is_over = True

    def failed(self, error: BaseException | str) -> None:
        """`error` is an exception, or the reason of a provider's filter. A callback that sends the
        request again, in a way that is not seen here, must not send mail that is pending."""
        if self._event:
            self.request.contents, self._event = self._unmailed, None
        if self._delivery and isinstance(error, str):
            self._delivery.refused(error)
        elif self._delivery and isinstance(error, BaseException):
            self._delivery.failed(error)

    def close(self, error: BaseException | None) -> None:
        """`error` is what ended the step, if anything did but a callback's own answer."""
        if self._delivery and not self.was_tried:
            if isinstance(error, LlmCallsLimitExceededError):
                self._delivery.failed()
            else:
                report_unsent(self._delivery, error)
        self.is_over = True
