"""Chooses who answers a call's decisions."""

from loguru import logger

from pipecat_unmute.hosts.pipecat.private import Service
from pipecat_unmute.hosts.pipecat.side import can_force, judge_for, model_of
from pipecat_unmute.model import ModelCall, ModelRequest
from pipecat_unmute.runtime.judge import Judge
from pipecat_unmute.steps.actions import Verdict


class Judges:
    """The call's LLM if it can be forced, else the summarizer, else the LLM's `run_inference`."""

    def __init__(self, summarizer: ModelCall | Service | None) -> None:
        self._summarizer = summarizer
        self._chosen: dict[Service, tuple[ModelCall | Service, Judge] | None] = {}

    async def decide(
        self, llm: Service, request: ModelRequest, seconds: float, *, at_end: bool = False
    ) -> Verdict:
        """The decision, or why there is none."""
        if llm not in self._chosen:
            self._chosen[llm] = self._choose(llm)
        if (chosen := self._chosen[llm]) is None:
            return "no_model"
        source, judge = chosen
        judge.model = model_of(source, at_end=at_end)
        return await judge.decide(request, seconds)

    def _choose(self, llm: Service) -> tuple[ModelCall | Service, Judge] | None:
        for source in [llm] if can_force(llm) else [self._summarizer, llm]:
            if source is not None and (judge := judge_for(source)):
                return source, judge
        logger.warning(
            f"{type(llm).__name__} cannot be asked outside the pipeline, so steps get no finish "
            "check. Give AgentSpec a summarizer that can."
        )
        return None
