"""The words and settings that calls accept."""

from datetime import timedelta
from typing import Literal, TypedDict

Kind = Literal["peer", "user", "system"]
BlockSite = Literal["tool_result_appendix", "pending_user", "system_reminder"]
Site = Literal["auto", BlockSite]
Format = Literal["openai-chat", "openai-responses", "anthropic", "gemini"]
Fate = Literal[
    "pending",
    "in_flight",
    "delivered",
    "superseded",
    "evicted",
    "expired",
    "returned",
    "undeliverable",
]
StoreErrorKind = Literal["down", "busy", "damaged", "maybe_saved", "other"]
# What a request ends with.
At = Literal["prompt", "tools", "no_result", "answer"]
# Seconds, or text such as "30s".
Duration = float | timedelta | str


class Settings(TypedDict, total=False):
    """A policy. A size is a number of bytes, or text such as "8 KiB"."""

    max_messages: int
    max_bytes: int | str
    boundary_bytes: int | str
    overflow: Literal["fair", "reject", "drop-oldest", "block"]
    dedup: Literal["off", "id", "content"]
    site: Site
    leftover: Literal["hold", "return", "wake"]
    tag: bool
    lease: Duration
    block_timeout: Duration
    max_wakes: int
    history: int
    log_bytes: int | str
    forget_after: Duration


class MessageFields(TypedDict, total=False):
    """All of a message but its text."""

    sender: str | None
    kind: Kind | None
    id: str | int | None
    key: str | int | None
    urgent: bool
    ttl: Duration | None
