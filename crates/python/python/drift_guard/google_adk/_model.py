"""The seam at which the request that is really sent, and its outcome, can be seen.

A plugin cannot see either: an agent's own callbacks run after it, and may rewrite or answer the request.
"""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any
from weakref import WeakValueDictionary

from google.adk.models.base_llm import BaseLlm
from google.adk.models.llm_response import LlmResponse

from drift_guard._intercept import Call, intercept
from drift_guard._moments import cut_short
from drift_guard.google_adk._step import Step

# By the identity of their requests, so a summariser's or a guard's own request is never one of them.
_steps: WeakValueDictionary[int, Step] = WeakValueDictionary()
_FILTERS = {"SAFETY", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII"}


def watch(step: Step) -> None:
    _steps[id(step.request)] = step
    _intercept_models(BaseLlm)


def _intercept_models(base: type[object]) -> None:
    """All of them, since a callback may choose another model."""
    for model in base.__subclasses__():
        intercept(model, "generate_content_async", _generate)
        _intercept_models(model)


def _generate(call: Call) -> Any:
    step = _steps.get(id(call.argument(1, "llm_request")))
    # A model that calls another, as `FallbackModel` does, is served once.
    return (
        _watched(step, call) if step and not (step.is_calling or step.is_over) else call.proceed()
    )


async def _watched(step: Step, call: Call) -> AsyncGenerator[LlmResponse, None]:
    step.is_calling = True
    failure: BaseException | str = cut_short()
    refusal = None
    try:
        await step.sending()
        async with aclosing(call.proceed()) as responses:
            async for response in responses:
                if not step.is_over and _is_output(response):
                    await step.answered()
                refusal = refusal or _refusal(response)
                yield response
    except BaseException as error:
        failure = error
        raise
    finally:
        step.is_calling = False
        if not step.is_over:
            step.failed(refusal or failure)


def _is_output(response: LlmResponse) -> bool:
    """Not an error, which may come as a response, nor an empty chunk."""
    parts = response.content.parts if response.content else None
    return any(any(part.model_dump(exclude={"thought"}).values()) for part in parts or [])


def _refusal(response: LlmResponse) -> str | None:
    """Gemini reports a blocked prompt with status 200, and with no `finish_reason`."""
    code = getattr(response.error_code, "value", response.error_code)
    if code in _FILTERS or (code in ("OTHER", "IMAGE_SAFETY") and not response.finish_reason):
        return f"the provider's content filter stopped the request: {code}"
    return None
