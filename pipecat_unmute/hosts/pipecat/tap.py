"""Stands between one LLM service and its pipeline, to shape its requests and read its replies."""

import asyncio
import copy
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol

from loguru import logger
from pipecat.frames.frames import (
    ControlFrame,
    ErrorFrame,
    Frame,
    FunctionCallFromLLM,
    InterruptionFrame,
    LLMContextFrame,
    LLMFullResponseEndFrame,
    LLMFullResponseStartFrame,
    LLMTextFrame,
    LLMUpdateSettingsFrame,
    SystemFrame,
)
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.frame_processor import FrameDirection

from pipecat_unmute.hosts.pipecat import private, setbacks
from pipecat_unmute.hosts.pipecat.playback import Playback, Sound
from pipecat_unmute.hosts.pipecat.private import Handler, Service
from pipecat_unmute.hosts.pipecat.quirks import quirks_of
from pipecat_unmute.hosts.pipecat.reader import FrameReader
from pipecat_unmute.hosts.pipecat.side import Part, SideRequest, tools_of
from pipecat_unmute.hosts.pipecat.tool_forms import with_tool_options
from pipecat_unmute.runtime import ReplyReader
from pipecat_unmute.runtime.failures import describe
from pipecat_unmute.steps.actions import Say

DOWNSTREAM = FrameDirection.DOWNSTREAM


class WakeFrame(ControlFrame):
    """Has the LLM's own task do what is due, where an interruption can cancel it."""


@dataclass
class MarkerFrame(ControlFrame):
    """Shows that every frame before it has passed the LLM."""

    arrived: asyncio.Event = field(default_factory=asyncio.Event)


class Listener(Protocol):
    """What a tap reports to."""

    playback: Playback

    async def work(self, tap: Tap, frame: LLMContextFrame | None) -> None:
        """Do what is due. A frame starts a turn."""

    def interrupted(self) -> None:
        """An interruption reached the LLM."""

    def settings_changed(self) -> None:
        """The app changed the LLM's settings."""

    def pushing(self, frame: Frame) -> None:
        """The LLM is about to push a frame."""

    async def close(self) -> None:
        """The LLM is about to be cleaned up."""


class Tap:
    """Wraps five public methods of one service instance, until that is cleaned up.

    Pipecat's event handlers can watch frames, but cannot hold back leaked text, keep a call from
    running, or answer a context frame with a reply that is already buffered.
    """

    def __init__(self, llm: Service, listener: Listener) -> None:
        private.check(llm)
        self.llm = llm
        self.run_calls = llm.run_function_calls
        self._process = llm.process_frame
        self._push = llm.push_frame
        self._push_error = llm.push_error_frame
        self._cleanup: Callable[[], Awaitable[None]] = llm.cleanup
        self._listener = listener
        self._reader: FrameReader | None = None
        # The end of a response that only made calls. The next reply's words go before it.
        self._kept_end: LLMFullResponseEndFrame | None = None
        self._pushed_content = False
        wrappers = {
            "process_frame": self._on_process,
            "push_frame": self._on_push,
            "push_error_frame": self._on_error,
            "run_function_calls": self._on_calls,
            "cleanup": self._on_cleanup,
        }
        # The app may have set one of these on the instance itself.
        self._replaced = {name: vars(llm).get(name) for name in wrappers}
        self._registered: set[str] = set()
        vars(llm).update(wrappers)

    def register(self, name: str, handler: Handler) -> None:
        """Give a tool a handler that outranks any other, until the call is over."""
        self._registered.add(name)
        self.llm.register_function(name, handler)

    async def ask(self, reply: ReplyReader, context: LLMContext, cause: LLMContextFrame) -> None:
        """Have the service make a request, as it would for a context frame."""
        # A copy keeps the frame's id, which turn strategies match on.
        frame = copy.copy(cause)
        frame.context = context
        with (
            private.prompted(self.llm, reply.ask.request.system),
            self._tool_options(context),
            setbacks.without_long_waits(self.llm),
            self._reading(reply, context) as reader,
        ):
            await self._process(frame, DOWNSTREAM)
            has_no_end_frame = reader.sound.has_words and not reader.began
            if not (reply.calls or reply.failed or has_no_end_frame):
                # A custom service may answer from a task of its own.
                await reader.ended.wait()

    async def replay(self, reply: ReplyReader, early: SideRequest) -> bool:
        """Play an early request's answer as the service's own. False if it failed unheard."""
        with self._reading(reply, early.context) as reader:
            first = await early.next()
            if early.error:
                return False
            await self.llm.push_frame(LLMFullResponseStartFrame())
            try:
                await self._push_parts(reader, early, first)
            finally:
                await self.llm.push_frame(LLMFullResponseEndFrame())
        return True

    async def say(self, line: Say) -> None:
        """Speak a fixed line as a reply, which also works in a pipeline with no TTS."""
        await self._begin(LLMFullResponseStartFrame(), Sound(line.speech, has_words=True))
        await self._push(LLMTextFrame(line.text))
        await self._end(LLMFullResponseEndFrame())

    async def end_response(self) -> None:
        """Close a response that was left open for words that did not follow."""
        if end := self._kept_end:
            self._kept_end = None
            await self._end(end)

    async def _end(self, end: LLMFullResponseEndFrame) -> None:
        self._listener.playback.ends(end)
        await self._push(end)

    async def _begin(self, start: LLMFullResponseStartFrame, sound: Sound) -> None:
        """A silent call and the words after it go out as one response, which saves frames."""
        self._pushed_content = False
        if self._kept_end:
            self._kept_end = None
            self._listener.playback.begins(None, sound)
        else:
            self._listener.playback.begins(start, sound)
            await self._push(start)

    @contextmanager
    def _tool_options(self, context: LLMContext) -> Iterator[None]:
        settings = self.llm.settings
        own = settings.extra
        extra = with_tool_options(own, quirks_of(self.llm), has_tools=bool(tools_of(context)))
        if extra == own:
            yield
            return
        settings.extra = extra
        try:
            yield
        finally:
            settings.extra = own

    @contextmanager
    def _reading(self, reply: ReplyReader, context: LLMContext) -> Iterator[FrameReader]:
        self._reader = FrameReader(reply, context, quirks_of(self.llm))
        try:
            yield self._reader
        finally:
            self._reader = None

    async def _push_parts(self, reader: FrameReader, early: SideRequest, part: Part | None) -> None:
        llm = self.llm
        if llm.metrics_enabled:
            await llm.start_processing_metrics(start_time=early.began_at)
            await llm.start_ttfb_metrics(start_time=early.began_at)
            await llm.stop_ttfb_metrics(end_time=early.answered_at)
            await llm.stop_ttfat_metrics(end_time=early.answered_at)
        while part is not None:
            if isinstance(part, str):
                await private.push_text(llm, part)
            elif isinstance(part, Frame):
                await llm.push_frame(part)
            else:
                reader.take_calls(part)
            part = await early.next()
        await llm.stop_processing_metrics(end_time=early.ended_at)
        if early.error and not early.may_ask_again:
            raise early.error

    async def _on_process(self, frame: Frame, direction: FrameDirection) -> None:
        if isinstance(frame, LLMContextFrame | WakeFrame):
            try:
                cause = frame if isinstance(frame, LLMContextFrame) else None
                await self._listener.work(self, cause)
            finally:
                await self.end_response()
            return
        if isinstance(frame, MarkerFrame):
            frame.arrived.set()
            return
        if isinstance(frame, InterruptionFrame):
            self._listener.interrupted()
        elif isinstance(frame, LLMUpdateSettingsFrame):
            self._listener.settings_changed()
        await self._process(frame, direction)

    async def _on_push(self, frame: Frame, direction: FrameDirection = DOWNSTREAM) -> None:
        if self._reader and not await self._lets_through(frame, self._reader):
            return
        if isinstance(frame, ErrorFrame) and private.is_a(frame.processor, "TTSService"):
            self._listener.playback.tts_failed()
        self._listener.pushing(frame)
        await self._push(frame, direction)

    async def _lets_through(self, frame: Frame, reader: FrameReader) -> bool:
        """Read one frame of a reply. False means that it was held back, or is already pushed."""
        if isinstance(frame, LLMTextFrame):
            frame.text = reader.speakable(frame.text)
            if not frame.text:
                return False
        elif isinstance(frame, LLMFullResponseStartFrame):
            reader.began = True
            await self._begin(frame, reader.sound)
            return False
        elif isinstance(frame, LLMFullResponseEndFrame):
            if rest := reader.finish():
                await self._push(LLMTextFrame(rest))
            elif reader.reply.calls and not self._pushed_content:
                self._kept_end = frame
                return False
            self._listener.playback.ends(frame)
        elif isinstance(frame, ErrorFrame):
            # The Responses service reports an empty reply as an error.
            is_empty = "no text or function call" in frame.error
            if frame.processor is self.llm and not is_empty:
                reader.reply.failed = True
        else:
            reader.note(frame)
        if not isinstance(frame, SystemFrame):
            self._pushed_content = True
        return True

    async def _on_error(self, error: ErrorFrame, *args: Any, **options: Any) -> None:
        cause = error.exception
        if self._reader and cause and setbacks.note(self.llm, cause, self._reader.quirks):
            # Pipecat would take a 400 to mean that the service is of no more use. Unreported, the
            # reply counts as empty and is asked again, or as mere talk and is checked.
            logger.warning(f"A reply was rejected with {describe(cause)}. The turn goes on.")
            return
        await self._push_error(error, *args, **options)

    async def _on_calls(self, function_calls: Sequence[FunctionCallFromLLM]) -> None:
        if self._reader:
            self._reader.take_calls(function_calls)
        else:
            await self.run_calls(function_calls)

    async def _on_cleanup(self) -> None:
        # Some services close their client here, and settling may still need it.
        try:
            await self._listener.close()
        finally:
            self._restore()
        await self._cleanup()

    def _restore(self) -> None:
        """Leave nothing of this call on a service that the next call may use."""
        for name, own in self._replaced.items():
            vars(self.llm).pop(name, None)
            if own:
                setattr(self.llm, name, own)
        while self._registered:
            self.llm.unregister_function(self._registered.pop())


def is_tapped(llm: Service) -> bool:
    """Whether a call is using this service."""
    return isinstance(getattr(llm.cleanup, "__self__", None), Tap)
