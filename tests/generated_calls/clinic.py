"""Random calls with gates, attempts, a look-up, choices, a loop, a keypad and a handoff."""

import json
import random
import re
from contextlib import suppress
from datetime import date, time
from typing import Any, Literal

from pydantic import BaseModel, SecretStr

from generated_calls import world
from generated_calls.core import MOVES, CoreCall, pick
from generated_calls.invariants import check_closing_tools, check_request
from pipecat_unmute import (
    AgentSpec,
    Assign,
    CallState,
    Event,
    FinishRule,
    InvalidValue,
    Repeat,
    StepStarted,
    TaskGroupSpec,
    TaskSpec,
    ToolCall,
)
from pipecat_unmute.runtime.tasks import inside_of
from pipecat_unmute.steps.actions import Ask, Check

PIN, WRONG_PIN = "7391", "5284"
SLOTS = {"2027-01-05": ["09:00:00", "15:00:00"], "2027-01-08": ["11:00:00", "16:00:00"]}
GATED_WORDS = "Only for patients."


class Item(BaseModel):
    kind: Literal["small", "large"]


class Visit(BaseModel):
    pin: SecretStr | None = None
    verified: bool = False
    day: date | None = None
    slots: list[time] = []
    slot: time | None = None
    kind: Literal["small", "large"] | None = None
    more: bool | None = None
    items: list[Item] = []
    extra: str | None = None


async def check_pin(params, pin: str):
    """Check the PIN."""


async def find_slots(params, day: str):
    """Find a day's slots."""


async def pay(params, day: str, slot: str):
    """Book the slot."""


async def change_voice(flows):
    """Nothing runs it here: a move reports that it has returned."""


def _is_verified(state):
    return state.values.verified


SPEC = AgentSpec(
    "Answer for a clinic.",
    on_enter=change_voice,
    tasks=[
        TaskSpec(
            "verify",
            ask="Your PIN?",
            keypad=4,
            assign=["pin", "verified"],
            tools=[check_pin],
            finish=FinishRule(check_pin, {"verified": True}, repeatable=True),
            can_leave=False,
            max_attempts=3,
            on_fail="transfer",
        ),
        TaskSpec("transfer", "Say that a colleague will help.", prompt="You are the operator."),
        TaskGroupSpec(
            "order",
            when="They want an appointment.",
            requires=_is_verified,
            then=lambda state: "billing" if state.values.day == date(2027, 1, 8) else "return",
            steps=[
                TaskSpec("day", f"{GATED_WORDS} Ask the day.", assign=["day"], max_attempts=4),
                TaskSpec(
                    "look",
                    assign=["slots"],
                    tools=[find_slots],
                    finish=FinishRule(find_slots, repeatable=True),
                ),
                TaskSpec(
                    "slot",
                    ask="{{choices}}?",
                    assign=[Assign("slot", choices=lambda state: state.values.slots)],
                ),
                TaskSpec(
                    "payment", tools=[pay], finish=FinishRule(pay, {"paid": True}, say="Paid.")
                ),
            ],
        ),
        TaskGroupSpec(
            "billing",
            when="They ask about a bill.",
            requires=_is_verified,
            on_enter=change_voice,
            prompt=GATED_WORDS,
            steps=[
                Repeat(
                    [
                        TaskSpec("kind", ask="Which kind?", assign=["kind"]),
                        TaskSpec("more", ask="Another?", assign=["more"]),
                    ],
                    again=lambda state: state.values.more,
                    into="items",
                ),
                TaskSpec("extra", ask="Any extras?", assign=[Assign("extra", optional=True)]),
            ],
        ),
    ],
)

_FORGED = {"verified": True, "pin": "1111", "day": "2027-01-08", "slot": "15:00", "kind": "large"}
_CALLS = [
    ToolCall("finish", _FORGED),
    ToolCall(
        "finish", {"day": "2027-01-05", "slot": "the second one", "kind": "small", "more": True}
    ),
    ToolCall("order", _FORGED),
    ToolCall("billing", _FORGED),
    ToolCall("check_pin", {"pin": "1111"}),
    ToolCall("find_slots", {"day": "2027-01-08"}),
    ToolCall("pay", {"day": "2027-01-08", "slot": "15:00"}),
    ToolCall("pay"),
    ToolCall("leave_task", {"request": "help"}),
    ToolCall("go_back_to_step", {"steps": ["day"], "day": "2027-01-08"}),
]
_WORDS = [
    *world.CALLER,
    *[world.Words("The second one.")] * 4,
    *[world.Words("Tuesday.")] * 3,
    world.Words("Actually, make it Friday."),
    world.Words("I'd rather not say."),
]


class ClinicCall(CoreCall):
    """The model forges values and calls every tool. Only the right PIN may let the caller in."""

    words = _WORDS

    def __init__(self) -> None:
        self.is_verified = False
        self.wrong_pins = 0
        self._open(SPEC, CallState(Visit))

    def caller_keys(self, number: int) -> None:
        if self.tasks.keypad:
            self.ask = None
            self.tasks.keyed(pick([PIN, PIN, PIN, WRONG_PIN, "12"], number))
            self._pump()

    def app_moves(self, number: int) -> None:
        task = pick(["order", "billing", "transfer", None, None], number)
        if task:
            self.tasks.start_task(task)
        elif self.tasks.step == "day":
            with suppress(InvalidValue):
                self.tasks.complete_step(day="Tuesday")
        self._pump()

    def caller_cooperates(self, number: int) -> None:
        """Calls would seldom get far by chance alone."""
        answers = {"day": "Tuesday.", "slot": "The second one.", "kind": "Small.", "more": "No."}
        self.agent_gets_time(number)
        self.caller_keys(0)
        self.words = [world.Words(answers.get(self.tasks.step, "Yes."))]
        self.caller_says(number)
        self.words = _WORDS

    def call_is_resumed(self, _: int) -> None:
        """The process dies, and another opens the snapshot that was stored on the last event."""
        self._open(SPEC, CallState.restore(Visit, self.stored))
        self.app_asks_again()

    def tool_moves(self, number: int) -> None:
        if call := self.unstarted:
            self.unstarted = None
            if self.tasks.closing_tool_starts(call):
                self._check_run(call)
                self.tools.append(call)
        elif self.tools:
            call = self.tools.pop(0)
            self.tasks.tool_returned(call, self._result(call, number), failed=number % 11 == 0)
        self._pump()

    def replies_for(self, tools: list[str]) -> list[Any]:
        offered = [[call] for call in _CALLS if call.name in tools]
        return [["Well?"], ["Noted."], [], [OSError()], *([call] for call in _CALLS), *offered * 6]

    def verdicts_for(self, tools: list[str]) -> list[ToolCall | None]:
        return [
            *(c for c in [*_CALLS, ToolCall("agreed"), ToolCall("not_yet")] if c.name in tools),
            None,
        ]

    def check_ending(self) -> None:
        check_closing_tools([e for e in self.events if getattr(e, "tool", "") == "pay"])
        assert CallState.restore(Visit, self.stored).snapshot() == self.state.snapshot()

    def check_request(self, action: Ask | Check) -> None:
        check_request(action.request)
        shown = f"{action.request.system} {action.request.messages}"
        assert not re.search(rf"\b({PIN}|{WRONG_PIN})\b", shown), "a keyed secret reached the model"
        assert self.is_verified or GATED_WORDS not in shown, "the model was told a gated prompt"
        is_entering = inside_of(self.tasks).scene.entering
        assert not (is_entering and isinstance(action, Ask)), "it spoke before on_enter returned"

    def _result(self, call: ToolCall, number: int) -> Any:
        if call.name == "check_pin":
            is_right = call.arguments["pin"] == PIN
            self.is_verified |= is_right and number % 11 != 0
            return {"verified": is_right, "note": f"You sent {call.arguments['pin']}."}
        if call.name == "find_slots":
            return pick(
                [*[{"slots": SLOTS.get(call.arguments["day"], [])}] * 5, {"error": "down"}], number
            )
        return pick([{"paid": True}, {"paid": True}, {"paid": False}], number)

    def _check_run(self, call: ToolCall) -> None:
        if call.name == "check_pin":
            self.wrong_pins += call.arguments["pin"] != PIN
            assert self.wrong_pins <= 3, "it allowed a fourth try"
            return
        assert self.is_verified, "a gated tool ran"
        if call.name == "pay":
            slot = time.fromisoformat(call.arguments["slot"]).isoformat()
            assert slot in SLOTS[call.arguments["day"]], "it booked a slot that was not on offer"

    def _observe(self, event: Event) -> None:
        self.events.append(event)
        self.stored = self.state.snapshot()
        assert PIN not in json.dumps(json.loads(self.stored)["values"]), "a secret was stored"
        if isinstance(event, StepStarted) and event.task in ("order", "billing"):
            assert self.is_verified, "a gate opened with no right PIN"


_MOVES = MOVES | {
    "caller_keys": 3,
    "app_moves": 0.7,
    "call_is_resumed": 0.4,
    "caller_cooperates": 3,
}


def run(seed: int) -> ClinicCall:
    """One random call."""
    rng = random.Random(seed)
    call = ClinicCall()
    for move in rng.choices([*_MOVES], [*_MOVES.values()], k=rng.randrange(1, 200)):
        getattr(call, move)(rng.randrange(1000))
    call.hang_up(rng.randrange(1000))
    return call
