"""The plugin, which gives each agent a reader."""

from weakref import WeakKeyDictionary

from strands import Agent
from strands.hooks import MultiAgentInitializedEvent
from strands.multiagent import MultiAgentBase, Swarm
from strands.multiagent.graph import Graph
from strands.plugins import MultiAgentPlugin, Plugin

from drift_guard._mailbox import Mailbox, Mailboxes, check_mail
from drift_guard.strands._reader import Options, Reader
from drift_guard.strands._team import Team

# An agent that has a plugin of its own may also be in a team that has one.
_readers: WeakKeyDictionary[Agent, Reader] = WeakKeyDictionary()


class DriftGuardPlugin(Plugin, MultiAgentPlugin):
    """Delivers mail before each model call of an `Agent`, or of the agents of a `Swarm` or `Graph`.

    With `Mailboxes`, each session id has its own mailbox. Turn `images` off for a model that takes
    none. Turn `prompt_hooks` off if your `BeforeInvocationEvent` hooks must not be called again for
    the user's mail; interventions still are.
    """

    name = "drift-guard"

    def __init__(
        self, mail: Mailbox | Mailboxes, *, images: bool = True, prompt_hooks: bool = True
    ) -> None:
        check_mail(mail)
        self._options = Options(mail, images, prompt_hooks)
        super().__init__()

    def init_agent(self, agent: Agent) -> None:
        if agent not in _readers:
            _readers[agent] = Reader(agent, self._options)

    def init_multi_agent(self, orchestrator: MultiAgentBase) -> None:
        if not isinstance(orchestrator, Swarm | Graph):
            raise TypeError(f"expected a Swarm or a Graph, not {type(orchestrator).__name__}")
        # A swarm has no members yet.
        orchestrator.add_hook(self._form_team, MultiAgentInitializedEvent)

    def _form_team(self, event: MultiAgentInitializedEvent) -> None:
        assert isinstance(event.source, Swarm | Graph)
        team = Team(event.source, self._options.mail)
        for agent in _members(event.source):
            self.init_agent(agent)
            _readers[agent].join(team)


def _members(executor: object) -> list[Agent]:
    """A graph's node may be a team itself, or a remote agent, which has no hooks."""
    if isinstance(executor, Swarm | Graph):
        return [agent for node in executor.nodes.values() for agent in _members(node.executor)]
    return [executor] if isinstance(executor, Agent) else []
