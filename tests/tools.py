"""Tools and steps that use them."""

import asyncio

from pipecat_unmute import FinishRule, TaskSpec, ToolCall


class Diary:
    """Tools that record their runs. Clear `gate` to keep one running."""

    def __init__(self, *outcomes):
        self.runs, self.outcomes = [], list(outcomes)
        self.gate = asyncio.Event()
        self.gate.set()

    async def _answer(self, params, default):
        self.runs.append((params.function_name, dict(params.arguments)))
        await self.gate.wait()
        outcome = self.outcomes.pop(0) if self.outcomes else default
        if isinstance(outcome, Exception):
            raise outcome
        await params.result_callback(outcome)

    async def find_day(self, params):
        """Find the first free day."""
        await self._answer(params, {"free": "2027-01-08"})

    async def opening_hours(self, params):
        """Give the opening hours."""
        await self._answer(params, {"hours": "9 to 5"})

    async def reserve(self, params, day: str, note: str = ""):
        """Reserve a day."""
        await self._answer(params, {"status": "booked", "reference": "R7"})

    def lookup_step(self, **options):
        return TaskSpec("find", "Find a day.", assign=["day"], tools=[self.find_day], **options)

    def closing_step(self, instructions="Reserve the day.", **lines):
        rule = FinishRule("reserve", {"status": "booked"}, **lines)
        return TaskSpec(
            "close", instructions, assign=["reference"], tools=[self.reserve], finish=rule
        )


FIND = ToolCall("find_day")
HOURS = ToolCall("opening_hours")


def reserve(day="2027-01-08", **more):
    return ToolCall("reserve", {"day": day, **more})
