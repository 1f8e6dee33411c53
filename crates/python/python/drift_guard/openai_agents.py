"""OpenAI Agents SDK: a `RunConfig` whose `call_model_input_filter` delivers mail.

The SDK forgets a filter's edit after one request, so the mailbox records where each block went,
and each request gets them all back.
"""

import inspect
from collections.abc import Iterable
from dataclasses import replace
from types import TracebackType
from typing import Any

from agents import Agent, RunConfig
from agents.run import CallModelData, ModelInputData

from drift_guard import _json
from drift_guard._asyncio import offload
from drift_guard._mailbox import Mailbox, despite_an_outage
from drift_guard._native import PutBack, Staged

__all__ = ["DriftGuardRun"]

_PROMPT = "drift_guard_prompt"


class DriftGuardRun:
    """A context manager around one run, for `with` or `async with`. It gives the `RunConfig`.

    Mail goes to `agents` and to those that they hand off to, never to an agent that runs as a
    tool. `run_config` is a config of your own to start from. If one mailbox serves several
    conversations, name each with `conversation`.
    """

    def __init__(
        self,
        mailbox: Mailbox,
        agent: Agent[Any],
        *agents: Agent[Any],
        run_config: RunConfig | None = None,
        conversation: str = "",
    ) -> None:
        self._mailbox = mailbox
        self._readers = _with_handoffs([agent, *agents])
        self._config = run_config or RunConfig()
        self._put_back = PutBack(mailbox, f"openai-agents:{conversation}", "openai-responses")
        # The SDK tells a filter nothing of a request's fate: the next request, or the end of the
        # `with` block, shows that the model has answered this one.
        self._unanswered: Staged | None = None
        self._inside = False

    def __enter__(self) -> RunConfig:
        self._inside = True
        return replace(self._config, call_model_input_filter=self._filter)

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._inside = False
        self._end_loan(keep=kind is None)

    async def __aenter__(self) -> RunConfig:
        return self.__enter__()

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        await offload(self._mailbox, lambda: self.__exit__(kind, error, traceback))

    async def _filter(self, data: CallModelData[Any]) -> ModelInputData:
        request = data.model_data
        if own_filter := self._config.call_model_input_filter:
            filtered = own_filter(data)
            request = await filtered if inspect.isawaitable(filtered) else filtered
        # An agent that runs as a tool inherits this config.
        if data.agent.name not in self._readers:
            return request
        staged = await offload(self._mailbox, lambda: self._stage(request.input), Staged.release)
        return replace(request, input=_edited(request.input, staged))

    def _stage(self, items: list[Any]) -> Staged:
        self._end_loan(keep=True)
        if all(item.get("role") in ("user", "system", "developer") for item in items):
            # A new conversation, which must not get an old one's mail for having its prompt.
            with despite_an_outage(self._mailbox):
                self._put_back.forget()
        staged = self._unanswered = self._put_back.stage(_json.dumps(items))
        if not self._inside:
            self._end_loan(keep=True)
        return staged

    def _end_loan(self, *, keep: bool) -> None:
        staged, self._unanswered = self._unanswered, None
        if staged is not None:
            (Staged.commit if keep else Staged.release)(staged)


def _edited(items: list[Any], staged: Staged) -> list[Any]:
    """`items` with their mail, where that for a prompt is a message of its own.

    With `previous_response_id`, the SDK takes a prompt that was edited for one that has yet to be
    sent, and sends it again. So the edits are made on a blank that stands in for each prompt.
    """
    blanks = [
        {_PROMPT: item, "content": item["content"][:0]} if item.get("role") == "user" else item
        for item in items
    ]
    edited = []
    for item in _json.edited(blanks, staged.edits):
        edited.append(item.get(_PROMPT, item))
        if _PROMPT in item and (mail := item["content"]):
            mail = mail.lstrip() if isinstance(mail, str) else mail
            edited.append({"role": "user", "content": mail})
    return edited


def _with_handoffs(agents: Iterable[Agent[Any]]) -> set[str]:
    """The names of `agents` and of all that a run can pass to from them."""
    names, seen, waiting = set(), set(), list(agents)
    while waiting:
        agent = waiting.pop()
        if id(agent) not in seen:
            seen.add(id(agent))
            names.add(agent.name)
            names.update(h.agent_name for h in agent.handoffs if not isinstance(h, Agent))
            waiting += [h for h in agent.handoffs if isinstance(h, Agent)]
    return names
