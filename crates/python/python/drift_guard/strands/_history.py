"""Adding mail that the model has answered to an agent's messages, and to its saved session."""

import asyncio
from collections.abc import Sequence

from strands import Agent
from strands.agent import InvocationContext
from strands.hooks import MessageAddedEvent
from strands.session import SnapshotSessionManager
from strands.types.content import Message

from drift_guard.strands import _messages, _notes
from drift_guard.strands._messages import Mail


class History:
    """One agent's."""

    def __init__(self) -> None:
        # The newest message that a session manager has been given, or has restored.
        self.last_saved: Message | None = None

    async def add(
        self, agent: Agent, mail: Sequence[Mail], context: InvocationContext | None
    ) -> None:
        """Call it before the answer is added."""
        edited = [*agent.messages[:-1], *(it.copy() for it in agent.messages[-1:])]
        _messages.place(edited, mail)
        _notes.note(host := edited[-1], mail)
        if len(edited) > len(agent.messages):
            agent.messages.append(host)
            added = MessageAddedEvent(agent=agent, message=host, invocation_context=context)
            await agent.hooks.invoke_callbacks_async(added)
        else:
            await self._save(agent, host)
            agent.messages[-1].update(host)

    async def _save(self, agent: Agent, message: Message) -> None:
        """A snapshot will have the whole history. Other sessions save a message once, as it is added."""
        # Strands has no public way to an agent's session manager.
        session = agent._session_manager
        if session is None or isinstance(session, SnapshotSessionManager):
            return
        # A hook may have added it unannounced. A rewrite would then replace another message.
        saved, self.last_saved = self.last_saved, message
        is_saved = saved is not None and saved.get("tracking_id") == message.get("tracking_id")
        save = session.redact_latest_message if is_saved else session.append_message
        await asyncio.to_thread(save, message, agent)
