"""Every use of a private Pipecat name. `test_private_names.py` pins each one."""

import copy
import functools
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from importlib.metadata import version
from typing import Any, cast
from urllib.parse import urlsplit

from pipecat.adapters.llm.schemas.direct_function import tool_options
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.services.llm_service import FunctionCallParams, LLMService

from pipecat_unmute.tools import timeout_of

Service = LLMService[Any]
Handler = Callable[[FunctionCallParams], Awaitable[Any]]

GOOGLE = ("GoogleLLMService", "GoogleInteractionsLLMService")
RESPONSES = "_BaseOpenAIResponsesLLMService"
CAN_FORCE = ("ModelCallLLMService", "BaseOpenAILLMService", "GoogleLLMService")
CAN_COPY = (*CAN_FORCE, *GOOGLE, "AnthropicLLMService", RESPONSES)

# The names that are used on a service, by the classes that they are used on.
_NEEDED = {
    ("LLMService",): (
        "_base_system_instruction",
        "_compose_system_instruction",
        "_push_llm_text",
        "_sync_registered_tool_handlers",
    ),
    CAN_COPY: ("_adapter", "_event_handlers", "_process_context", "_settings"),
    GOOGLE: ("_close_client", "create_client"),
    ("OpenAIResponsesLLMService",): ("_client", "_ws_url"),
}

_CONTAINERS = frozenset({dict, list, set})

# The app's own instruction, for each service that has a step's prompt in its place.
_set_aside: dict[Service, str | None] = {}

# Set only in this library's requests, as the app may use the same client for work of its own.
_may_retry: ContextVar[Callable[[Any], bool] | None] = ContextVar("may_retry", default=None)


class UnsupportedPipecat(RuntimeError):
    """The installed Pipecat lacks something that this library uses."""


def check(llm: Service) -> None:
    """Raise `UnsupportedPipecat` now, for any name whose absence would break a call later."""
    needed = (name for kinds, names in _NEEDED.items() if is_a(llm, *kinds) for name in names)
    missing = [name for name in needed if not hasattr(llm, name)]
    if not missing and is_a(llm, *CAN_COPY) and not hasattr(llm._adapter, "_builtin_tools"):
        missing.append("_builtin_tools")
    if timeout_of(tool_options(timeout_secs=1)(lambda: None)) is None:
        missing.append("_pipecat_timeout_secs")
    if missing:
        raise UnsupportedPipecat(
            f"pipecat-unmute needs {', '.join(missing)}, which {type(llm).__name__} lacks in "
            f"Pipecat {version('pipecat-ai')}. Upgrade pipecat-unmute, or install a Pipecat "
            "that it is tested with: 1.15 or 1.19."
        )


def is_a(llm: object, *class_names: str) -> bool:
    """`isinstance` by name, as importing a provider's module needs its SDK."""
    return any(kind.__name__ in class_names for kind in type(llm).__mro__)


def with_own_instruction(llm: Service, system: str) -> str:
    """A prompt, led by the app's own `system_instruction` unless it already is."""
    own = _set_aside.get(llm, llm._base_system_instruction)
    if not own or f"{system}\n\n".startswith(f"{own}\n\n"):
        return system
    return f"{own}\n\n{system}"


@contextmanager
def prompted(llm: Service, system: str) -> Iterator[None]:
    """Use a prompt for one live request. A settings frame would log it and hide the app's own."""
    own = _set_aside.setdefault(llm, llm._base_system_instruction)
    llm._base_system_instruction = with_own_instruction(llm, system)
    try:
        yield
    finally:
        _set_aside.pop(llm, None)
        llm._base_system_instruction = own
        llm._compose_system_instruction()


def register_tools(llm: Service, context: LLMContext) -> None:
    """Register a context's tool handlers and compose the prompt, as a context frame would."""
    llm._sync_registered_tool_handlers(context.tools)


def has_cleanup(handler: Handler) -> bool:
    """Whether a service that registers this handler closes its client as the pipeline ends."""
    return hasattr(handler, "_pipecat_cleanup")


def without_cleanup(handler: Handler) -> Handler:
    """The same handler with the same options, whose client no service closes."""

    @functools.wraps(handler)
    async def bare(params: FunctionCallParams) -> None:
        await handler(params)

    vars(bare).pop("_pipecat_cleanup", None)
    return bare


async def push_text(llm: Service, text: str) -> None:
    """Push model text as the service would, which strips turn-completion markers."""
    await llm._push_llm_text(text)


def twin(llm: Service, system: str, **replaced: Callable[..., object]) -> Service:
    """A copy that can make a request beside the live one, with some methods replaced."""
    other: Any = object.__new__(type(llm))
    own = {name: v.copy() if type(v) in _CONTAINERS else v for name, v in vars(llm).items()}
    other.__dict__ = own | replaced
    other._push_llm_text = replaced.get("push_text")
    other._event_handlers = {}
    other._settings = copy.copy(llm.settings)
    other._adapter = copy.copy(llm.get_llm_adapter())
    other._adapter._builtin_tools = {**other._adapter.builtin_tools}
    other._extensions = [*map(copy.copy, own.get("_extensions", ()))]  # Since Pipecat 1.19.
    other.settings.system_instruction = with_own_instruction(llm, system)
    other._base_system_instruction = other.settings.system_instruction
    if is_a(llm, "OpenAIResponsesLLMService"):
        # The copy must stay off the live service's websocket.
        from pipecat.services.openai.responses.llm import OpenAIResponsesHttpLLMService

        other.__class__ = OpenAIResponsesHttpLLMService
    return cast(Service, other)


def has_two_hosts(llm: Any) -> bool:
    """Whether a websocket service was moved to another host, and its HTTP client was not."""
    if not is_a(llm, "OpenAIResponsesLLMService"):
        return False
    http_host: str = llm._client.base_url.host
    return http_host == "api.openai.com" and urlsplit(llm._ws_url).hostname != http_host


def address_of(llm: Service) -> str:
    """The base URL of a service's client, if it has one."""
    return str(getattr(getattr(llm, "_client", None), "base_url", ""))


@contextmanager
def retrying_only_if(llm: Service, may_retry: Callable[[Any], bool]) -> Iterator[None]:
    """Have a say in whether OpenAI's or Anthropic's SDK retries after a response."""
    client: Any = getattr(llm, "_client", None)
    if hasattr(type(client), "_should_retry") and "_should_retry" not in vars(client):
        sdk_would = client._should_retry

        def should_retry(response: Any) -> bool:
            allows = _may_retry.get()
            return (allows is None or allows(response)) and sdk_would(response)

        client._should_retry = should_retry
    token = _may_retry.set(may_retry)
    try:
        yield
    finally:
        _may_retry.reset(token)


async def request(other: Any, context: LLMContext) -> None:
    """Make a twin's streaming request."""
    await other._process_context(context)


@asynccontextmanager
async def own_client(other: Any) -> AsyncIterator[None]:
    """Give a Google twin its own client, as the service closes its one on End and on Cancel."""
    other.create_client()
    try:
        yield
    finally:
        await other._close_client()
