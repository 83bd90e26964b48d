"""Carries out what the rules decide, in the LLM's task or in the background."""

import asyncio
from collections.abc import Callable, Collection, Coroutine
from datetime import date
from typing import Any

from loguru import logger
from pipecat.frames.frames import EndWorkerFrame, Frame, LLMContextFrame
from pipecat.processors.aggregators.llm_context import LLMContext

from pipecat_unmute import limits
from pipecat_unmute.hosts.pipecat.early import Early
from pipecat_unmute.hosts.pipecat.judges import Judges
from pipecat_unmute.hosts.pipecat.playback import Playback
from pipecat_unmute.hosts.pipecat.reader import ReplyReader
from pipecat_unmute.hosts.pipecat.side import model_of
from pipecat_unmute.hosts.pipecat.tap import Tap, WakeFrame
from pipecat_unmute.hosts.pipecat.tools import Tools
from pipecat_unmute.hosts.pipecat.tracing import Tracing
from pipecat_unmute.hosts.pipecat.wiring import Wiring
from pipecat_unmute.hosts.pipecat.words import CallerWords
from pipecat_unmute.model import ModelRequest
from pipecat_unmute.runtime.judge import describe, text_of
from pipecat_unmute.runtime.quiet import Quiet
from pipecat_unmute.steps.actions import Ask, Check, HangUp, Run, Say, Summarize, Verdict
from pipecat_unmute.steps.tasks import CallTasks


class Driver:
    """Hosts one call's `CallTasks` in a pipeline."""

    def __init__(
        self,
        tasks: CallTasks,
        wiring: Wiring,
        tracing: Tracing,
        *,
        today: Callable[[], date],
        look_ahead: bool,
    ) -> None:
        self._tasks, self._wiring, self._tracing = tasks, wiring, tracing
        self._today, self._look_ahead = today, look_ahead
        self._context = wiring.user.context
        self._cause = LLMContextFrame(self._context)
        self._background: set[asyncio.Task[None]] = set()
        self._question: tuple[Check | Summarize, asyncio.Task[None]] | None = None
        self._judges = Judges(tasks.scene.plan.spec.summarizer)
        self._tools = Tools(tasks, self._context, self.spawn, self.wake)
        self._early = Early(self._tools, self._context, self._track)
        self._words = CallerWords(wiring.user, tasks.scene.transcript)
        self._call_ids: set[str] = set()
        self._closed = False
        self.pushing: Callable[[Frame], None] = self._tools.pushing
        self.settings_changed = self._early.discard
        self.quiet = Quiet(tasks, self._wake_if_waiting)
        self.playback = Playback(tasks, self._wake_if_due)
        wiring.assistant.add_event_handler("on_before_process_frame", self.playback.arrived)
        for llm in wiring.llms:
            Tap(llm, self)

    async def work(self, tap: Tap, frame: LLMContextFrame | None) -> None:
        """Do what is due. This runs in the LLM's task, so it never waits for a tool or a check."""
        tasks = self._tasks
        if frame:
            self._cause = frame
            self._tools.refresh()
            messages = frame.context.messages
            tasks.turn(messages, said=self._words.take(messages), today=self._today())
        self._drop_stale_question()
        while action := tasks.next():
            match action:
                case Ask():
                    await self._ask(tap, action)
                case Say():
                    await tap.say(action)
                case Run():
                    await tap.end_response()
                    await self._tools.run(tap, action)
                case Check() | Summarize():
                    self._drop_stale_question()
                    self._question = action, self.spawn(self._answer(action))
                case HangUp():
                    await tap.llm.push_frame(EndWorkerFrame(reason="task finished"))
        if not tasks.scene.caller.speaking:
            self._send_early(tap)

    def wake(self) -> None:
        """Have `work` run soon."""
        self.spawn(self._wiring.active_llm.queue_frame(WakeFrame()))

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Run something in the background, until the call is closed."""
        return self._track(asyncio.create_task(work))

    def speculate(self, context: LLMContext) -> None:
        """Answer Pipecat's speculative turn with an early request, which cannot act."""
        self._early.want(self._wiring.active_llm, self._tasks.preview(context.messages))

    def caller_stopped(self) -> None:
        """The caller's speech brought no words, so what it held up goes on."""
        if self._tasks.scene.caller.speaking and not self._words.turn_is_coming:
            messages = self._context.messages
            self._tasks.caller_stopped(messages, said=self._words.take(messages))
            self.wake()

    def interrupted(self) -> None:
        """Abandon the turn."""
        self._tasks.interrupted()
        self._words.interrupted()
        self._early.discard()
        self.playback.forget()
        if not self._tasks.scene.caller.speaking:
            self._wake_if_due()

    def end(self) -> Collection[asyncio.Future[None]]:
        """Stop everything live, and count the words of a turn that never closed."""
        messages = [*self._context.messages]
        said = self._words.take(messages)
        if pending := self._wiring.user.aggregation_string().strip():
            messages.append({"role": "user", "content": pending})
        self._tasks.end(messages, said=said + bool(pending))
        self._early.discard()
        self._drop_stale_question()
        return [*self._tools.closing]

    async def decide_last(self, request: ModelRequest, seconds: float) -> Verdict:
        """Ask the decision at the call's end."""
        with self._tracing.span("settle", self._tasks.step) as report:
            llm = self._wiring.active_llm
            return report(await self._judges.decide(llm, request, seconds, at_end=True))

    async def close(self) -> None:
        """Settle, then leave no task behind."""
        await self._tasks.scene.state.settle_held()
        self._closed = True
        self.quiet.close()
        for task in self._background:
            task.cancel()
        if self._background:
            await asyncio.wait(self._background, timeout=1)
        self._tools.refresh()

    async def _ask(self, tap: Tap, ask: Ask) -> None:
        scene, early = self._tasks.scene, self._early.take(tap.llm, ask)
        names = scene.plan.tool_names.union(
            scene.app_tool_names, (t.name for t in ask.request.tools)
        )
        # Speech changes what the next request holds, so the guess is then known to be wrong.
        reader = ReplyReader(ask, names, self._call_ids, self._early.discard)
        self._send_early(tap)
        if not (early and await tap.replay(reader, early)):
            context = self._tools.context_for(tap.llm, ask)
            await tap.ask(reader, ask.request.system, context, self._cause)
        self._tasks.replied(ask, reader.reply())

    def _send_early(self, tap: Tap) -> None:
        self._early.want(tap.llm, self._tasks.ahead() if self._look_ahead else None)

    async def _answer(self, question: Check | Summarize) -> None:
        if isinstance(question, Summarize):
            self._tasks.summarized(question, await self._summary(question.request))
        else:
            with self._tracing.span("check", self._tasks.step) as report:
                llm = self._wiring.active_llm
                verdict = report(await self._judges.decide(llm, question.request, question.seconds))
            self._tasks.decided(question, verdict)
        self.wake()

    async def _summary(self, request: ModelRequest) -> str:
        summarizer = self._tasks.scene.plan.spec.summarizer
        assert summarizer
        try:
            async with asyncio.timeout(limits.WAIT_SECONDS):
                return await text_of(model_of(summarizer), request)
        except Exception as error:
            logger.warning(f"The summary failed with {describe(error)}. The step hears the call.")
            return ""

    def _drop_stale_question(self) -> None:
        scene = self._tasks.scene
        if self._question and self._question[0] not in (scene.check, scene.summarizing):
            self._question[1].cancel()
            self._question = None

    def _wake_if_due(self) -> None:
        if self._tasks.scene.lasting or self._tasks.scene.turn.held_finish:
            self.wake()

    def _wake_if_waiting(self) -> None:
        if self._tasks.scene.turn.agenda:
            self.wake()

    def _track(self, task: asyncio.Task[None]) -> asyncio.Task[None]:
        self._background.add(task)
        task.add_done_callback(self._background.discard)
        if self._closed:
            task.cancel()
        return task
