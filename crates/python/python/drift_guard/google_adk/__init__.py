"""Google ADK: a plugin that delivers mail."""

from drift_guard._extras import needs_extra

with needs_extra("google-adk"):
    from drift_guard.google_adk._plugin import DriftGuardPlugin
    from drift_guard.google_adk._session import split_mail

__all__ = ["DriftGuardPlugin", "split_mail"]
