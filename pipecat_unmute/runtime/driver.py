"""Runs one call on a host: it carries out what the rules decide, within the time limits."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Coroutine, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Literal, NamedTuple

from loguru import logger

from pipecat_unmute import limits
from pipecat_unmute.events import Requested
from pipecat_unmute.model import Json, ModelRequest, ToolCall
from pipecat_unmute.runtime.background import Background
from pipecat_unmute.runtime.early import Early
from pipecat_unmute.runtime.failures import describe
from pipecat_unmute.runtime.host import EarlyReply, Host
from pipecat_unmute.runtime.keys import Keys
from pipecat_unmute.runtime.quiet import Quiet
from pipecat_unmute.runtime.reply import ReplyReader
from pipecat_unmute.runtime.settling import DriversPart
from pipecat_unmute.runtime.shutdown import OpenCall
from pipecat_unmute.runtime.side_models import SideModels
from pipecat_unmute.runtime.tasks import CallTasks, inside_of
from pipecat_unmute.runtime.tool_runs import KeepResult, StartTool, ToolRuns, failure
from pipecat_unmute.runtime.warm_up import warm_up
from pipecat_unmute.spec import RESERVED_NAMES, Target
from pipecat_unmute.steps import asking
from pipecat_unmute.steps.actions import (
    Ask,
    Check,
    Enter,
    HangUp,
    Run,
    Say,
    Speech,
    Summarize,
    Verdict,
)

type Span = Callable[[str, str | None], AbstractContextManager[Callable[[Verdict], object]]]
"""Times a check. It takes a name and the step, and yields what to tell the verdict to."""


# Turns of the event loop, which take microseconds. A handler that does I/O is not waited for.
_TICKS_FOR_HANDLERS = 20


@contextmanager
def _no_span(name: str, step: str | None) -> Iterator[Callable[[Verdict], object]]:
    yield lambda verdict: None


class _SideRequest(NamedTuple):
    action: Check | Summarize
    task: asyncio.Task[None]


class Driver:
    """Runs `tasks` on `host`.

    A host tells the driver of whatever the driver has a method for, and tells `tasks` the rest.

    Args:
        look_ahead: Send the likely next request early, if the host can.
        span: Times each check, for tracing.

    Attributes:
        quiet: Takes a voice call's reports of the caller's voice.
        keys: Takes the caller's key presses.
    """

    def __init__(
        self, tasks: CallTasks, host: Host, *, look_ahead: bool = True, span: Span = _no_span
    ) -> None:
        self.tasks = tasks
        self.quiet = Quiet(tasks, self._wake_for_waiting_tool)
        self.keys = Keys(tasks, self._take_over)
        self._host = host
        self._look_ahead = look_ahead
        self._span = span
        inside = inside_of(tasks)
        self._scene = inside.scene
        self._machine = inside.machine
        self._settling = inside.settling
        self._settling.driver = DriversPart(self._stop, self._decide_last, host.wake)
        self._background = Background()
        self._early = Early(host, self._background, lambda ask: self._show("early", ask.request))
        self._tool_runs = ToolRuns(tasks, self._background, host.wake)
        self._side_models = SideModels(self._scene.plan.spec.summarizer)
        self._side_request: _SideRequest | None = None
        self._call_ids: set[str] = set()
        self._deadline: asyncio.Timeout | None = None
        self._open_call = OpenCall(self._shut_down)

    # The call.

    async def warm_up(self) -> None:
        """Load the libraries that the spec's values need, so that no reply waits for them."""
        await warm_up(self._scene.plan, self._scene.reader)

    async def work(self) -> None:
        """Do all that is due. It streams replies, and never waits for a tool or a check."""
        self._cancel_outdated_request()
        self.keys.catch_up(is_answered=False)
        while action := self.tasks.next():
            if isinstance(action, Ask | Say) and await self._is_overtaken(action):
                continue
            match action:
                case Enter():
                    self.spawn(self._enter(action))
                case Ask():
                    await self._reply(action)
                case Say():
                    await self._host.say(action)
                case Run():
                    await self._host.run_tools(action)
                case Check() | Summarize():
                    self._cancel_outdated_request()
                    self._side_request = _SideRequest(action, self.spawn(self._ask_aside(action)))
                case HangUp():
                    await self._host.hang_up()
        self.keys.catch_up(is_answered=not self._scene.is_busy)
        if not self.caller_is_speaking:
            self._send_early()

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Run something in the background, until the call is closed."""
        return self._background.spawn(work)

    def start_settling(self) -> None:
        """The call is over. From now on no reply can save."""
        self._settling.start()

    async def close(self) -> None:
        """Settle, wait for a closing tool that is still running, then leave no task behind."""
        await self._scene.state.settle_held()
        self.quiet.close()
        self.keys.close()
        await self._tool_runs.wait_for_closing_tools()
        await self._background.close()
        self._open_call.close()

    # The app.

    def start_task(self, task: Target) -> None:
        """See `CallTasks.start_task`."""
        self.tasks.start_task(task)
        self._take_over()

    def complete_step(self, /, **values: Any) -> None:
        """See `CallTasks.complete_step`."""
        if self._tool_runs.has_outlived_its_step():
            # Its result has ended the step that it means, and the next one must not be passed.
            self._scene.state.update(**values)
            return
        self.tasks.complete_step(**values)
        self._take_over()

    # The caller.

    @property
    def caller_is_speaking(self) -> bool:
        """Whether the caller's turn is open."""
        return self._scene.caller_is_speaking

    def caller_stopped(self, messages: Sequence[Any], *, said: int = 0) -> None:
        """The caller's speech brought no words, so what it held up goes on."""
        self.tasks.caller_stopped(messages, said=said)
        self._host.wake()

    def interrupted(self) -> None:
        """The host has cancelled `work`, the speech and the ordinary tools."""
        self.tasks.interrupted()
        self._early.discard()
        if not self.caller_is_speaking:
            self._wake_for_what_waited()

    def played(self, speech: Speech, *, whole: bool = True) -> None:
        """A speech came to its end. It was not `whole` if the TTS failed on any of it."""
        self.tasks.played(speech, whole=whole)
        self._wake_for_what_waited()

    # Early requests.

    def speculate(self, messages: Sequence[Any]) -> None:
        """The caller's turn may be over. Request its reply early, which cannot act."""
        words = messages[-1].get("content")
        said = self._scene.hearing.understand(words if isinstance(words, str) else "")
        needs_no_model = asking.plain_answer_in(self._scene, said)
        self._early.want(None if needs_no_model else self.tasks.preview(messages))

    def model_changed(self) -> None:
        """The app changed the model's settings, so an early request is out of date."""
        self._early.discard()

    # Tools.

    async def run_tool(
        self, call: ToolCall, start: StartTool, keep: KeepResult, *, seconds: float | None = None
    ) -> None:
        """Run one call of a `Run`, and report how it went. Cancelling this spares a closing tool.

        Args:
            start: Calls the tool, and gives it a function to answer through.
            keep: Puts the result, as the model may see it, in the app's messages.
            seconds: The tool's own time limit. The defaults are in `limits`.
        """
        await self._tool_runs.run(call, start, keep, seconds)

    def app_wrote(self, messages: Sequence[Any]) -> None:
        """A tool of this turn may have added instructions to the app's `messages`."""
        self._machine.app_wrote(messages)

    # For a host whose framework runs the ordinary tools.

    @property
    def closing_tools(self) -> Collection[str]:
        """The names of the tools that must never run but through `run_tool`."""
        return self._scene.plan.closing_names

    def app_offers(self, tool_names: Collection[str]) -> None:
        """The app offers these tools of its own in every step."""
        ours = {*RESERVED_NAMES, *self._scene.plan.steps, *self.closing_tools}
        self._machine.app_offers(set(tool_names) - ours)

    def shown(self, result: object) -> Any:
        """A result as the app's messages should hold it: JSON data, cut short, with no secrets."""
        return self._scene.read_result(result).shown

    def public_arguments(self, call: ToolCall) -> Json:
        """A call's arguments as the app's messages should hold them, without the secret ones."""
        return self._scene.plan.without_secrets(call.arguments)

    def watch(self, call: ToolCall, *, seconds: float | None = None) -> None:
        """The framework runs this call. If it has not answered in time, the turn goes on."""
        self._tool_runs.watch(call, seconds or limits.TOOL_SECONDS, self.tool_timed_out)

    def awaits(self, call_id: str) -> bool:
        """Whether the turn waits for this call. The framework must not ask the model about it."""
        return call_id in self._scene.turn.running

    def tool_returned(
        self,
        call: ToolCall,
        result: object,
        messages: Sequence[Any],
        *,
        failed: bool,
        may_reply: bool,
    ) -> None:
        """A tool gave its result. It may have added instructions to the app's `messages`."""
        self._tool_runs.unwatch(call)
        if self.awaits(call.id):
            self.app_wrote(messages)
        self._tool_runs.returned(call, result, failed=failed, may_reply=may_reply)
        self._host.wake()

    def tool_timed_out(self, call: ToolCall) -> None:
        """The framework gave up on a tool."""
        self._tool_runs.unwatch(call)
        if self.awaits(call.id):
            self.tasks.tool_returned(call, failure(call, "a time-out"), failed=True)
            self._host.wake()

    def tool_detached(self, call: ToolCall) -> None:
        """A tool goes on in the background, and the turn does not wait for it."""
        self._tool_runs.unwatch(call)
        self.tasks.tool_detached(call)
        self._host.wake()

    async def _reply(self, ask: Ask) -> None:
        scene = self._scene
        offered = {tool.name for tool in ask.request.tools}
        names = offered.union(scene.plan.tool_names, scene.app_tool_names)
        # Speech changes what the next request holds, so the guess is then known to be wrong.
        reply = ReplyReader(ask, names, self._call_ids, on_words=self._early.discard)
        early = self._early.take(ask)
        self._send_early()
        was_played = early and await self._play(early, reply)
        if not was_played and scene.turn.ask is ask:
            self._show("reply", ask.request)
            await self._in_time(reply, self._host.stream_reply(reply))
        self.tasks.replied(ask, reply.result())

    async def _play(self, early: EarlyReply, reply: ReplyReader) -> bool:
        """Whether the early request served as the reply, for better or worse."""
        try:
            return await self._in_time(reply, early.play(reply)) or reply.failed
        finally:
            early.task.cancel()

    async def _in_time(self, reply: ReplyReader, answer: Awaitable[bool | None]) -> bool:
        takeovers = self._scene.takeovers
        try:
            async with asyncio.timeout(limits.REPLY_SECONDS) as self._deadline:
                return bool(await answer)
        except Exception as error:
            reply.failed = True
            if takeovers == self._scene.takeovers:
                await self._host.report_failure(f"The reply ended with {describe(error)}.", error)
            return False
        finally:
            self._deadline = None

    def _take_over(self) -> None:
        """The app or the keypad has moved the call, so a reply in flight is cut off."""
        if self._deadline and not (self._scene.turn.is_asking or self._deadline.expired()):
            self._deadline.reschedule(0)
        self._early.discard()
        self._host.wake()

    async def _is_overtaken(self, action: Ask | Say) -> bool:
        """Keys that were pressed ahead, or an async handler, may move the call before it speaks."""
        scene = self._scene
        takeovers = scene.takeovers
        if not action.speech.must_be_heard:
            self.keys.catch_up(is_answered=True)
        for _ in range(_TICKS_FOR_HANDLERS):
            if scene.ledger.handlers:
                await asyncio.sleep(0)
        if scene.takeovers == takeovers or action.speech.must_be_heard:
            return False
        if isinstance(action, Say):
            self._machine.unsay(action)
        return True

    async def _enter(self, action: Enter) -> None:
        await self._host.finish_speaking()
        try:
            async with asyncio.timeout(limits.HOOK_SECONDS):
                await self._host.enter(action.on_enter)
        except (Exception, asyncio.CancelledError) as error:
            # The handler may have raised that itself, by awaiting something that was cancelled.
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            logger.error(f"on_enter failed with {describe(error)}. The call goes on.")
        self.tasks.entered(action)
        self._host.wake()

    def _show(
        self, kind: Literal["reply", "early", "check", "summary"], request: ModelRequest
    ) -> None:
        step = request.moment.step if kind == "early" else self.tasks.step
        for listener in self._scene.ledger.request_listeners:
            listener(Requested(step, kind, request))

    def _send_early(self) -> None:
        self._early.want(self.tasks.ahead() if self._look_ahead else None)

    async def _ask_aside(self, action: Check | Summarize) -> None:
        if isinstance(action, Summarize):
            self._show("summary", action.request)
            self.tasks.summarized(action, await self._side_models.summarize(action.request))
        else:
            self.tasks.decided(action, await self._decide("check", action.request, action.seconds))
        self._host.wake()

    async def _decide_last(self, request: ModelRequest, seconds: float) -> Verdict:
        return await self._decide("settle", request, seconds, at_end=True)

    async def _decide(
        self, name: str, request: ModelRequest, seconds: float, *, at_end: bool = False
    ) -> Verdict:
        self._show("check", request)
        with self._span(name, self.tasks.step) as record:
            model = self._host.model
            verdict = await self._side_models.decide(model, request, seconds, at_end=at_end)
            record(verdict)
        return verdict

    async def _shut_down(self, reason: str) -> None:
        await self._scene.state.settle_held()
        await self._tool_runs.wait_for_closing_tools()
        for finish in self._scene.ledger.finishers:
            await finish(reason)
        await self._host.hang_up()

    def _stop(self) -> Collection[asyncio.Future[None]]:
        self.keys.hang_up()
        messages, said = self._host.last_words() or (None, 0)
        self.tasks.end(messages, said=said)
        self._early.discard()
        self._cancel_outdated_request()
        return list(self._tool_runs.closing)

    def _cancel_outdated_request(self) -> None:
        wanted = (self._scene.open_check, self._scene.summary_request)
        if self._side_request and self._side_request.action not in wanted:
            self._side_request.task.cancel()
            self._side_request = None

    def _wake_for_what_waited(self) -> None:
        turn = self._scene.turn
        if self._scene.survives_barge_in or turn.held_finish or turn.agenda:
            self._host.wake()

    def _wake_for_waiting_tool(self) -> None:
        if self._scene.turn.agenda:
            self._host.wake()
