"""Requests that a Pipecat service answers beside its live reply, unheard."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Any

from pipecat.adapters.llm.schemas.function_schema import FunctionSchema
from pipecat.adapters.llm.schemas.tools_schema import ToolsSchema
from pipecat.frames.frames import (
    Frame,
    FunctionCallFromLLM,
    LLMFullResponseEndFrame,
    LLMFullResponseStartFrame,
    LLMTextFrame,
)
from pipecat.metrics.metrics import LLMTokenUsage
from pipecat.pipeline.llm_switcher import LLMSwitcher
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.services.llm_service import LLMService

from pipecat_unmute.hosts.pipecat import private, setbacks
from pipecat_unmute.hosts.pipecat.private import CAN_COPY, CAN_FORCE, Service, is_a
from pipecat_unmute.hosts.pipecat.quirks import Quirk, quirks_of
from pipecat_unmute.hosts.pipecat.signatures import Basis
from pipecat_unmute.hosts.pipecat.tool_forms import fitted, schema_of, with_tool_options
from pipecat_unmute.hosts.pipecat.turns import in_turns
from pipecat_unmute.model import ModelRequest, Moment, ToolCall
from pipecat_unmute.runtime.side_models import SideModel

_TOOL_OPTIONS = ("tool_choice", "parallel_tool_calls", "tool_config", "tools")
_GOOGLE_FORCE = {"tool_config": {"function_calling_config": {"mode": "ANY"}}}

Part = str | Frame | Sequence[FunctionCallFromLLM]


class ProviderError(Exception):
    """A service reported an error and gave no exception."""


def can_ask_early(llm: Service) -> bool:
    """Whether an early request does no harm, and is what the service itself would send."""
    if Quirk.ONE_AT_A_TIME in quirks_of(llm) or setbacks.is_rate_limited(llm):
        return False
    # An app's own `process_frame` might change the request.
    is_stock = type(llm).process_frame.__module__.startswith("pipecat")
    return is_stock and is_a(llm, *CAN_COPY) and not private.has_two_hosts(llm)


def as_side_model(service: object, *, at_end: bool = False) -> SideModel | None:
    """A service as a side model, if it can be asked outside its pipeline."""
    llm = service.active_llm if isinstance(service, LLMSwitcher) else service
    if not isinstance(llm, LLMService) or type(llm).run_inference is LLMService.run_inference:
        return None
    # The caller's words must not go to a host that the app did not choose.
    if private.has_two_hosts(llm):
        return None
    can_force = is_a(llm, *CAN_FORCE) and Quirk.IGNORES_TOOL_CHOICE not in quirks_of(llm)
    return SideModel(ServiceCall(llm, at_end=at_end), can_force)


class RequestContext(LLMContext):
    """The context of one request for a reply, with the request's `moment`.

    Attributes:
        basis: What the reply's thinking is bound to, if the provider binds it.
    """

    moment = Moment()
    basis: Basis | None = None


def tools_of(context: LLMContext) -> list[FunctionSchema]:
    """A context's tools, which are not a list when it has none."""
    return context.tools.standard_tools if isinstance(context.tools, ToolsSchema) else []


class SideRequest:
    """A streaming request that starts at once and buffers its answer.

    Args:
        decision: Force a call and leave out the service's prompt add-ons.
        at_end: The service's pipeline may be closing.

    Attributes:
        may_ask_again: Its `error` is one that the next request is unlikely to meet.
        began_at: With `answered_at` and `ended_at`, its times as Pipecat's metrics count them.
    """

    def __init__(
        self,
        llm: Service,
        system: str,
        context: LLMContext,
        *,
        decision: bool = False,
        at_end: bool = False,
    ) -> None:
        self.error: Exception | None = None
        self.may_ask_again = False
        self.context = context
        self.began_at = time.time()
        self.answered_at: float | None = None
        self.ended_at: float | None = None
        self._llm = llm
        self._quirks = quirks_of(llm)
        self._parts: deque[Part | None] = deque()
        self._has_parts = asyncio.Event()
        make_twin = _plain_twin if decision else private.twin
        twin = make_twin(
            llm,
            system,
            push_frame=self._frame,
            push_text=self._put,
            run_function_calls=self._put,
            push_error=self._fail,
            start_llm_usage_metrics=self._usage,
            can_generate_metrics=lambda: False,
        )
        if not decision:
            twin.settings.extra = with_tool_options(
                llm.settings.extra, self._quirks, has_tools=bool(tools_of(context))
            )
            private.register_tools(twin, context)
        elif Quirk.FORCED_BY_TOOL_CONFIG in self._quirks:
            twin.settings.extra.update(_GOOGLE_FORCE)
        self.task = asyncio.create_task(self._run(twin, context, at_end))

    async def next(self) -> Part | None:
        """The next text, frame or batch of calls. None is the end, and `error` tells how."""
        while not self._parts:
            self._has_parts.clear()
            await self._has_parts.wait()
        return self._parts.popleft()

    async def _run(self, twin: Service, context: LLMContext, at_end: bool) -> None:
        try:
            with setbacks.without_long_waits(self._llm):
                async with _client(twin, at_end):
                    await private.request(twin, context)
        except Exception as error:
            await self._fail("", error)
        finally:
            self.ended_at = time.time()
            self.answered_at = self.answered_at or self.ended_at
            self._parts.append(None)
            self._has_parts.set()

    async def _put(self, part: Part) -> None:
        if part:
            self.answered_at = self.answered_at or time.time()
            # Text that is still waiting goes on as one frame, which spares the whole pipeline.
            if isinstance(part, str) and self._parts and isinstance(self._parts[-1], str):
                self._parts[-1] += part
            else:
                self._parts.append(part)
            self._has_parts.set()

    async def _frame(self, frame: Frame, *_: object) -> None:
        if not isinstance(frame, LLMFullResponseStartFrame | LLMFullResponseEndFrame):
            await self._put(frame.text if type(frame) is LLMTextFrame else frame)

    async def _fail(self, error_msg: str, exception: Exception | None = None, **_: object) -> None:
        self.error = exception or ProviderError(error_msg)
        self.may_ask_again = setbacks.note(self._llm, self.error, self._quirks)

    async def _usage(self, tokens: LLMTokenUsage) -> None:
        # Through the class, as tracing may have tied the instance's method to the live span.
        if tokens.total_tokens:
            await type(self._llm).start_llm_usage_metrics(self._llm, tokens)


class ServiceCall:
    """A Pipecat service as a `ModelCall`. A request with no tools goes to `run_inference`."""

    def __init__(self, llm: Service, *, at_end: bool = False) -> None:
        self._llm = llm
        self._at_end = at_end

    async def stream(self, request: ModelRequest) -> AsyncGenerator[str | ToolCall]:
        """Yield the answer."""
        if not request.tools:
            yield await self._infer(request) or ""
            return
        quirks = quirks_of(self._llm)
        tools: list[Any] = [fitted(schema_of(tool, quirks), quirks) for tool in request.tools]
        context = LLMContext(in_turns(request.messages, quirks), tools, "required")
        side = SideRequest(self._llm, request.system, context, decision=True, at_end=self._at_end)
        try:
            while (part := await side.next()) is not None:
                if isinstance(part, str):
                    yield part
                elif not isinstance(part, Frame):
                    for call in part:
                        yield ToolCall(call.function_name, call.arguments)
        finally:
            side.task.cancel()
            await asyncio.wait([side.task])
        if side.error:
            raise side.error

    async def _infer(self, request: ModelRequest) -> str | None:
        quirks = quirks_of(self._llm)
        try:
            return await self._infer_once(request)
        except Exception as error:
            if not setbacks.note(self._llm, error, quirks):
                raise
        return await self._infer_once(request)

    async def _infer_once(self, request: ModelRequest) -> str | None:
        llm = self._llm
        context = LLMContext(in_turns(request.messages, quirks_of(llm)))
        options: dict[str, Any] = {
            "system_instruction": private.with_own_instruction(llm, request.system)
        }
        if request.response_schema and llm.supports_response_schema:
            options["response_schema"] = request.response_schema
        if is_a(llm, *CAN_COPY):
            llm = _plain_twin(llm, request.system)
        with setbacks.without_long_waits(self._llm):
            async with _client(llm, self._at_end):
                return await llm.run_inference(context, **options)


def _plain_twin(llm: Service, system: str, **replaced: Callable[..., object]) -> Service:
    """A twin without the tools and tool options that are meant for replies."""
    twin = private.twin(llm, system, **replaced)
    twin.get_llm_adapter().builtin_tools.clear()
    twin.settings.extra = {k: v for k, v in llm.settings.extra.items() if k not in _TOOL_OPTIONS}
    return twin


def _client(twin: Service, at_end: bool) -> AbstractAsyncContextManager[None]:
    may_be_closed = at_end and Quirk.CLOSES_CLIENT in quirks_of(twin)
    return private.own_client(twin) if may_be_closed else nullcontext()
