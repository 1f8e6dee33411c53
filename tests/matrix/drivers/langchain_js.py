"""LangChain.js's `createAgent` with stock middleware, and a graph that is built with LangGraph.js."""

from typing import ClassVar

from scripted_model import call

from matrix.drivers.node_program import NodeProgram
from matrix.replies import LangChainReplies

NO_HANDOFF = "an agent has no handoff of its own"


class Agent(LangChainReplies, NodeProgram):
    name = "LangChain.js"
    module = "langchain.mjs"
    lacks: ClassVar = {
        "caught": "nothing of ours surrounds a run",
        "handoff": NO_HANDOFF,
        "filtered_handoff": NO_HANDOFF,
    }


class WithoutCheckpointer(Agent):
    variant = "unsaved"
    streams = (False,)
    only = ("status_500", "error_as_answer", "ends_on_limit", "refused_mail")


class Crowded(Agent):
    """With the stock middleware that should make no difference."""

    variant = "crowded"
    streams = (False,)
    only = ("none", "status_500", "retried", "failed_wake", "refused_mail", "strict_order")


class CrowdedInReverse(Crowded):
    variant = "crowded, in reverse"
    only = ("none", "retried")


class Handoff(Agent):
    variant = "handoff"
    lacks: ClassVar = {}
    only = ("handoff", "filtered_handoff")

    def trigger(self):
        return [call("second", tool="transfer")]


class Graph(Agent):
    name = "LangGraph.js"
    variant = "graph"
    lacks: ClassVar = {
        **Agent.lacks,
        "compaction": "a hand-built graph has no summariser",
        "structured_output": "that is a tool call like any other",
    }


ENVIRONMENT = "node"
DRIVERS = [Agent, WithoutCheckpointer, Crowded, CrowdedInReverse, Handoff, Graph]
