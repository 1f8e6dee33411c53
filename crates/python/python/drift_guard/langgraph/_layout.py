"""Where our `before_model` hook stands among the others.

LangChain tells a middleware nothing of the others, yet a jump to the first hook is an error if that
is ours. So this reads the graph's channels, one for each node in the order of the list. That is no
public interface of LangGraph, and a change to it must not stop the agent.
"""

import warnings
from dataclasses import dataclass

from langchain_core.runnables import RunnableConfig


@dataclass(frozen=True)
class Layout:
    has_hooks_before: bool = False
    has_hooks_after: bool = True
    is_deep_agent: bool = False

    @classmethod
    def of(cls, config: RunnableConfig) -> "Layout":
        try:
            channels = config["configurable"]["__pregel_read"].args[1]
            hooks = [channel for channel in channels if channel.endswith(".before_model")]
            ours = f"branch:to:{config['metadata']['langgraph_node']}"
            return cls(hooks[0] != ours, hooks[-1] != ours, "_summarization_event" in channels)
        except (AttributeError, LookupError, TypeError):
            warnings.warn(
                "in this version of LangGraph, only middleware that is listed after "
                "DriftGuardMiddleware sees new mail before the model: list it before your guards",
                RuntimeWarning,
                stacklevel=1,
            )
            return cls()
