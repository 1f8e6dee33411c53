"""Pydantic AI: a capability that delivers mail."""

from drift_guard._extras import needs_extra

with needs_extra("pydantic-ai"):
    from drift_guard.pydantic_ai._capability import DriftGuardCapability
    from drift_guard.pydantic_ai._notes import split_mail

__all__ = ["DriftGuardCapability", "split_mail"]
