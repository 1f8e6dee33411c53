"""Strands Agents: a plugin that delivers mail."""

from drift_guard._extras import needs_extra

with needs_extra("strands"):
    from drift_guard.strands._notes import split_mail
    from drift_guard.strands._plugin import DriftGuardPlugin

__all__ = ["DriftGuardPlugin", "split_mail"]
