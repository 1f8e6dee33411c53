"""The OpenAI Agents SDK for TypeScript. The agent is in crates/node/tests/matrix."""

from typing import ClassVar

from matrix.drivers.node_program import NodeProgram
from matrix.replies import OpenAIAgentsReplies

ENVIRONMENT = "node"


class Agents(OpenAIAgentsReplies, NodeProgram):
    """A Responses model given by name, with a session."""

    name = "OpenAI Agents SDK for TypeScript"
    removes_look_alikes = False
    module = "openai-agents.mjs"
    variant = "session"
    lacks: ClassVar = {
        "caught": "the runner sees each error before its caller does",
        "error_as_answer": "its error handlers are not given a provider's error",
        "shrunken_retry": "it retries a request unchanged",
    }


class AgentsOnChat(Agents):
    """A Chat Completions model given as an object, with the history passed by hand."""

    variant = "by_hand"
    only = (
        "none",
        "error_in_200",
        "error_after_output",
        "cut_before_output",
        "cut_after_output",
        "cancel_after_output",
        "filtered_handoff",
        "mail_only_run",
        "strict_order",
    )


class AgentsOnTheServer(Agents):
    """The server keeps the history. The SDK does not retry such a request."""

    variant = "server"
    only = ("none", "status_500", "handoff", "mail_only_run", "strict_order")


DRIVERS = [Agents, AgentsOnChat, AgentsOnTheServer]
