"""A model whose requests a test can read and hold up."""

import asyncio

from salon import MEANINGS, told
from tools import FIND, reserve

from pipecat_unmute.testing import ObedientModel

LINES = MEANINGS | {"Any day.": [FIND, {"day": "2027-01-08"}], "Reserve it.": reserve()}


class Watched:
    """Records a model's requests, and holds up those whose prompt or note has `held_on` in it."""

    def __init__(self, kind=ObedientModel):
        self.model, self.requests, self.cancelled = kind(LINES), [], []
        self.held_on, self.gate, self.fail_once_on = None, asyncio.Event(), None

    def about(self, words):
        return [r for r in self.requests if words in told(r) and not r.must_call]

    async def stream(self, request):
        self.requests.append(request)
        if self.fail_once_on and self.fail_once_on in told(request):
            self.fail_once_on = None
            raise RuntimeError("down")
        try:
            if self.held_on and self.held_on in told(request):
                await self.gate.wait()
        except asyncio.CancelledError:
            self.cancelled.append(request)
            raise
        await asyncio.sleep(0)
        async for part in self.model.stream(request):
            yield part
