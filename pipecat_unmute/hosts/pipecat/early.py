"""The one early request that may be in flight."""

import asyncio
from collections.abc import Callable

from pipecat.processors.aggregators.llm_context import LLMContext

from pipecat_unmute.hosts.pipecat.private import Service
from pipecat_unmute.hosts.pipecat.side import SideRequest, can_ask_early
from pipecat_unmute.hosts.pipecat.tools import Tools
from pipecat_unmute.steps.actions import Ask


class Early:
    """Sends a guessed request, and hands it over only if the guess was exact."""

    def __init__(
        self, tools: Tools, context: LLMContext, track: Callable[[asyncio.Task[None]], object]
    ) -> None:
        self._tools, self._context, self._track = tools, context, track
        self._key: object = None
        self._request: SideRequest | None = None

    def want(self, llm: Service, ask: Ask | None) -> None:
        """Have this request in flight, and no other."""
        if ask and self._key == (llm, self._context.tools, ask):
            return
        self.discard()
        if ask and can_ask_early(llm):
            self._key = (llm, self._context.tools, ask)
            self._request = SideRequest(llm, ask.request.system, self._tools.context_for(llm, ask))
            self._track(self._request.task)

    def take(self, llm: Service, ask: Ask) -> SideRequest | None:
        """The early request, if it is this very one."""
        if self._key != (llm, self._context.tools, ask):
            return None
        request, self._request, self._key = self._request, None, None
        return request

    def discard(self) -> None:
        """Cancel the early request."""
        if self._request:
            self._request.task.cancel()
        self._request = self._key = None
