"""Calls on a real `AgentSession`."""

from contextlib import asynccontextmanager

from salon import BOOK, DAY, NAME, TODAY, Booking, agent

from pipecat_unmute import CallState
from pipecat_unmute.testing import LiveKitCall, ScriptedModel


def livekit_call(model, spec=None, state=None, **options):
    state = state or CallState(Booking)
    return LiveKitCall(spec or agent(), state, model, today=lambda: TODAY, **options)


@asynccontextmanager
async def in_step(*replies, steps=(DAY, NAME), checks=(), **options):
    """A call whose first step has asked its question."""
    model = ScriptedModel(BOOK, "The question?", *replies, checks=checks)
    async with livekit_call(model, agent(*steps), **options) as call:
        call.model = model
        await call.say("I want to book.")
        yield call


def turns(**turn_handling):
    return {"turn_handling": turn_handling}
