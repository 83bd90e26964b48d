"""A Pipecat LLM service on top of a `ModelCall`."""

from contextlib import aclosing
from dataclasses import fields, replace
from typing import Any

from pipecat.frames.frames import (
    Frame,
    FunctionCallFromLLM,
    LLMContextFrame,
    LLMFullResponseEndFrame,
    LLMFullResponseStartFrame,
)
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.frame_processor import FrameDirection
from pipecat.services.llm_service import LLMService
from pipecat.services.settings import LLMSettings

from pipecat_unmute.hosts.pipecat import private
from pipecat_unmute.hosts.pipecat.side import RequestContext, tools_of
from pipecat_unmute.model import Json, ModelCall, ModelRequest, Moment, Tool
from pipecat_unmute.runtime.failures import describe
from pipecat_unmute.runtime.judge import text_of


class ModelCallLLMService(LLMService[Any]):
    """Puts any `ModelCall` in a pipeline.

    Args:
        model: Answers each request.
        system_instruction: Leads every request.
        **kwargs: Passed to Pipecat's `LLMService`.
    """

    supports_response_schema = True

    def __init__(
        self, model: ModelCall, *, system_instruction: str | None = None, **kwargs: Any
    ) -> None:
        if not hasattr(model, "stream"):
            raise TypeError("ModelCallLLMService takes a ModelCall: an object with stream().")
        names = {f.name for f in fields(LLMSettings)} - {"extra", "extensions"}
        unset: dict[str, Any] = dict.fromkeys(names)
        unset |= {"model": type(model).__name__, "system_instruction": system_instruction}
        super().__init__(settings=LLMSettings(**unset), **kwargs)
        self.model = model

    def can_generate_metrics(self) -> bool:
        """It reports its time to first token and its processing time."""
        return True

    async def process_frame(self, frame: Frame, direction: FrameDirection) -> None:
        """Answer a context frame, and pass on any other."""
        await super().process_frame(frame, direction)
        if not isinstance(frame, LLMContextFrame):
            await self.push_frame(frame, direction)
            return
        try:
            await self.push_frame(LLMFullResponseStartFrame())
            await self.start_processing_metrics()
            await self._process_context(frame.context)
        except Exception as error:
            await self.push_error(f"The model failed with {describe(error)}.", exception=error)
        finally:
            await self.stop_processing_metrics()
            await self.push_frame(LLMFullResponseEndFrame())

    async def run_inference(
        self,
        context: LLMContext,
        max_tokens: int | None = None,
        system_instruction: str | None = None,
        response_schema: Json | None = None,
    ) -> str | None:
        """Answer out of the pipeline, in words only."""
        request = replace(self._request(context), tools=(), response_schema=response_schema)
        return await text_of(
            self.model, replace(request, system=system_instruction or request.system)
        )

    async def _process_context(self, context: LLMContext) -> None:
        calls = []
        await self.start_ttfb_metrics()
        async with aclosing(self.model.stream(self._request(context))) as parts:
            async for part in parts:
                await self.stop_ttfb_metrics()
                if isinstance(part, str):
                    await private.push_text(self, part)
                else:
                    calls.append(FunctionCallFromLLM(part.name, part.id, part.arguments, context))
        await self.run_function_calls(calls)

    def _request(self, context: LLMContext) -> ModelRequest:
        schemas = tools_of(context)
        tools = [Tool(s.name, s.description, s.to_default_dict()["parameters"]) for s in schemas]
        system = self._settings.system_instruction
        return ModelRequest(
            system if isinstance(system, str) else "",
            [message for message in context.messages if isinstance(message, dict)],
            tools,
            must_call=context.tool_choice == "required",
            moment=context.moment if isinstance(context, RequestContext) else Moment(),
        )
