from typing import ClassVar

from scripted_model import answer, call

from matrix.drivers.node_program import NodeProgram

ENVIRONMENT = "node"


class AiSdk(NodeProgram):
    """Version 7: `generateText` and `streamText`, on Chat Completions."""

    name = "Vercel AI SDK"
    module = "ai-sdk.mjs"
    variant: ClassVar = {"version": 7, "api": "chat"}
    lacks: ClassVar = {
        "caught": "the adapter has no scope that a caller could catch an error inside",
        "error_as_answer": "it makes no answer from an error",
        "handoff": "it has no handoffs",
        "filtered_handoff": "it has no handoffs",
    }

    def trigger(self):
        return {
            "ends_on_tool": [call("end", tool="finish")],
            "structured_output": [answer('{"result": "done"}')],
        }.get(self.case.fault) or super().trigger()


class AiSdk6(AiSdk):
    """An edit lasts one request here, and a stream fails in other ways."""

    variant: ClassVar = {"version": 6, "api": "chat"}
    only = (
        "none",
        "error_in_200",
        "error_after_output",
        "cut_before_output",
        "cut_after_output",
        "retried",
        "cancel_before_output",
        "cancel_after_output",
        "compaction",
        "mail_only_run",
        "strict_order",
    )


class AiSdkAgent(AiSdk):
    """`ToolLoopAgent`, on the Responses API."""

    variant: ClassVar = {"version": 7, "api": "responses", "agent": True}
    only = ("none", "error_in_200", "cancel_before_output", "structured_output", "mail_only_run")


class AiSdk6Agent(AiSdkAgent):
    variant: ClassVar = {"version": 6, "api": "responses", "agent": True}
    only = ("none", "error_in_200")


class AiSdkWithPruning(AiSdk):
    """`pruneMessages` at each step, which must not cost the user's mail."""

    variant: ClassVar = {"version": 7, "api": "chat", "prunes": True}
    only = ("none", "retried", "refused_mail", "mail_only_run")
    streams = (False,)


class AiSdk6WithPruning(AiSdkWithPruning):
    variant: ClassVar = {"version": 6, "api": "chat", "prunes": True}
    only = ("none",)


DRIVERS = [AiSdk, AiSdk6, AiSdkAgent, AiSdk6Agent, AiSdkWithPruning, AiSdk6WithPruning]
