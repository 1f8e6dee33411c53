"""Wrapping a framework's public method, where it has no hook for the moment that we need.

None of the OpenAI Agents SDK, AutoGen and CrewAI tells a hook that a model call has failed. The
method is wrapped on its class, once, so the user's objects keep their type and can still be copied.
A wrapper passes on every call that is not its own, unchanged.
"""

import functools
import inspect
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

_MARK = "_drift_guard_intercepts"
_lock = threading.Lock()


@dataclass(frozen=True)
class Call:
    """One call of a wrapped method. A `position` counts `self` as 0."""

    method: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def argument(self, position: int, name: str) -> Any:
        return self.args[position] if position < len(self.args) else self.kwargs.get(name)

    def proceed(self) -> Any:
        return self.method(*self.args, **self.kwargs)

    def proceed_with(self, position: int, name: str, value: object) -> Any:
        """Makes the call with another value for one argument."""
        if position >= len(self.args):
            return self.method(*self.args, **{**self.kwargs, name: value})
        return self.method(*self.args[:position], value, *self.args[position + 1 :], **self.kwargs)


def intercept(cls: type, name: str, around: Callable[[Call], Any]) -> None:
    """From now on, `around` makes each call of that method. It is async if the method is."""
    with _lock:
        # Where it is defined: a copy on a subclass would change what a mixin overrides.
        owner = next(base for base in cls.__mro__ if name in vars(base))
        found = vars(owner)[name]
        method = found.__func__ if isinstance(found, classmethod) else found
        if getattr(method, _MARK, False) or getattr(method, "__isabstractmethod__", False):
            return

        def plain(*args: Any, **kwargs: Any) -> Any:
            return around(Call(method, args, kwargs))

        async def awaited(*args: Any, **kwargs: Any) -> Any:
            return await around(Call(method, args, kwargs))

        wrapper: Any = awaited if inspect.iscoroutinefunction(method) else plain
        setattr(functools.update_wrapper(wrapper, method), _MARK, True)
        setattr(owner, name, classmethod(wrapper) if isinstance(found, classmethod) else wrapper)
