"""Pins each private Pipecat name that the library uses, so an upgrade that moves one fails here."""

import ast
from pathlib import Path

import pytest
from pipecat.adapters.llm.schemas.direct_function import tool_options
from pipecat.frames.frames import LLMTextFrame
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.services.anthropic.llm import AnthropicLLMService
from pipecat.services.google.llm import GoogleLLMService
from pipecat.services.llm_service import LLMService
from pipecat.services.openai.llm import OpenAILLMService
from pipecat.services.openai.responses.llm import (
    OpenAIResponsesHttpLLMService,
    OpenAIResponsesLLMService,
)
from salon import text_call

from pipecat_unmute import ModelCallLLMService
from pipecat_unmute.hosts.pipecat import private
from pipecat_unmute.testing import ScriptedModel
from pipecat_unmute.tools import timeout_of

PINNED = {
    "_adapter",
    "_base_system_instruction",
    "_builtin_tools",
    "_client",
    "_close_client",
    "_compose_system_instruction",
    "_event_handlers",
    "_extensions",
    "_pipecat_cleanup",
    "_pipecat_timeout_secs",
    "_process_context",
    "_push_llm_text",
    "_settings",
    "_should_retry",
    "_sync_registered_tool_handlers",
    "_ws_url",
    "_BaseOpenAIResponsesLLMService",
}
SERVICES = [
    OpenAILLMService,
    OpenAIResponsesHttpLLMService,
    OpenAIResponsesLLMService,
    GoogleLLMService,
    AnthropicLLMService,
]


@pytest.fixture
def llm():
    return ModelCallLLMService(ScriptedModel(), system_instruction="Be brief.")


@tool_options(cancel_on_interruption=False, cancellable_by_llm=True, timeout_secs=3)
async def send_text(params):
    """Send a text."""


def private_names(path):
    """The private attributes that a file takes from anything but `self`, or names in a string."""
    names = set()
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) not in ("self", "cls"):
            names.add(node.attr)
        elif isinstance(node, ast.keyword):
            names.add(node.arg or "")
        elif isinstance(node, ast.Constant) and str(node.value).isidentifier():
            names.add(str(node.value))
    return {name for name in names if name.startswith("_") and name[1:2].isalpha()}


def test_every_private_name_is_in_one_file_and_is_pinned():
    home = Path(private.__file__)
    assert private_names(home) == PINNED
    assert {path for path in home.parent.glob("*.py") if private_names(path)} == {home}


@pytest.mark.parametrize("kind", SERVICES)
def test_each_known_service_is_recognised_and_makes_its_request_in_process_context(kind):
    assert private.is_a(object.__new__(kind), *private.CAN_COPY)
    assert "_process_context" in kind.process_frame.__code__.co_names


def test_a_prompt_replaces_the_base_instruction_for_one_request(llm):
    llm.append_system_instruction("No symbols.")
    with private.prompted(llm, "Ask the day."):
        private.register_tools(llm, LLMContext())
        assert llm.settings.system_instruction == "Be brief.\n\nAsk the day.\n\nNo symbols."
    assert llm.settings.system_instruction == "Be brief.\n\nNo symbols."


def test_a_contexts_tools_are_registered_and_unregistered(llm):
    private.register_tools(llm, LLMContext(tools=[send_text]))
    assert llm.has_function("send_text")
    private.register_tools(llm, LLMContext())
    assert not llm.has_function("send_text")


async def test_model_text_is_pushed_as_a_text_frame(llm):
    pushed = []

    async def push_frame(frame):
        pushed.append(frame)

    llm.push_frame = push_frame
    await private.push_text(llm, "Hello.")
    assert [(type(frame), frame.text) for frame in pushed] == [(LLMTextFrame, "Hello.")]


def test_a_twin_has_its_own_settings_tools_and_add_ons(llm):
    private.register_tools(llm, with_tool := LLMContext(tools=[send_text]))
    before = llm.settings.system_instruction, [*llm.get_llm_adapter().builtin_tools]
    assert before[0] != "Be brief." and before[1]

    twin = private.twin(llm, "Ask the day.")
    private.register_tools(twin, LLMContext())
    assert twin.settings.system_instruction == "Be brief.\n\nAsk the day."
    assert not twin.has_function("send_text") and not twin.get_llm_adapter().builtin_tools

    assert llm.has_function("send_text") and llm.get_llm_adapter().builtin_tools
    private.register_tools(llm, with_tool)
    assert (llm.settings.system_instruction, [*llm.get_llm_adapter().builtin_tools]) == before
    assert hasattr(llm, "_extensions") == hasattr(LLMService, "add_extension")


async def test_a_twin_fires_none_of_the_apps_event_handlers(llm):
    fired = []
    llm.add_event_handler("on_before_push_frame", lambda service: fired.append(service))
    for service in (private.twin(llm, ""), llm):
        await service._call_event_handler("on_before_push_frame")
    assert fired == [llm]


async def test_a_google_twin_opens_and_closes_a_client_of_its_own():
    llm = GoogleLLMService(api_key="test")
    twin = private.twin(llm, "")
    async with private.own_client(twin):
        assert twin._client not in (None, llm._client)
    assert twin._client is None and llm._client


def test_a_tools_own_timeout_is_read():
    assert (timeout_of(send_text), timeout_of(print)) == (3, None)


@pytest.mark.parametrize("kind", SERVICES)
def test_each_known_service_has_all_that_is_needed(kind):
    private.check(kind(api_key="test"))


@pytest.mark.parametrize(
    "name", ["_push_llm_text", "_sync_registered_tool_handlers", "_base_system_instruction"]
)
async def test_a_missing_name_stops_the_pipeline_at_set_up(llm, name, monkeypatch):
    monkeypatch.delattr(llm if name in vars(llm) else LLMService, name)
    with pytest.raises(private.UnsupportedPipecat, match=f"{name}.*Upgrade pipecat-unmute"):
        private.check(llm)
    async with text_call(llm) as call:
        await call.until(lambda: call.is_over)
        assert any(name in error and "Upgrade" in error for error in call.errors)
