"""CrewAI: hooks that deliver mail before an agent's model calls."""

from __future__ import annotations

from types import TracebackType
from typing import TYPE_CHECKING, Any

from crewai.agents.agent_builder.base_agent import BaseAgent
from crewai.hooks import (
    LLMCallHookContext,
    ToolCallHookContext,
    register_after_llm_call_hook,
    register_before_llm_call_hook,
    register_before_tool_call_hook,
    unregister_after_llm_call_hook,
    unregister_before_llm_call_hook,
    unregister_before_tool_call_hook,
)
from crewai.utilities.types import LLMMessage

from drift_guard._mailbox import Mailbox, despite_an_outage
from drift_guard._native import Batch, Block

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = ["DriftGuardHooks"]


class DriftGuardHooks:
    """Delivers `mailbox`'s mail to `agent`, from now until `close` or the end of a `with` block.

    `agent` may be a role instead, which also matches the copies that `kickoff_for_each` makes.
    """

    def __init__(self, mailbox: Mailbox, agent: BaseAgent | str) -> None:
        self._mailbox, self._agent, self._open = mailbox, agent, True
        # The batch that the model has yet to answer, and the last message that holds it.
        self._unanswered: tuple[Batch, LLMMessage] | None = None
        register_before_llm_call_hook(self._deliver)
        register_after_llm_call_hook(self._commit)
        # An answer that calls tools does not fire the hook above.
        register_before_tool_call_hook(self._commit)
        # An agent that has run before keeps its executor, with the hooks of that time.
        if executor := getattr(agent, "agent_executor", None):
            executor.before_llm_call_hooks.append(self._deliver)
            executor.after_llm_call_hooks.append(self._commit)

    def close(self) -> None:
        """Removes the hooks. Mail that the model has not answered is pending again."""
        self._open = False
        unregister_before_llm_call_hook(self._deliver)
        unregister_after_llm_call_hook(self._commit)
        unregister_before_tool_call_hook(self._commit)
        self._end_loan(keep=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.close()

    def _is_ours(self, context: LLMCallHookContext | ToolCallHookContext) -> bool:
        # Hooks are process-wide. A call with no executor, such as a summary, is no step of the run.
        agent: Any = context.agent
        if not self._open or agent is None or getattr(context, "executor", True) is None:
            return False
        if isinstance(self._agent, str):
            return bool(agent.role.strip() == self._agent.strip())
        return agent is self._agent

    def _deliver(self, context: LLMCallHookContext) -> None:
        if not self._is_ours(context) or not context.messages:
            return
        messages = context.messages
        if unanswered := self._unanswered:
            # After a failure CrewAI starts the task again, with a new transcript.
            self._end_loan(keep=any(message is unanswered[1] for message in messages))
        with despite_an_outage(self._mailbox):
            if batch := self._mailbox.take(tool_result=messages[-1]["role"] == "tool"):
                for block in batch.blocks:
                    _place(block, messages)
                self._unanswered = batch, messages[-1]

    def _commit(self, context: LLMCallHookContext | ToolCallHookContext) -> None:
        if self._is_ours(context):
            self._end_loan(keep=True)

    def _end_loan(self, *, keep: bool) -> None:
        unanswered, self._unanswered = self._unanswered, None
        if unanswered:
            with despite_an_outage(self._mailbox):
                (Batch.commit if keep else Batch.release)(unanswered[0])


def _place(block: Block, messages: list[LLMMessage]) -> None:
    content = messages[-1]["content"] or ""
    if block.site != "tool_result_appendix":
        messages.append({"role": "user", "content": block.text})
    elif isinstance(content, str):
        messages[-1] = {**messages[-1], "content": block.append_to(content)}
    else:
        messages[-1] = {**messages[-1], "content": [*content, {"type": "text", "text": block.text}]}
