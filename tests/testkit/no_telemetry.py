"""Keeps the frameworks from calling home, and gives them a dummy key."""

import os


def apply():
    """Call it before any framework is imported. The processes that tests start inherit it."""
    os.environ.update(
        OPENAI_API_KEY="unused",
        OPENAI_AGENTS_DISABLE_TRACING="1",
        LANGSMITH_TRACING="false",
        LANGCHAIN_TRACING_V2="false",
        OTEL_SDK_DISABLED="true",
        CREWAI_DISABLE_TELEMETRY="true",
        CREWAI_DISABLE_VERSION_CHECK="true",
        CREWAI_TRACING_ENABLED="false",
        CREWAI_TESTING="true",
        ANONYMIZED_TELEMETRY="false",
        LITELLM_LOCAL_MODEL_COST_MAP="True",
        NO_PROXY="127.0.0.1",
        no_proxy="127.0.0.1",
    )
