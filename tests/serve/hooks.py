"""Loaded by schemathesis."""

import schemathesis


@schemathesis.hook
def before_call(context, case, kwargs):
    """Nobody answers a generated question, so the default wait and the example's are cut short."""
    waits = case.operation.definition.raw["operationId"] in ("ask", "get_answer")
    if waits and case.query.get("timeout") in (None, [], "30s"):
        case.query["timeout"] = "1ms"
