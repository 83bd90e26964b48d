"""Finds the aggregators and the LLM around `UnmuteFlows`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pipecat.pipeline.llm_switcher import LLMSwitcher
from pipecat.processors.aggregators.llm_response_universal import (
    LLMAssistantAggregator,
    LLMUserAggregator,
)
from pipecat.processors.frame_processor import FrameProcessor
from pipecat.services.llm_service import LLMService

from pipecat_unmute.errors import SpecError
from pipecat_unmute.hosts.pipecat.private import Service, is_a
from pipecat_unmute.hosts.pipecat.side import tools_of
from pipecat_unmute.spec import AgentSpec, groups_of, steps_of, taken_names
from pipecat_unmute.tools import Form, form_of, tool_name

_ORDER = "Order the pipeline [..., aggregators.user(), flows, llm, ..., aggregators.assistant()]."


class WiringError(RuntimeError):
    """A pipeline that `UnmuteFlows` cannot work in. The message says what to change."""


class Voiced(FrameProcessor):
    """A processor that stands for a TTS, and so makes its pipeline a voice call."""


@dataclass(frozen=True)
class Wiring:
    """The processors that `UnmuteFlows` works with."""

    user: LLMUserAggregator
    service: Service | LLMSwitcher[Any]
    assistant: LLMAssistantAggregator
    has_stt: bool
    has_tts: bool
    rtvi: FrameProcessor | None
    dtmf_aggregators: tuple[FrameProcessor, ...]

    @property
    def llms(self) -> list[Service]:
        """Every LLM that may get a request."""
        return self.service.llms if isinstance(self.service, LLMSwitcher) else [self.service]

    @property
    def active_llm(self) -> Service:
        """The one that gets the next request."""
        return self.service.active_llm if isinstance(self.service, LLMSwitcher) else self.service


def check_tools(spec: AgentSpec) -> None:
    """Pipecat cannot run a tool that was written for LiveKit."""
    steps = (step for group in groups_of(spec) for step in steps_of(group))
    for tool in (*spec.tools, *(tool for step in steps for tool in step.tools)):
        if form_of(tool) is Form.LIVEKIT:
            raise SpecError(
                f"The tool {tool_name(tool)!r} is a LiveKit function tool, which Pipecat cannot "
                "run. Write it as an async function whose first parameter is named params."
            )


def find(flows: FrameProcessor, spec: AgentSpec) -> Wiring:
    """Look along the whole pipeline, as other processors may sit in between."""
    order = [*_flattened(flows.pipeline_worker.pipeline)]
    place = order.index(flows)
    before = order[:place][::-1]
    after = order[place + 1 :]
    user = next((p for p in before if isinstance(p, LLMUserAggregator | LLMService)), None)
    kinds = (LLMService, LLMSwitcher, LLMUserAggregator, type(flows))
    service = next((p for p in after if isinstance(p, kinds)), None)
    if not isinstance(user, LLMUserAggregator):
        raise WiringError(f"UnmuteFlows must follow the user aggregator, before the LLM. {_ORDER}")
    if not isinstance(service, LLMService | LLMSwitcher):
        raise WiringError(f"One UnmuteFlows must come before the LLM service. {_ORDER}")
    assistants = (p for p in after if isinstance(p, LLMAssistantAggregator))
    assistant = next((p for p in assistants if p.context is user.context), None)
    if assistant is None:
        raise WiringError(f"UnmuteFlows needs the assistant aggregator of the same pair. {_ORDER}")
    names = {tool.name for tool in tools_of(user.context)}
    if clash := names & taken_names(spec):
        raise WiringError(f"Rename the context's tool {min(clash)!r}: UnmuteFlows has such a tool.")
    wiring = Wiring(
        user,
        service,
        assistant,
        has_stt=any(is_a(p, "STTService") for p in before),
        has_tts=any(is_a(p, "TTSService") or isinstance(p, Voiced) for p in after),
        rtvi=next((p for p in before if is_a(p, "RTVIProcessor")), None),
        dtmf_aggregators=tuple(p for p in before if is_a(p, "DTMFAggregator")),
    )
    for llm in wiring.llms:
        if llm.service_metadata_frame().is_realtime_service:
            raise WiringError(
                f"{type(llm).__name__} is a realtime service, which keeps its history on the "
                "server. Use an STT service, a text LLM service and a TTS service instead."
            )
    return wiring


def _flattened(processor: FrameProcessor) -> Iterator[FrameProcessor]:
    yield processor
    for inner in processor.processors:
        yield from _flattened(inner)
