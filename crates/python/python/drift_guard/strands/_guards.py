"""Showing new mail to the agent's hooks and middleware, and reading what they have made of it.

A block is shown as a text of its own in the user's turn, and is put in its real place afterwards.
So a hook that shortens tool results cannot cut it, and a hook that rewrites prompts does rewrite it.
"""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from strands.hooks import BeforeInvocationEvent, BeforeModelCallEvent
from strands.types.content import ContentBlock, Messages

from drift_guard.strands._messages import Mail, text_of, users_turn, with_text


@dataclass
class Found:
    """What has become of one block that was shown."""

    texts: list[str] = field(default_factory=list)
    images: dict[str, ContentBlock] = field(default_factory=dict)

    def applied_to(self, mail: Mail) -> Mail:
        """A block that was cut short stays as it was."""
        return replace(mail, block=mail.block.as_in(self.texts), images=self.images)


@dataclass(frozen=True)
class Outline:
    """Enough of a history to tell whether its last turn was later cut to save room, or by a guard."""

    length: int
    last_id: str | None
    offloaded: int

    @classmethod
    def of(cls, messages: Messages) -> "Outline":
        if not messages:
            return cls(0, None, 0)
        offloaded = sum("offloaded" in part for part in messages[-1]["content"])
        return cls(len(messages), messages[-1].get("tracking_id"), offloaded)

    def was_compacted_to(self, messages: Messages) -> bool:
        now = Outline.of(messages)
        has_the_turn = any(it.get("tracking_id") == self.last_id for it in messages)
        return now.offloaded > self.offloaded or (now.length < self.length and not has_the_turn)


def as_parts(mail: Sequence[Mail]) -> list[ContentBlock]:
    return [part for it in mail for part in (ContentBlock(text=it.block.marked), *it.image_parts)]


def show(messages: Messages, mail: Sequence[Mail]) -> None:
    host = users_turn(messages)
    host["content"] = [*host["content"], *as_parts(mail)]


def take_out(messages: Messages, mail: Mail) -> Found:
    """Removes a block that was shown, and a message that held nothing else."""
    found = Found()
    for index, message in reversed(list(enumerate(messages))):
        content = _without(message["content"], mail, found, is_last=index == len(messages) - 1)
        if content == message["content"]:
            continue
        message["content"] = content
        if all("injected" in part for part in content):
            del messages[index]
    return found


def _without(
    content: Sequence[ContentBlock], mail: Mail, found: Found, is_last: bool
) -> list[ContentBlock]:
    marker, kept, label = mail.block.marker, list[ContentBlock](), None
    # An earlier message may hold the same image, if this is a repeat.
    has_block = any(marker.is_in(text_of(part) or "") for part in content)
    labels = mail.images if has_block or is_last else {}
    for part in content:
        text = text_of(part) or ""
        if label and "image" in part:
            found.images[label] = part
        elif marker.is_in(text):
            found.texts.append(text)
            # A hook may have joined it to the prompt. What a preview adds is about the block.
            is_preview = "offloaded" in part and part["offloaded"]["method"] == "truncate"
            if (rest := marker.without_block(text)).strip() and not is_preview:
                kept.append(with_text(part, rest))
        elif text not in labels:
            kept.append(part)
        label = text if text in labels else None
    return kept


async def ask_prompt_guards(
    step: BeforeModelCallEvent, mail: Sequence[Mail], with_hooks: bool
) -> BeforeInvocationEvent:
    """Calls the code that has checked the user's prompt, with `mail` as the prompt."""
    event = BeforeInvocationEvent(
        agent=step.agent,
        invocation_state={**step.invocation_state},
        invocation_context=step.invocation_context,
        messages=[{"role": "user", "content": as_parts(mail)}],
    )
    for callback in list(step.agent.hooks.get_callbacks_for(event)):
        module = getattr(callback, "__module__", None) or ""
        # Strands' own hooks guard nothing, and would take this for the start of a run.
        is_users = not module.startswith(("strands.", "drift_guard."))
        is_guard = module.startswith("strands.interventions.") or (with_hooks and is_users)
        if is_guard and inspect.isawaitable(result := callback(event)):
            await result
    return event
