"""The words and settings that calls accept."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from os import PathLike
from typing import Literal, TypedDict

from drift_guard._native import Attachment

Kind = Literal["peer", "user", "system"]
BlockSite = Literal["tool_result_appendix", "pending_user", "system_reminder"]
Site = Literal["auto", BlockSite]
Format = Literal[
    "openai-chat",
    "openai-responses",
    "anthropic",
    "gemini",
    "ai-sdk",
    "bedrock-converse",
    "gemini-interactions",
]
Fate = Literal[
    "pending",
    "in_flight",
    "delivered",
    "superseded",
    "evicted",
    "expired",
    "returned",
    "undeliverable",
    "cancelled",
]
StoreErrorKind = Literal["down", "busy", "damaged", "maybe_saved", "other"]
# What a request ends with.
At = Literal["prompt", "tools", "no_result", "answer"]
# Seconds, or text such as "30s".
Duration = float | timedelta | str
# A datetime, or seconds since 1970. A timedelta, or text such as "10m", is that long ago.
Moment = datetime | float | timedelta | str
# A string is a path.
Attachable = Attachment | str | PathLike[str]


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
    attachment_bytes: int | str
    max_hops: int
    wake_idle: Literal["off", "direct", "all"]
    user_mail: Literal["block", "bare"]
    look_alikes: Literal["keep", "remove"]


class QuestionFields(TypedDict, total=False):
    """All of a question but its text and its sender."""

    kind: Kind | None
    id: str | int | None
    key: str | int | None
    urgent: bool
    ttl: Duration | None
    attachments: Iterable[Attachable] | Attachable | None


class MessageFields(QuestionFields, total=False):
    """All of a message but its text."""

    sender: str | None
    question: bool


class LogFilter(TypedDict, total=False):
    """Which messages of a log are wanted. `since` and `until` are about when they were sent."""

    sender: str | Iterable[str] | None
    since: Moment | None
    until: Moment | None
    last: int | None
