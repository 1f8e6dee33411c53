"""Pydantic AI: a capability that delivers mail."""

from drift_guard.pydantic_ai._capability import DriftGuardCapability

__all__ = ["DriftGuardCapability"]
