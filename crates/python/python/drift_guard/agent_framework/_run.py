"""One run of an agent: its turns, of which all but the first are wakes, and their steps."""

import copy
import functools
from typing import Any

from agent_framework import AgentContext, AgentResponse, Message, add_usage_details

from drift_guard._delivery import Delivery
from drift_guard._read_mail import NOTES_KEY
from drift_guard._tracked import holds
from drift_guard._types import At
from drift_guard.agent_framework import _messages
from drift_guard.agent_framework._step import Step, UsersMail

_HANDOFF_TOOL = "handoff_to_"


class Run:
    def __init__(self, delivery: Delivery, context: AgentContext, images: bool) -> None:
        self.delivery, self._context, self._images = delivery, context, images
        self.is_over = False
        self._step: Step | None = None
        self._was_answered = False
        self._responses: list[AgentResponse[Any]] = []
        # The input of the first turn, once a wake has taken its place.
        self._prompt: list[Message] | None = None
        # All that was read, and the part of it that is lost if this try at the turn fails.
        self._users_mail: list[UsersMail] = []
        self._unsaved: list[UsersMail] = []

    async def begin(self) -> None:
        """Mail joins the input here, so that the agent's further middleware sees it."""
        messages = self._context.messages
        if (self._context.options or {}).get("continuation_token"):
            return
        if _messages.ends_with_prompt(messages):
            await self._take_into([*messages[:-1], _messages.copied(messages[-1])], "prompt")
        elif not messages:
            await self._take_into([], "answer")

    async def _take_into(self, messages: list[Message], at: At) -> None:
        self._context.messages = messages
        (await self._take(at)).show(messages)

    async def _take(self, at: At) -> Step:
        await self.delivery.take_async(at)
        self._step = Step(self.delivery, self._images)
        return self._step

    async def open_step(self, request: list[Message]) -> Step:
        """Adds mail to the messages of a model call, unless its input has brought some."""
        has_results = any(message.role == "tool" for message in _messages.newest(request))
        if not has_results:
            self._unsaved.clear()
        if step := self._step:
            self._remove_look_alikes(request)
            step.follow(request)
        else:
            step = await self._take("tools" if _messages.last_result(request) else "no_result")
            self._remove_look_alikes(request)
            step.show(request)
        if self._is_the_input(request):
            # It is the input that will be saved, and other middleware may have replaced it.
            step.follow(self._context.messages)
        return step

    def _remove_look_alikes(self, request: list[Message]) -> None:
        if not self.delivery.mailbox._removes_look_alikes:
            return
        # A result has its text twice, which must count once.
        remove = functools.cache(self.delivery.remove_look_alikes)
        for content in _messages.contents(_messages.newest(request)):
            # One with notes has been seen, with its mail.
            if content.type == "function_result" and NOTES_KEY not in content.additional_properties:
                _messages.edit_content(content, remove)

    def _is_the_input(self, request: list[Message]) -> bool:
        given = {id(content) for content in _messages.contents(self._context.messages)}
        return any(
            id(content) in given for content in _messages.contents(_messages.newest(request))
        )

    def close_step(self, error: BaseException | None) -> None:
        step, self._step = self._step, None
        if step:
            step.close(error)
            self._was_answered = step.was_answered
            self._users_mail += step.users_mail
            given = "\n".join(_messages.all_texts(self._context.messages)) if step.was_read else ""
            self._unsaved += [mail for mail in step.users_mail if not holds(given, mail.text)]
        if error is not None:
            self._keep_for_a_retry()

    def _keep_for_a_retry(self) -> None:
        """Middleware that runs a failed turn again sends its prompt, so the user's mail joins it."""
        unsaved, self._unsaved = self._unsaved, []
        agent, session = self._context.agent, self._context.session
        saves_each_call = getattr(agent, "require_per_service_call_history_persistence", False)
        if unsaved and not (session and (saves_each_call or session.service_session_id)):
            messages = self._context.messages = list(map(_messages.copied, self._context.messages))
            for mail in unsaved:
                mail.add_to(messages)

    async def end_turn(self, response: AgentResponse[Any], can_wake: bool) -> bool:
        """Whether there is to be another turn. If so, its mail is now the context's input."""
        self.close_step(None)
        self._responses.append(response)
        self._unsaved.clear()
        if not (can_wake and self._was_answered and _is_an_answer(response)):
            return False
        if not (await self.delivery.end_async(hand_back=False)).wake:
            return False
        messages = self._context.messages
        self._prompt = messages if self._prompt is None else self._prompt
        await self._take_into(
            [] if self._context.session else [*messages, *response.messages], "answer"
        )
        return True

    def response(self) -> AgentResponse[Any] | None:
        """All the turns as one. It is without the user's mail as it is without the prompt, since
        its `text` is that of all its messages."""
        if not self._responses:
            return None
        *earlier, last = self._responses
        result, passed_on = copy.copy(last), list[Message]()
        # A handoff passes on the prompt and the responses, so there the mail has to be in these.
        for mail in self._users_mail if self._can_hand_off() else []:
            mail.add_to(passed_on)
        messages = (message for response in self._responses for message in response.messages)
        result.messages = passed_on + [
            it for it in messages if not _messages.is_mail(it.message_id)
        ]
        for usage in filter(None, (response.usage_details for response in earlier)):
            result.usage_details = add_usage_details(result.usage_details, usage)
        return result

    def _can_hand_off(self) -> bool:
        tools = getattr(self._context.agent, "default_options", {}).get("tools") or []
        return any(str(getattr(tool, "name", "")).startswith(_HANDOFF_TOOL) for tool in tools)

    def close(self, error: BaseException | None) -> None:
        if self.is_over:
            return
        self.is_over = True
        self.close_step(error)
        self.delivery.stop()
        if self._prompt is not None:
            self._context.messages = self._prompt


def _is_an_answer(response: AgentResponse[Any]) -> bool:
    """Not a pause for an approval or a background response, and not an end on a tool."""
    if response.user_input_requests or response.continuation_token or not response.messages:
        return False
    last = response.messages[-1]
    calls = [it for it in last.contents if it.type == "function_call" and not it.informational_only]
    return last.role == "assistant" and not calls
