"""LangGraph: middleware for `create_agent`, and nodes for a hand-built `StateGraph`."""

from drift_guard._extras import needs_extra

with needs_extra("langgraph"):
    from drift_guard.langgraph._middleware import DriftGuardMiddleware
    from drift_guard.langgraph._nodes import end_node, mail_node
    from drift_guard.langgraph._notes import split_mail

__all__ = ["DriftGuardMiddleware", "end_node", "mail_node", "split_mail"]
