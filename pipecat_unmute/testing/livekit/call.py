"""A spoken call through a real `AgentSession`, with no room and no cloud."""

import asyncio
from collections.abc import Callable
from typing import Any, Literal, Self

from livekit.agents import AgentSession, ErrorEvent, SpeechCreatedEvent, llm
from livekit.agents.voice import SpeechHandle
from pydantic import BaseModel

from pipecat_unmute.events import CallEnd
from pipecat_unmute.hosts.livekit.agent import UnmuteAgent
from pipecat_unmute.hosts.livekit.model_call import ModelCallLLM
from pipecat_unmute.model import ModelCall
from pipecat_unmute.runtime.hooks import CallHooks
from pipecat_unmute.runtime.tasks import inside_of
from pipecat_unmute.spec import AgentSpec
from pipecat_unmute.state import CallState
from pipecat_unmute.steps.states import LineState
from pipecat_unmute.testing.livekit import audio
from pipecat_unmute.testing.scripted import ScriptedModel
from pipecat_unmute.testing.simulated import SimulatedCall

# Turns of the event loop in which one part of a session passes something on to the next.
_TICKS = 20


class LiveKitCall[ValuesT: BaseModel](SimulatedCall[ValuesT]):
    """Use it with `async with`, as you would a `TextCall`.

    Args:
        spec: The agent.
        state: The call's state, or hooks that hold it.
        model: A `ModelCall` or a LiveKit LLM.
        session: Keyword arguments for the `AgentSession`, such as `userdata`. The keys of its
            `turn_handling` replace the kit's one by one.
        on_line: Gets each line of the transcript as it happens.
        **options: For `UnmuteAgent`. Look-ahead and preemptive generation are off for a
            `ScriptedModel`, whose replies they would use up.
    """

    def __init__(
        self,
        spec: AgentSpec,
        state: CallState[ValuesT] | CallHooks[ValuesT],
        model: ModelCall | llm.LLM[Any],
        *,
        session: dict[str, Any] | None = None,
        on_line: Callable[[str], object] | None = None,
        **options: Any,
    ) -> None:
        super().__init__(state, on_line)
        may_guess = not isinstance(model, ScriptedModel)
        options.setdefault("look_ahead", may_guess)
        self.agent = UnmuteAgent(spec, call=self.hooks, **options)
        self._tasks = self.agent.tasks
        self._scene = inside_of(self._tasks).scene
        self.llm = model if isinstance(model, llm.LLM) else ModelCallLLM(model)
        self.session = simulated_session(self.llm, session or {}, preemptive=may_guess)
        self.session.input.audio = self._microphone = audio.Microphone()
        self.session.output.audio = self._speaker = audio.Loudspeaker(self._note_speech)
        self.session.on("speech_created", self._note_handle)
        self.session.on("user_input_transcribed", self._note_transcript)
        self.session.on("error", self._note_error)
        self._handles: list[SpeechHandle] = []
        self._transcripts = 0
        self._has_hung_up = False

    async def __aenter__(self) -> Self:
        self._running = asyncio.get_running_loop().create_future()
        self.session.once("close", lambda _: self._running.set_result(None))
        await self.session.start(self.agent, record=False)
        return self

    async def open(self) -> list[str]:
        """Have the agent speak first, and return what it said."""
        self.session.generate_reply()
        return await self.wait()

    async def send_text(self, text: str) -> list[str]:
        """Type a turn, as a client in the room does, and return what the agent said to it."""
        self._note(f"caller: {text}")
        await self.session.interrupt()
        self.session.generate_reply(user_input=text)
        return await self.wait()

    async def press(self, keys: str) -> list[str]:
        """Press keys on the keypad, such as "1234#", and return what the agent said to them."""
        self._note(f"caller presses {len(keys)} keys")
        for key in keys:
            self.agent.press(key)
        return await self.wait()

    async def start_speaking(self, text: str = "") -> None:
        """Barge in, and leave the turn open."""
        if self.session.user_state != "speaking":
            self._microphone.send(" ")
            await self.until(lambda: self.session.user_state == "speaking" or self.is_over)
            await self._breathe()
        if text.strip():
            self._note(f"caller: {text}")
            before = self._transcripts
            self._microphone.send(text)
            await self.until(lambda: self._transcripts > before or self.is_over)
            await self._breathe()

    async def stop_speaking(self, *, wait: bool = True) -> list[str]:
        """Close the open turn, and return what the agent said to it."""
        before = len(self.heard)
        self._microphone.send("")
        await self.until(lambda: not self._scene.caller_is_speaking or self.is_over)
        await (self.wait() if wait else self._breathe())
        return self.heard[before:]

    def pause_audio(self, before: Literal["start", "end"] = "end") -> None:
        """Stop the agent's speech just short of its start or its end, so a barge-in lands there."""
        self._speaker.paused_before = before

    async def resume_audio(self) -> list[str]:
        """Let it play on, and return what was then said."""
        before = len(self.heard)
        self._speaker.paused_before = None
        self._speaker.play()
        await self.wait()
        return self.heard[before:]

    async def wait(self) -> list[str]:
        """Wait until the agent has nothing left to do, and return what it said meanwhile."""
        before = len(self.heard)
        await self._breathe()
        while not self._is_idle():
            await self.until(self._is_idle)
            await self._breathe()
        return self.heard[before:]

    async def hang_up(self, how: Literal["cancel", "end"] = "cancel") -> CallEnd[ValuesT]:
        """End the call, at once as a disconnect does, or after the agent's speech."""
        if not (self.is_over or self._has_hung_up):
            self._has_hung_up = True
            self._note("caller hangs up")
            if how == "end":
                self._speaker.paused_before = None
                self._speaker.play()
            self.session.shutdown(drain=how == "end")
        return await self._result()

    def _is_idle(self) -> bool:
        if self.is_over:
            return True
        if self._tasks.is_busy or self._scene.line is not LineState.OPEN:
            return False
        self._handles = [handle for handle in self._handles if not handle.done()]
        is_due = any(handle.scheduled for handle in self._handles)
        return not is_due or self._speaker.is_holding or self._scene.caller_is_speaking

    async def _breathe(self) -> None:
        for _ in range(_TICKS):
            await asyncio.sleep(0)

    def _note_handle(self, event: SpeechCreatedEvent) -> None:
        self._handles.append(event.speech_handle)

    def _note_transcript(self, _: object) -> None:
        self._transcripts += 1

    def _note_error(self, event: ErrorEvent) -> None:
        self._note_failure(f"{event.error.type}: {event.error.error!r}")


def simulated_session(
    model: llm.LLM[Any], chosen: dict[str, Any], *, preemptive: bool
) -> AgentSession[Any]:
    """A session on the stand-ins for speech, with `chosen` in place of its other arguments."""
    # LiveKit's defaults for these two can call its cloud.
    interruption = {"mode": "vad", "resume_false_interruption": False}
    turns = {
        "turn_detection": "vad",
        "endpointing": {"min_delay": 0},
        "preemptive_generation": {"enabled": preemptive},
    } | chosen.get("turn_handling", {})
    turns["interruption"] = interruption | turns.get("interruption", {})
    defaults: dict[str, Any] = {
        "vad": audio.VAD(),
        "stt": audio.STT(),
        "tts": audio.TTS(),
        "tts_text_transforms": None,
        "aec_warmup_duration": None,
        "user_away_timeout": None,
        "session_close_transcript_timeout": 0,
    }
    return AgentSession(llm=model, **(defaults | chosen | {"turn_handling": turns}))
