"""Handlers for what happens in a call, and the call's end."""

import asyncio
import inspect
import traceback
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any

from loguru import logger
from pydantic import BaseModel

from pipecat_unmute import limits
from pipecat_unmute.events import CallEnd, Event, Requested
from pipecat_unmute.state import CallState, ledger_of

_in_handler = ContextVar("in_handler", default=False)


class CallHooks[ValuesT: BaseModel]:
    """Tells the app what happens in one call.

    A plain handler runs at once. Async handlers run in order in the background, so they never
    delay the caller. A handler that raises is logged, and the call goes on.
    """

    def __init__(self, state: CallState[ValuesT]) -> None:
        if not isinstance(state, CallState):
            raise TypeError("CallHooks takes a CallState, as in CallHooks(CallState(Booking)).")
        self.state = state
        self._handlers: list[tuple[tuple[type[Event], ...], Callable[[Any], object]]] = []
        self._newest: asyncio.Task[None] | None = None
        self._end: CallEnd[ValuesT] | None = None
        ledger_of(state).listeners.append(self._dispatch)
        ledger_of(state).request_listeners.append(self._dispatch)
        ledger_of(state).finishers.append(self.end)

    def on[HandlerT: Callable[[Any], object]](
        self, *kinds: type[Event]
    ) -> Callable[[HandlerT], HandlerT]:
        """A decorator that adds a handler for these kinds of event, or for all if none is given."""
        if not all(isinstance(kind, type) and issubclass(kind, Event) for kind in kinds):
            raise TypeError("Name event classes, as in @call.on(Saved), or use @call.on() for all.")

        def add(handler: HandlerT) -> HandlerT:
            self._handlers.append((kinds or (Event,), handler))
            return handler

        return add

    async def end(self, reason: str = "ended") -> CallEnd[ValuesT]:
        """Settle the call, run the `CallEnd` handlers once, and return the result. Never raises."""
        await self.state.settle_held()
        state = self.state
        ledger = ledger_of(state)
        is_first = self._end is None
        end = CallEnd(
            self._end.reason if self._end else reason,
            state.values,
            frozenset(ledger.record.confirmed),
            tuple(ledger.dropped),
            state.in_doubt,
            state.runs,
            state.declined,
        )
        # A closing tool that answers late changes what there is to report.
        if self._end is None or end != self._end:
            self._end = end
        if is_first:
            self._dispatch(end)
        await drain(self)
        return self._end

    def _dispatch(self, event: Event) -> None:
        for kinds, handler in self._handlers:
            # A request holds the whole conversation, so a handler for all events is not given it.
            if isinstance(event, kinds) and (Requested in kinds or type(event) is not Requested):
                try:
                    if inspect.isawaitable(result := handler(event)):
                        self._start(result, event)
                except Exception as error:
                    _report(error, event)

    def _start(self, handler: Awaitable[Any], event: Event) -> None:
        running = ledger_of(self.state).handlers
        self._newest = asyncio.create_task(_run(self._newest, handler, event))
        running.add(self._newest)
        self._newest.add_done_callback(running.discard)


async def drain(hooks: CallHooks[Any]) -> None:
    """Wait for the async handlers that are running or due."""
    # A handler that ends the call would otherwise wait for itself.
    while hooks._newest and not hooks._newest.done() and not _in_handler.get():
        await asyncio.wait([hooks._newest])


async def _run(previous: asyncio.Task[None] | None, handler: Awaitable[Any], event: Event) -> None:
    if previous:
        await asyncio.wait([previous])
    _in_handler.set(True)
    try:
        async with asyncio.timeout(limits.HOOK_SECONDS):
            await handler
    except Exception as error:
        _report(error, event)


def _report(error: Exception, event: Event) -> None:
    # The error's own text may quote a caller's value.
    place = traceback.extract_tb(error.__traceback__)[-1]
    logger.error(
        f"A handler for {type(event).__name__} raised {type(error).__name__} "
        f"at {place.filename}:{place.lineno}. The call goes on."
    )
