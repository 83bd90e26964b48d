"""Every use of a private Pipecat name. `tests/test_private_names.py` pins each one."""

import copy
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any, cast

from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.services.llm_service import LLMService

Service = LLMService[Any]


def is_a(llm: Service, *class_names: str) -> bool:
    """`isinstance` by name, as importing a provider's module needs its SDK."""
    return any(kind.__name__ in class_names for kind in type(llm).__mro__)


def with_own_instruction(llm: Service, system: str) -> str:
    """A prompt, led by the app's own `system_instruction` unless it already is."""
    own = llm._base_system_instruction
    return (
        f"{own}\n\n{system}"
        if own and f"{own}\n\n" not in f"{system}\n\n"[: len(own) + 2]
        else system
    )


@contextmanager
def prompted(llm: Service, system: str) -> Iterator[None]:
    """Use a prompt for one live request. A settings frame would log it and hide the app's own."""
    own = llm._base_system_instruction
    llm._base_system_instruction = with_own_instruction(llm, system)
    try:
        yield
    finally:
        llm._base_system_instruction = own
        llm._compose_system_instruction()


def register_tools(llm: Service, context: LLMContext) -> None:
    """Register the handlers of a context's tools, as a context frame would."""
    llm._sync_registered_tool_handlers(context.tools)


async def push_text(llm: Service, text: str) -> None:
    """Push model text as the service would, which strips turn-completion markers."""
    await llm._push_llm_text(text)


def twin(llm: Service, system: str, **replaced: Callable[..., object]) -> Service:
    """A shallow copy that can make a request beside the live one, with some methods replaced."""
    other: Any = copy.copy(llm)
    other._settings = copy.copy(llm.settings)
    other._settings.extra = dict(llm.settings.extra)
    other._settings.system_instruction = other._base_system_instruction = with_own_instruction(
        llm, system
    )
    other._adapter = copy.copy(llm.get_llm_adapter())
    other._adapter._builtin_tools = {}
    other._event_handlers = {}
    if is_a(llm, "OpenAIResponsesLLMService"):
        # The copy must stay off the live service's websocket.
        from pipecat.services.openai.responses.llm import OpenAIResponsesHttpLLMService

        other.__class__ = OpenAIResponsesHttpLLMService
    vars(other).update(replaced, _push_llm_text=replaced.get("push_text"))
    return cast(Service, other)


def compose_like_live(other: Service, context: LLMContext) -> None:
    """Give a twin the prompt add-ons and built-in tools that a live request would have."""
    for name in ("_functions", "_explicitly_unregistered_function_names", "_tool_cleanups"):
        setattr(other, name, copy.copy(getattr(other, name)))
    if hasattr(other, "_cancel_tool_names"):
        other._functions = {
            name: item
            for name, item in other._functions.items()
            if name not in other._cancel_tool_names
        }
        other._cancel_tool_names = set()
    other._sync_registered_tool_handlers(context.tools)


def request_of(other: Service) -> Callable[[LLMContext], Awaitable[None]]:
    """The method that makes a twin's streaming request."""
    request: Callable[[LLMContext], Awaitable[None]] = getattr(other, "_process_context")  # noqa: B009
    return request


@asynccontextmanager
async def own_client(other: Any) -> AsyncIterator[None]:
    """Give a Google twin its own client, as the service closes its one on End and on Cancel."""
    other.create_client()
    try:
        yield
    finally:
        await other._close_client()


def timeout_of(handler: object) -> float | None:
    """The `timeout_secs` that `@tool_options` gave a handler."""
    return getattr(handler, "_pipecat_timeout_secs", None)
