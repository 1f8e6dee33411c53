"""The seam at which the request that is really sent, and its outcome, can be seen."""

import contextlib
from collections.abc import AsyncIterator
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings

from drift_guard._moments import cut_short
from drift_guard.pydantic_ai._step import Step


class WatchedModel(WrapperModel):
    """Only a step's own requests come through here; a summariser's do not."""

    def __init__(self, wrapped: Model, step: Step) -> None:
        super().__init__(wrapped)
        self._step = step

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        messages = await self._step.sending(messages)
        try:
            response = await super().request(messages, model_settings, model_request_parameters)
        except BaseException as error:
            self._step.delivery.failed(error)
            raise
        self._step.answered(response)
        return response

    @contextlib.asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncIterator[StreamedResponse]:
        messages = await self._step.sending(messages)
        stream, failure = None, None
        try:
            async with super().request_stream(
                messages, model_settings, model_request_parameters, run_context
            ) as stream:
                yield stream
        except BaseException as error:
            failure = error
            raise
        finally:
            # A reader who stops early keeps the turn. A run that raises has no result to keep.
            response = stream.get() if stream else None
            is_kept = failure is None or isinstance(failure, GeneratorExit)
            if is_kept and response and (response.parts or response.state == "complete"):
                self._step.answered(response)
            elif failure and not (response and response.parts):
                self._step.delivery.failed(failure)
            else:
                self._step.delivery.failed(cut_short())
