"""Mail in a session, and `split_mail`, which reads it.

ADK cannot edit a saved event, so mail is saved only once the model has begun to answer it, as an event
of its own. What went in the user's role is that event's content. What went in a tool's result is in its
metadata, and each run puts it back in its own copy of the session, from which ADK builds requests,
summaries and what another agent is told.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

from google.adk.agents import InvocationContext
from google.adk.events import Event
from google.genai.types import Content, Part

from drift_guard._images import without_images
from drift_guard._read_mail import Note, ReadMail, is_of_bare_words, located, split
from drift_guard.google_adk import _contents

_KEY = "drift_guard"


def mail_event(
    context: InvocationContext,
    turn: Content | None,
    appendix: tuple[str, str] | None,
    notes: Iterable[tuple[Note, str]],
) -> Event:
    """`appendix` is the id of a result's event and the text for it. Each note comes with its block."""
    record: dict[str, Any] = {"result": appendix[0], "appendix": appendix[1]} if appendix else {}
    texts = _texts(record, turn)
    record["notes"] = [found for note, block in notes if (found := located(note, texts, block))]
    return Event(
        invocation_id=context.invocation_id,
        author="user",
        isolation_scope=context.isolation_scope,
        content=turn,
        custom_metadata={_KEY: record},
    )


def _record(event: Event) -> dict[str, Any]:
    return dict((event.custom_metadata or {}).get(_KEY, {}))


def _texts(record: dict[str, Any], turn: Content | None) -> list[str]:
    parts = without_images(turn.parts or [], lambda part: part.text) if turn else []
    return [record.get("appendix", ""), *(part.text or "" for part in parts)]


def has_new_prompt(context: InvocationContext) -> bool:
    """For a run that is about to start."""
    return any(
        event.invocation_id == context.invocation_id and event.author == "user" and event.content
        for event in context.session.events[-1:]
        if not event.get_function_responses() and not _record(event)
    )


def id_of_last_result(events: Sequence[Event], contents: Sequence[Content]) -> str | None:
    """The id of the event that ends with the result that the model is about to read."""
    if result := _contents.last_result(contents):
        for event in reversed(events):
            own = _contents.last_result([event.content]) if event.content else None
            if own and _gist([own]) == _gist([result]):
                return event.id
    return None


def _gist(parts: Iterable[Part] | None) -> list[object]:
    """What an event's parts have in common with their copy in a request, which may have no ids."""
    return [
        (
            part.text,
            (call := part.function_call) and (call.name, call.args),
            (result := part.function_response) and (result.name, result.response),
        )
        for part in parts or []
    ]


class View:
    """One run's copy of a session's events."""

    def __init__(self) -> None:
        # By id, as they were saved, the events that this has replaced.
        self._saved: dict[str, Event] = {}

    def show_mail(self, events: list[Event], *, hide_turns: bool = False) -> None:
        """Puts mail back in its results. An agent that sees only its current turn would take mail in
        the user's role for the start of a new one, so for it `hide_turns` leaves that to `restored`."""
        saved = self._as_saved(events)
        shown = {event.id: event for event in saved}
        for event in saved:
            if not (record := _record(event)):
                continue
            host = shown.get(record.get("result", ""))
            if host and host.content and host.get_function_responses():
                [content] = _contents.with_appendix([host.content], record["appendix"])
                shown[host.id] = host.model_copy(update={"content": content})
            # A service may hand out this very list again, and the appendix must not go in twice.
            done = {**(event.custom_metadata or {}), _KEY: {**record, "result": ""}}
            update = {"custom_metadata": done, "content": None if hide_turns else event.content}
            shown[event.id] = event.model_copy(update=update)
        self._saved = {event.id: event for event in saved if shown[event.id] is not event}
        events[:] = [shown[it.id] if it.id in self._saved else it for it in saved]

    def _as_saved(self, events: Iterable[Event]) -> list[Event]:
        return [self._saved.get(event.id, event) for event in events]

    def restored(
        self, events: Sequence[Event], contents: Sequence[Content], *, hide_turns: bool
    ) -> list[Content]:
        """A request's contents, with the earlier mail in the user's role as the model first read it."""
        saved = [event for event in self._as_saved(events) if event.content]
        mail = {text for event in saved if _record(event) for text in _texts_of(event)}
        result: list[Content] = []
        for content in _with_hidden_turns(saved, contents) if hide_turns else contents:
            if content.role == "user" and content.parts and content.parts[0].text in mail:
                result = _contents.with_turn(result, content)
            else:
                result.append(content)
        return result


def _texts_of(event: Event) -> list[str]:
    return _contents.texts([event.content] if event.content else [])


def _with_hidden_turns(events: Sequence[Event], contents: Sequence[Content]) -> list[Content]:
    """Each goes before its answer, if the request has that."""
    result = list(contents)
    gists = [_gist(event.content.parts if event.content else None) for event in events]
    for index, (mail, _) in enumerate(pairwise(events)):
        if not (_record(mail) and mail.content):
            continue
        answer = gists[index + 1]
        places = [
            n for n, it in enumerate(result) if it.role == "model" and _gist(it.parts) == answer
        ]
        # The model may have said the same again since.
        if (copies := gists[index + 1 :].count(answer)) <= len(places):
            result.insert(places[-copies], mail.content)
    return result


def split_mail(events: Iterable[Event]) -> list[Event | ReadMail]:
    """A session's events for a chat UI, with a `ReadMail` for each message where the model read it.

    An event whose mail a guard has rewritten out of shape stays as it is. So does one with the
    user's bare words.
    """
    result: list[Event | ReadMail] = []
    for event in events:
        record = _record(event)
        rest, mail = split(_texts(record, event.content), record["notes"]) if record else ([], [])
        if record and not any(rest):
            result += mail
        elif record and not rest[0] and any(map(is_of_bare_words, record["notes"])):
            result += [*mail, event]
        else:
            result.append(event)
    return result
