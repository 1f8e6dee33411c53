"""One model call, with every try that middleware makes at it.

Its mail is in the agent's messages while the hooks run, and again once the model has answered.
"""

from collections.abc import AsyncGenerator, Sequence
from typing import cast

from strands import Agent
from strands.hooks import BeforeInvocationEvent
from strands.middleware import InvokeModelContext, MiddlewareNext, ModelStopReason, TypedEvent
from strands.types.content import Messages

from drift_guard._delivery import Delivery
from drift_guard._guards import new_mail
from drift_guard._moments import cut_short, report_unsent
from drift_guard._read_mail import notes_of
from drift_guard.strands import _guards, _messages
from drift_guard.strands._history import History
from drift_guard.strands._messages import Mail
from drift_guard.strands._outcome import Outcome

_TURNED_AWAY = "a hook or middleware of the agent removed the mail from the request"


class Step:
    def __init__(self, delivery: Delivery, history: History, images: bool) -> None:
        """Call it just after the mail was taken."""
        self._delivery, self._history, self._receipt = delivery, history, delivery.receipt
        found = zip(new_mail(delivery), notes_of(delivery), delivery.blocks, strict=True)
        self.mail = [
            Mail(block, note, {it.label: _messages.image_part(it) for it in taken.images if images})
            for block, note, taken in found
        ]
        # The user's mail that another member of a team has read.
        self.passed_on: Sequence[Mail] = ()
        self.was_read = self.has_mail_left_out = False
        self._was_tried = self._is_shown = False
        # The history as the hooks found it.
        self._before = _guards.Outline.of([])

    def show(self, history: Messages) -> None:
        self._before = _guards.Outline.of(history)
        if self.mail and not self.has_mail_left_out:
            _guards.show(history, self.mail)
            self._is_shown = True

    def hide(self, history: Messages) -> None:
        """Mail that has no answer must not be saved."""
        if self._is_shown:
            self._is_shown = False
            self._take_back(history, self.mail)

    def show_to_middleware(self, context: InvokeModelContext) -> InvokeModelContext:
        """The request is a copy of the history, so it has the mail unless that was hidden early."""
        if self._is_shown:
            self.hide(context.agent.messages)
        elif self.mail and not self.has_mail_left_out:
            _guards.show(context.messages, self.mail)
        return context

    def obey(self, guarded: BeforeInvocationEvent, mail: Sequence[Mail]) -> None:
        """Takes over what the guards of a prompt have made of `mail`."""
        if guarded.cancel:
            self._turn_away(f"a guard of the prompt stopped it: {guarded.cancel}")
        else:
            self._take_back(guarded.messages or [], mail)

    def _take_back(self, messages: Messages, shown: Sequence[Mail]) -> None:
        for mail in list(shown):
            found = _guards.take_out(messages, mail)
            if found.texts:
                self.mail[self.mail.index(mail)] = new = found.applied_to(mail)
                self._delivery.rewritten(mail.block.text, new.block.text)
            elif not self._before.was_compacted_to(messages):
                self._turn_away(_TURNED_AWAY)

    def _turn_away(self, reason: str) -> None:
        self.has_mail_left_out = True
        self._delivery.refused(reason)

    async def call(
        self, context: InvokeModelContext, send: MiddlewareNext[InvokeModelContext, TypedEvent]
    ) -> AsyncGenerator[TypedEvent, None]:
        """One try, with the mail whole and at its sites."""
        agent, messages = cast(Agent, context.agent), [it.copy() for it in context.messages]
        self._take_back(messages, self.mail)
        is_retry, self._was_tried = self._was_tried, True
        if is_retry and not self.was_read and not self.has_mail_left_out:
            await self._take_again()
        mail = [*self.passed_on, *([] if self.has_mail_left_out else self.mail)]
        if mail:
            _messages.place(messages, mail, context.dynamic_trailing_blocks)
        elif self.has_mail_left_out and (not messages or messages[-1]["role"] != "user"):
            yield _nothing_to_answer()
            return
        reports = not self.was_read and not self.has_mail_left_out
        if reports:
            self._delivery.sent([it.block.text for it in mail])
        outcome = Outcome(self._delivery if reports else None, agent.cancel_signal.is_set())
        try:
            async for event in send(context.replace(messages=messages)):
                if outcome.is_the_answer(event) and not self.was_read:
                    if mail:
                        await self._history.add(agent, mail, context.invocation_context)
                    self.was_read = True
                yield event
        except BaseException as error:
            if not self.was_read:
                outcome.failed(error)
            raise

    async def _take_again(self) -> None:
        if self._receipt:
            blocks = [(it.block.site, it.block.text) for it in self.mail]
            resumed = await self._delivery.resume_async(self._receipt, blocks)
            self.has_mail_left_out = resumed == "unread"

    def report_if_unsent(self, error: BaseException | None) -> None:
        """Other code has raised `error`, or has answered in the model's place."""
        if not self._was_tried:
            report_unsent(self._delivery, error)

    def close(self, history: Messages) -> None:
        """The answer is reported only now that a session has saved it, so a crash loses nothing."""
        self.hide(history)
        if self.was_read and not self.has_mail_left_out:
            self._delivery.answered()
        elif not self.was_read:
            self._delivery.failed(cut_short() if self._was_tried else None)


def _nothing_to_answer() -> ModelStopReason:
    """Ends a turn that was only for mail, as Strands ends one that a hook has denied."""
    return ModelStopReason(
        "end_turn",
        {"role": "assistant", "content": [{"text": _TURNED_AWAY}]},
        {"inputTokens": 0, "outputTokens": 0, "totalTokens": 0},
        {"latencyMs": 0},
    )
