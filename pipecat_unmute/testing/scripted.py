"""A model that gives the replies it was handed, in order."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Iterable, Sequence

from pipecat_unmute.model import ModelRequest, ToolCall

type Part = str | ToolCall | Exception | asyncio.Event
type Answer = Part | Sequence[Part]


class ScriptedModel:
    """Each answer is words, a `ToolCall`, or a list of them. `""` is an empty reply.

    An exception is raised, and an `asyncio.Event` holds the answer up until it is set.

    Args:
        replies: The answers to live requests.
        checks: The answers to checks. Once they run out, every check gets `not_yet`.

    Attributes:
        requests: The live requests so far, and `check_requests` the others.
    """

    def __init__(self, *replies: Answer, checks: Iterable[Answer] = ()) -> None:
        self.replies = deque(replies)
        self.checks = deque(checks)
        self.requests: list[ModelRequest] = []
        self.check_requests: list[ModelRequest] = []

    async def stream(self, request: ModelRequest) -> AsyncGenerator[str | ToolCall]:
        """Yield the next answer."""
        if request.must_call or request.response_schema:
            self.check_requests.append(request)
            answer = self.checks.popleft() if self.checks else ToolCall("not_yet")
        else:
            self.requests.append(request)
            answer = self.replies.popleft() if self.replies else "(The script has run out.)"
        for part in (
            [answer] if isinstance(answer, str | ToolCall | Exception | asyncio.Event) else answer
        ):
            if isinstance(part, Exception):
                raise part
            if isinstance(part, asyncio.Event):
                await part.wait()
            else:
                yield part
