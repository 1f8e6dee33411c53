"""What the model says to a framework that has a driver in both Python and TypeScript."""

from scripted_model import Reply, answer, call

from matrix.driver import Driver


class OpenAIAgentsReplies(Driver):
    def trigger(self):
        transfer = Reply(calls=[("transfer_to_reviewer", {})])
        return {
            "handoff": [transfer],
            "filtered_handoff": [transfer],
            "ends_on_tool": [call("end", tool="finish")],
            "structured_output": [answer('{"result": "done"}')],
        }.get(self.case.fault) or super().trigger()


class LangChainReplies(Driver):
    def is_side(self, request):
        return "tools" not in request.body

    def trigger(self):
        tools = {"ends_on_tool": "finish", "structured_output": "Verdict"}
        if self.case.fault in tools:
            return [call("last", tool=tools[self.case.fault])]
        return super().trigger()
