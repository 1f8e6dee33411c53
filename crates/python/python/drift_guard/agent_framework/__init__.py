"""Microsoft Agent Framework: an agent's middleware that delivers mail."""

from drift_guard._extras import needs_extra

with needs_extra("agent-framework"):
    from drift_guard.agent_framework._middleware import DriftGuardMiddleware
    from drift_guard.agent_framework._notes import split_mail

__all__ = ["DriftGuardMiddleware", "split_mail"]
