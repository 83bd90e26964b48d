"""How providers differ, as data. Each entry names its source."""

import re
from dataclasses import dataclass
from enum import Enum, auto
from weakref import WeakKeyDictionary

from pipecat_unmute.hosts.pipecat import private
from pipecat_unmute.hosts.pipecat.private import Service


class Quirk(Enum):
    """Something that only some providers need or do."""

    BINDS_THOUGHTS = auto()
    """A thinking block is valid only after the prompt, tools and messages that led to it."""
    NO_EMPTY_REQUIRED = auto()
    """A tool with no parameters must have no `required`. Some proxies insist on having it."""
    REJECTS_NULLS = auto()
    """A null for an optional parameter fails the whole reply, unless the schema allows it."""
    STRICT_BY_DEFAULT = auto()
    """Every parameter is required, unless the tool says that it is not strict."""
    REPEATS_CALLS = auto()
    """A reply may hold finished calls again, under their old ids."""
    KEEPS_LAST_CALL = auto()
    """Of parallel calls, Pipecat's service passes on only the last."""
    ONE_AT_A_TIME = auto()
    """Requests wait in line, so an early one delays the one that the caller waits for."""
    IGNORES_TOOL_CHOICE = auto()
    """A call cannot be forced, though the request is accepted."""
    USER_FIRST = auto()
    """The first message must be the user's."""
    ALTERNATES = auto()
    """The user and the assistant must take turns, with the user first."""
    CLOSES_CLIENT = auto()
    """The service closes its client on End and on Cancel."""
    FORCED_BY_TOOL_CONFIG = auto()
    """Pipecat's adapter drops the context's `tool_choice`."""


@dataclass(frozen=True)
class Entry:
    """A quirk and who has it. Any one sign is enough.

    Attributes:
        services: Names of Pipecat's classes.
        address: A pattern in the client's base URL, for a provider behind a generic service.
        model: A pattern in the model's name.
        rejection: A pattern in the provider's error, for when nothing else gave it away.
    """

    quirk: Quirk
    source: str
    services: tuple[str, ...] = ()
    address: str | None = None
    model: str | None = None
    rejection: str | None = None


_GROQ_ADDRESS = r"//api\.groq\.com/"
_OLLAMA_ADDRESS = r":11434/"

ENTRIES = (
    Entry(
        Quirk.BINDS_THOUGHTS,
        "https://platform.claude.com/docs/en/build-with-claude/preserved-thinking",
        services=("AnthropicLLMService",),
    ),
    Entry(
        Quirk.NO_EMPTY_REQUIRED,
        "https://github.com/livekit/agents/pull/5082",
        services=("GroqLLMService",),
        address=_GROQ_ADDRESS,
        rejection=r"'required' present but 'properties' is missing",
    ),
    Entry(
        Quirk.REJECTS_NULLS,
        "https://github.com/vierisid/jarvis/issues/199",
        services=("GroqLLMService",),
        address=_GROQ_ADDRESS,
    ),
    Entry(
        Quirk.STRICT_BY_DEFAULT,
        "OpenAI's function-calling guide; https://github.com/vercel/ai/pull/15889",
        services=(private.RESPONSES,),
    ),
    Entry(
        Quirk.REPEATS_CALLS,
        "Pipecat's services/mistral/llm.py",
        services=("MistralLLMService",),
        address=r"//api\.mistral\.ai/",
    ),
    Entry(
        Quirk.KEEPS_LAST_CALL,
        "Pipecat's services/anthropic/llm.py, 1.15 and 1.19",
        services=("AnthropicLLMService",),
    ),
    Entry(
        Quirk.ONE_AT_A_TIME,
        "Ollama's FAQ, on OLLAMA_NUM_PARALLEL",
        services=("OLLamaLLMService",),
        address=_OLLAMA_ADDRESS,
    ),
    Entry(
        Quirk.IGNORES_TOOL_CHOICE,
        "https://github.com/ollama/ollama/issues/17921",
        services=("OLLamaLLMService",),
        address=_OLLAMA_ADDRESS,
    ),
    Entry(
        Quirk.USER_FIRST,
        "https://github.com/strands-agents/harness-sdk/issues/2085",
        services=("AWSBedrockLLMService",),
        model=r"amazon[./]nova",
        rejection=r"must start with a user message",
    ),
    Entry(
        Quirk.ALTERNATES,
        "https://github.com/vllm-project/vllm/issues/6862",
        model=r"gemma|(mi[sx]|minis|magis|devs|codes|pix)tral",
        rejection=r"roles must alternate",
    ),
    Entry(
        Quirk.CLOSES_CLIENT,
        "Pipecat's services/google/llm.py, and services/google/interactions/llm.py in 1.19",
        services=private.GOOGLE,
    ),
    Entry(
        Quirk.FORCED_BY_TOOL_CONFIG,
        "Pipecat's adapters/llm/services/gemini_adapter.py",
        services=("GoogleLLMService",),
    ),
)

_learnt: WeakKeyDictionary[Service, frozenset[Quirk]] = WeakKeyDictionary()


def quirks_of(llm: Service) -> frozenset[Quirk]:
    """What is known of this service's provider, with the model that it has now."""
    address = private.address_of(llm)
    # A `ModelCall` is promised each message as it is, whatever its class is called.
    model = None if private.is_a(llm, "ModelCallLLMService") else llm.settings.model
    known = frozenset(
        entry.quirk
        for entry in ENTRIES
        if private.is_a(llm, *entry.services)
        or _shows(entry.address, address)
        or _shows(entry.model, model)
    )
    return known | _learnt.get(llm, frozenset())


def learn(llm: Service, error: BaseException) -> set[Quirk]:
    """Note the quirks that an error gives away, and return them."""
    shown = {entry.quirk for entry in ENTRIES if _shows(entry.rejection, str(error))}
    _learnt[llm] = _learnt.get(llm, frozenset()) | shown
    return shown


def _shows(pattern: str | None, text: object) -> bool:
    return bool(pattern and isinstance(text, str) and re.search(pattern, text, re.IGNORECASE))
