"""What a simulated call keeps and can do, on any framework."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import fields

from pydantic import BaseModel

from pipecat_unmute.events import CallEnd, Event
from pipecat_unmute.runtime.hooks import CallHooks
from pipecat_unmute.runtime.tasks import CallTasks, inside_of
from pipecat_unmute.state import CallState
from pipecat_unmute.steps.states import CallPhase


class SimulatedCall[ValuesT: BaseModel](ABC):
    """Use it with `async with`. An error inside the block carries the transcript.

    Attributes:
        heard: What the agent said, a reply at a time.
        events: What reached `hooks`.
        errors: The framework's error messages.
        patience_seconds: How long any wait may take before it raises `TimeoutError`.
    """

    patience_seconds = 90.0
    _tasks: CallTasks
    _running: asyncio.Future[None]

    def __init__(
        self,
        state: CallState[ValuesT] | CallHooks[ValuesT],
        on_line: Callable[[str], object] | None,
    ) -> None:
        self.hooks = state if isinstance(state, CallHooks) else CallHooks(state)
        self.state = self.hooks.state
        self.heard: list[str] = []
        self.events: list[Event] = []
        self.errors: list[str] = []
        self._lines: list[str] = []
        self._on_line = on_line
        self.hooks.on()(self._note_event)

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> None:
        await self.hang_up()
        await self._running
        if error:
            error.add_note(f"\nThe call:\n{self.transcript}")

    @property
    def transcript(self) -> str:
        """Who said what, with each event in its place."""
        return "\n".join(self._lines)

    @property
    def step(self) -> str | None:
        """The current step's name."""
        return self._tasks.step

    @property
    def is_over(self) -> bool:
        """Whether the framework has ended the call."""
        return self._running.done()

    async def say(self, text: str, *, wait: bool = True) -> list[str]:
        """Speak a whole turn, and return what the agent said to it. `""` is a cough."""
        await self.start_speaking(text)
        return await self.stop_speaking(wait=wait)

    @abstractmethod
    async def start_speaking(self, text: str = "") -> None:
        """Barge in, and leave the turn open."""

    @abstractmethod
    async def stop_speaking(self, *, wait: bool = True) -> list[str]:
        """Close the open turn, and return what the agent said to it."""

    @abstractmethod
    async def hang_up(self) -> CallEnd[ValuesT]:
        """End the call at once, as a disconnect does."""

    async def until(self, condition: Callable[[], object]) -> None:
        """Wait until something is true."""
        async with asyncio.timeout(self.patience_seconds):
            spins = 0
            while not condition():
                spins += 1
                # Most waits end within a few turns of the loop. A longer one must not hog it.
                await asyncio.sleep(0 if spins < 200 else 0.002)

    async def _result(self) -> CallEnd[ValuesT]:
        scene = inside_of(self._tasks).scene
        # A closing tool that outlasts settling holds up the framework's end, and not this result.
        while not (self.is_over or (scene.phase is CallPhase.SETTLED and scene.closing_call)):
            await asyncio.wait([self._running], timeout=0.01)
        if self.is_over:
            await self._running
        return await self.hooks.end()

    def _note(self, line: str) -> None:
        self._lines.append(line)
        if self._on_line:
            self._on_line(line)

    def _note_speech(self, text: str) -> None:
        self.heard.append(text)
        self._note(f"agent:  {text}")

    def _note_event(self, event: Event) -> None:
        self.events.append(event)
        details = " ".join(f"{f.name}={getattr(event, f.name)!r}" for f in fields(event))
        self._note(f"        [{type(event).__name__} {details}]")

    def _note_failure(self, message: str) -> None:
        self.errors.append(message)
        self._note(f"        [error: {message}]")
