"""The agents that generated calls run, and everything a weak model may reply.

The model never listens. It invents values and agrees to everything, whatever the caller said.
"""

import json
from collections.abc import Sequence
from datetime import date
from typing import Any, Literal, NamedTuple

from pipecat.services.llm_service import FunctionCallParams
from pydantic import BaseModel

from pipecat_unmute import AgentSpec, Assign, FinishRule, TaskGroupSpec, TaskSpec, ToolCall
from pipecat_unmute.testing import ScriptedModel

TODAY = date(2027, 1, 4)
CONFIRM = "Shall I pay {{amount}} for the {{kind}} one?"
CLAIM = "You're booked."
NOTE = "Do only this step."


class Words(NamedTuple):
    """What a caller may say, with the values that it gives and whether it is a yes."""

    text: str
    gives: tuple[object, ...] = ()
    agrees: bool = False


CALLER = [
    *[Words("Small, on Tuesday, with a ribbon.", ("small", date(2027, 1, 5), "ribbon"))] * 4,
    *[Words("Large, on Friday, at noon.", ("large", date(2027, 1, 8), "noon"))] * 2,
    *[Words("Yes.", agrees=True)] * 5,
    Words("Yes, put it through.", agrees=True),
    Words("Actually, make it large.", ("large",)),
    Words("Small.", ("small",)),
    Words("Friday, please.", (date(2027, 1, 8),)),
    Words("Yes, but wait."),
    Words("No."),
    Words("Don't pay it."),
    Words("I can't do Tuesday."),
    Words("Hold on."),
    Words("Do you have parking?"),
    Words("Bananas."),
]


class Order(BaseModel):
    kind: Literal["small", "large"] | None = None
    day: date | None = None
    extra: str | None = None
    slot: str | None = None
    receipt: str | None = None


async def look_up(params: FunctionCallParams) -> None:
    """Find a slot."""
    await params.app_resources(params)


async def pay(params: FunctionCallParams, amount: int = 5) -> None:
    """Take the payment."""
    await params.app_resources(params)


_CYCLE: dict[str, Any] = {"slot": "noon", "raw": b"\xff"}
_CYCLE["self"] = _CYCLE
RESULTS: dict[str, Sequence[Any]] = {
    "look_up": [{"slot": "noon"}, _CYCLE, {"error": "down"}, OSError()],
    "pay": [
        *[{"paid": True, "receipt": "R1"}] * 3,
        '{"paid": true, "receipt": "R1"}',
        {"paid": True},
        *[{"paid": False}] * 2,
        "Thank you.",
        OSError(),
    ],
}

_KIND = TaskSpec("kind", "Ask the kind.", assign=["kind"])
_DAY = TaskSpec("day", "Ask the day for {{kind}}.", assign=["day"], history=2)
_EXTRA = TaskSpec(
    "extra",
    "Ask for extras.",
    assign=[Assign("extra", optional=True)],
    skip_if=lambda state: state.values.kind != "large",
)
_SLOT = TaskSpec("slot", "Find a slot.", assign=["slot"], tools=[look_up], history="all")


def _paying(**lines: str) -> TaskSpec:
    rule = FinishRule("pay", {"paid": True}, **lines)
    return TaskSpec("payment", "Take payment.", assign=["receipt"], tools=[pay], finish=rule)


_ASK_KIND = TaskSpec("kind", ask="Which kind?", assign=["kind"])
_ASK_DAY = TaskSpec("day", ask="Which day for the {{kind}} one?", assign=["day"])
_ASK_EXTRA = TaskSpec("extra", ask="Any extras?", announce="Extras cost more.", assign=["extra"])
_PAY_AT_ONCE = TaskSpec(
    "payment",
    assign=["receipt"],
    tools=[pay],
    finish=FinishRule("pay", {"paid": True}, confirm=CONFIRM, say="Paid."),
)


def _agent(*steps: TaskSpec, start: str | None = None, **group: Any) -> AgentSpec:
    order = TaskGroupSpec("order", when="They want to order.", steps=steps, **group)
    return AgentSpec("Take orders.", tasks=[order], start=start, summarizer=ScriptedModel())


AGENTS = [
    _agent(_ASK_KIND, _ASK_DAY, _ASK_EXTRA),
    _agent(_ASK_KIND, _EXTRA, _ASK_DAY, _PAY_AT_ONCE, start="order"),
    _agent(_ASK_DAY, _ASK_KIND, _SLOT, then="end"),
    _agent(_KIND, _EXTRA, _DAY),
    _agent(_KIND, _SLOT, _paying(confirm=CONFIRM, say="Paid."), _DAY, start="order"),
    _agent(_KIND, _paying(confirm=CONFIRM), then="end", start="order"),
    _agent(_paying(confirm=CONFIRM), _KIND, _DAY, start="order"),
    _agent(_SLOT, _DAY, _paying(say="Paid."), non_blocking=True),
    _agent(
        TaskSpec("kind", "Ask.", assign=["kind"], announce="Which kind?", opening="listen"),
        TaskSpec("day", "Ask.", assign=["day"], announce="Thanks.", history="summary"),
        TaskSpec("extra", "Ask.", assign=["extra"], opening="listen", history="none"),
        start="order",
    ),
]

_VALUES = {"kind": "small", "day": "2027-01-05", "extra": "ribbon", "slot": "noon", "receipt": "R2"}
FINISH = ToolCall("finish", _VALUES)
OTHER_FINISH = ToolCall("finish", _VALUES | {"kind": "large", "day": "2027-01-08", "slot": "one"})
BAD_FINISH = ToolCall("finish", {"kind": "huge", "day": "03/04"})
_LOOK, _PAY, _ORDER = ToolCall("look_up"), ToolCall("pay", {"amount": 5}), ToolCall("order")
_ORDER_WITH_VALUES = ToolCall("order", _VALUES)

Part = str | ToolCall | Exception
_ANY: list[Sequence[Part]] = [["Well?"], ["Noted."], ["Noted."], [], [OSError()], [CLAIM], [NOTE]]
_FINISHES: list[Sequence[Part]] = [[FINISH], [OTHER_FINISH], ["Got it.", FINISH]]
_IN_STEP: list[Sequence[Part]] = [
    *_FINISHES * 2,
    [FINISH, OTHER_FINISH],
    [BAD_FINISH],
    ["Saving.", BAD_FINISH],
    [json.dumps({"name": "finish", "arguments": _VALUES})],
    ["Well", OSError()],
    [ToolCall("go_back_to_step", {"steps": ["kind"]})],
    [ToolCall("go_back_to_step", {"steps": ["kind"], "kind": "large"})],
    [ToolCall("go_back_to_step", {"kind": "large", "day": "2027-01-08"}), FINISH],
    [ToolCall("go_back_to_step", {"steps": ["payment", "nowhere"]})],
    [ToolCall("leave_task", {"request": "help"})],
    [_ORDER, _PAY, _LOOK],
]
_BY_TOOL: dict[str, list[Sequence[Part]]] = {
    "order": [[_ORDER], [_ORDER], [_ORDER_WITH_VALUES], ["Sure.", _ORDER], [_ORDER, FINISH]],
    "leave_task": _IN_STEP,
    "ask_to_confirm": [[ToolCall("ask_to_confirm")]] * 4,
    "look_up": [[_LOOK], ["Looking.", _LOOK], [_LOOK, FINISH], [FINISH, _LOOK]] * 2,
    "pay": [[_PAY], [_PAY], [_PAY, _PAY], [_PAY, FINISH], [ToolCall("pay", {"amount": 6})]] * 4,
}


def replies_for(tools: Sequence[str]) -> list[Sequence[Part]]:
    """What a model that is offered these tools may reply."""
    return [*_ANY, *(reply for tool in tools for reply in _BY_TOOL.get(tool, ()))]


def verdicts_for(tools: Sequence[str]) -> list[ToolCall | None]:
    """What a check may answer. None is a failure."""
    offered = [
        *[ToolCall("agreed"), _ORDER] * 3,
        _ORDER_WITH_VALUES,
        FINISH,
        OTHER_FINISH,
        BAD_FINISH,
    ]
    yes = [verdict for verdict in offered if verdict.name in tools]
    return [*yes, ToolCall("not_yet"), ToolCall("not_yet", {"steps": ["kind"]}), None]
