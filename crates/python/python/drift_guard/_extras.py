"""Naming the extra to install, when a framework is missing."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """For the imports of the framework that `extra` installs."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] == "drift_guard":
            raise
        advice = f'this adapter needs the {extra} extra: pip install "drift-guard[{extra}]"'
        raise ModuleNotFoundError(f"{error} ({advice})", name=error.name) from error
