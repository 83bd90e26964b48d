"""Chooses who answers a call's checks and summaries, beside its replies."""

import asyncio
from collections.abc import Callable
from typing import Any, NamedTuple, cast

from loguru import logger

from pipecat_unmute import limits
from pipecat_unmute.model import ModelCall, ModelRequest, ModelService
from pipecat_unmute.runtime.failures import describe
from pipecat_unmute.runtime.judge import Judge, text_of
from pipecat_unmute.steps.actions import Verdict

Source = ModelCall | ModelService


class SideModel(NamedTuple):
    """A model that can be asked beside the live reply, and whether it can be forced to call."""

    model: ModelCall
    can_force: bool


SERVICE_ADAPTERS: list[Callable[[Any, bool], SideModel | None]] = []
"""Each host's way to ask its framework's services. It takes a service and `at_end`."""


def side_model_of(source: Source | None, *, at_end: bool = False) -> SideModel | None:
    """A model or a service as a side model. `at_end` means that its framework may be closing."""
    if source is None:
        return None
    if hasattr(source, "stream"):
        return SideModel(cast(ModelCall, source), can_force=True)
    return next(filter(None, (adapt(source, at_end) for adapt in SERVICE_ADAPTERS)), None)


class SideModels:
    """One call's checks and summaries."""

    def __init__(self, summarizer: Source | None) -> None:
        self._summarizer = summarizer
        # A judge remembers what its provider has rejected. These are by the source's `id`.
        self._judges: dict[int, Judge] = {}
        self._warned_of: set[int] = set()

    async def decide(
        self, own: Source | None, request: ModelRequest, seconds: float, *, at_end: bool = False
    ) -> Verdict:
        """The verdict, or why there is none. `own` is the call's model."""
        judge = self._choose(own, at_end=at_end)
        if judge:
            return await judge.decide(request, seconds)
        if own is not None and id(own) not in self._warned_of:
            self._warned_of.add(id(own))
            logger.warning(
                f"{type(own).__name__} cannot be asked outside the pipeline, so steps get no "
                "finish check. Give AgentSpec a summarizer that can."
            )
        return "no_model"

    async def summarize(self, request: ModelRequest) -> str:
        """The summary, or nothing if it fails."""
        side = side_model_of(self._summarizer)
        if side is None:
            logger.warning("The summarizer cannot be asked. The step hears the call.")
            return ""
        try:
            async with asyncio.timeout(limits.WAIT_SECONDS):
                return await text_of(side.model, request)
        except Exception as error:
            logger.warning(f"The summary failed with {describe(error)}. The step hears the call.")
            return ""

    def _choose(self, own: Source | None, *, at_end: bool) -> Judge | None:
        """The call's model if it can be forced, else the summarizer, else that model after all."""
        side = side_model_of(own, at_end=at_end)
        if side and side.can_force:
            return self._judge(own, side)
        if summarizer := side_model_of(self._summarizer, at_end=at_end):
            return self._judge(self._summarizer, summarizer)
        return self._judge(own, side) if side else None

    def _judge(self, source: object, side: SideModel) -> Judge:
        judge = self._judges.setdefault(id(source), Judge(side.model, forced=side.can_force))
        judge.model = side.model
        return judge
