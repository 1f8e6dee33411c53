"""A swarm or a graph: one run, in which several agents take turns at one mailbox."""

from strands.hooks import AfterMultiAgentInvocationEvent, BeforeMultiAgentInvocationEvent
from strands.multiagent import Status, Swarm
from strands.multiagent.graph import Graph

from drift_guard._delivery import Delivery
from drift_guard._mailbox import Mailbox, Mailboxes
from drift_guard.strands import _subagents
from drift_guard.strands._messages import Mail


class Team:
    def __init__(self, orchestrator: Swarm | Graph, mail: Mailbox | Mailboxes) -> None:
        self.mail = mail
        self.name = getattr(orchestrator.session_manager, "session_id", None) or orchestrator.id
        self.is_running = False
        # Whether no member has yet made a request for this task.
        self.has_new_task = False
        # Each member is given the user's task, so it is also given what the user has added since.
        self.users_mail: list[Mail] = []
        self._is_paused = False
        orchestrator.add_hook(self._begin, BeforeMultiAgentInvocationEvent)
        orchestrator.add_hook(self._end, AfterMultiAgentInvocationEvent)

    def _begin(self, event: BeforeMultiAgentInvocationEvent) -> None:
        self.is_running, self.has_new_task = True, not self._is_paused

    def _end(self, event: AfterMultiAgentInvocationEvent) -> None:
        team = event.source
        assert isinstance(team, Swarm | Graph)
        status = team.state.completion_status if isinstance(team, Swarm) else team.state.status
        self.is_running, self._is_paused = False, status == Status.INTERRUPTED
        if self._is_paused:
            return
        self.users_mail = []
        mailbox = self.mail if isinstance(self.mail, Mailbox) else self.mail[self.name]
        if not _subagents.is_a_parents(mailbox):
            Delivery(mailbox).stop()
