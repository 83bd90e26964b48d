"""Calls brought to the point at which tests in several files begin."""

from contextlib import asynccontextmanager
from dataclasses import replace

import pytest
from salon import DAY, NAME, SERVICE, agent, finish, in_step, text_call
from tools import Diary, reserve

from pipecat_unmute import FinishRule, TaskSpec, ToolCall

RAN_ONCE = [("reserve", {"day": "2027-01-08"})]
HAIRCUT, COLOUR = finish(service="haircut"), finish(service="colour")
TO_NAME = [HAIRCUT, "Day?", finish(day="2027-01-05"), "Name?"]
EARLY, CORRECTED = finish(day="2027-01-05"), finish(day="2027-01-08")
endings = pytest.mark.parametrize("how", ["cancel", "end"])


@asynccontextmanager
async def read_back(*replies, checks=(), confirm="Shall I book {{day}}?", **options):
    """A call that has heard its read-back. `call.runs` are the tool's."""
    diary = Diary()
    spec = replace(agent(diary.closing_step(confirm=confirm, say="Booked.")), **options)
    async with in_step(reserve(), *replies, checks=checks, spec=spec) as call:
        call.runs = diary.runs
        await call.say("2027-01-08")
        yield call


def closing(diary, *replies, checks=(), after=(), **lines):
    return in_step(*replies, steps=[diary.closing_step(**lines), *after], checks=checks)


def back(*steps):
    return ToolCall("go_back_to_step", {"steps": [*steps]})


async def to_name_step(call):
    await call.say("A haircut.")
    await call.say("Tuesday.")


@asynccontextmanager
async def holding(*replies, opening=("Tuesday, right?", EARLY), **options):
    """A call whose day step tried to finish as it opened."""
    first = [finish(service="haircut"), opening]
    async with in_step(*first, *replies, steps=[SERVICE, DAY, NAME], **options) as call:
        await call.say("A haircut on Tuesday.")
        yield call


@asynccontextmanager
async def at_service(model, *later, **options):
    async with text_call(model, agent(SERVICE, *(later or (DAY, NAME))), **options) as call:
        await call.say("I want to book.")
        yield call


def closing_step(runs, confirm="Shall I book {{day}}?"):
    async def reserve(params, day: str):
        """Reserve."""
        runs.append(day)
        await params.result_callback({"ok": True})

    rule = FinishRule(reserve, confirm=confirm, say="Booked.")
    return TaskSpec("close", "Reserve it.", tools=[reserve], finish=rule)


def at_close(*replies, runs=None, **lines):
    steps = [DAY, closing_step([] if runs is None else runs, **lines)]
    return in_step(finish(day="Friday"), *replies, steps=steps)


def name_step(**options):
    return TaskSpec("take_name", "Ask their name.", assign=["name"], **options)


def snapshots_on(call, kind):
    taken = []
    call.hooks.on(kind)(lambda _: taken.append(call.state.snapshot()))
    return taken
