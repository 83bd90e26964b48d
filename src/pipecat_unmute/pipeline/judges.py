"""Chooses who answers a call's decisions."""

from loguru import logger

from pipecat_unmute.models.judge import Judge
from pipecat_unmute.models.private import Service
from pipecat_unmute.models.protocol import ModelCall, ModelRequest
from pipecat_unmute.models.side import can_force, judge_for, model_of
from pipecat_unmute.steps.actions import Verdict


class Judges:
    """The call's LLM if it can be forced, else the summarizer, else the LLM's `run_inference`."""

    def __init__(self, summarizer: ModelCall | Service | None) -> None:
        self._summarizer = summarizer
        self._judges: dict[Service, Judge | None] = {}

    async def decide(
        self, llm: Service, request: ModelRequest, seconds: float, *, at_end: bool = False
    ) -> Verdict:
        """The decision, or why there is none."""
        source = llm if can_force(llm) else self._summarizer or llm
        if llm not in self._judges:
            self._judges[llm] = judge_for(source)
            if self._judges[llm] is None:
                logger.warning(
                    f"{type(source).__name__} cannot be asked outside the pipeline, so steps get "
                    "no finish check. Give AgentSpec a summarizer that can."
                )
        if (judge := self._judges[llm]) is None:
            return "no_model"
        if at_end:
            judge.model = model_of(source, at_end=True)
        return await judge.decide(request, seconds)
