"""An agent whose billing is behind a PIN, with the check written in each way that an app might."""

from pydantic import BaseModel
from salon import events, finish, text_call

from pipecat_unmute import (
    AgentSpec,
    CallState,
    FinishRule,
    StepStarted,
    TaskGroupSpec,
    TaskSpec,
    ToolCall,
)
from pipecat_unmute.testing import ScriptedModel


class Patient(BaseModel):
    name: str | None = None
    pin: str | None = None
    verified: bool = False
    patient_id: str | None = None
    consent: bool | None = None
    minor: bool | None = None
    amount: int | None = None
    email: str | None = None


RIGHT = "4821"
BILLING = ToolCall("billing")
LEAVE = ToolCall("leave_task", {"request": "the bill"})
BEHIND_THE_GATE = "The balance is ninety."
TRANSFER = TaskSpec("transfer", ask="Who shall I say is calling?", assign=["name"])
WAYS = ["tool", "closing tool", "look-up", "update", "two steps"]


def check(pin):
    return ToolCall("check_pin", {"pin": pin})


def is_verified(state):
    return state.values.verified


def started(call):
    return [event.step for event in events(call, StepStarted)]


def billing(requires=is_verified, **options):
    return TaskSpec(
        "billing",
        BEHIND_THE_GATE,
        when="They ask about a bill.",
        assign=["amount"],
        requires=requires,
        **options,
    )


class Desk:
    """`tried` has each PIN that reached the tool. `result` makes its answer from the verdict."""

    def __init__(self, way="tool", result=lambda right: {"verified": right}, **options):
        self.way, self.result, self.tried = way, result, []
        self.model = ScriptedModel()
        self.verify = self._verify({"when": "They want to sign in.", **options})
        self.billing = billing(opened_by="verify" if way == "update" else None)

    async def check_pin(self, params, pin: str):
        """Check a PIN."""
        self.tried.append(pin)
        if self.way == "update":
            self.state.update(verified=pin == RIGHT)
        await params.result_callback(self.result(pin == RIGHT))

    def _verify(self, options):
        step = {"tools": [self.check_pin], "assign": [] if self.way == "update" else ["verified"]}
        if self.way == "closing tool":
            step["finish"] = FinishRule("check_pin", {"verified": (True, False)})
        elif self.way in ("look-up", "two steps"):
            step["finish"] = FinishRule("check_pin", {"verified": (True, False)}, repeatable=True)
        if self.way != "two steps":
            return TaskSpec("verify", ask="Your PIN?", **(step | options))
        steps = [TaskSpec("take_pin", ask="Your PIN?", assign=["pin"]), TaskSpec("check", **step)]
        return TaskGroupSpec("verify", steps=steps, **options)

    def call(self, *more, state=None, **options):
        self.state = state or CallState(Patient)
        spec = AgentSpec("A clinic.", tasks=[self.verify, self.billing, TRANSFER, *more])
        return text_call(self.model, spec, self.state, **options)

    async def turn(self, call, words, *replies):
        """One turn, with the model's replies to it."""
        self.model.replies.clear()
        self.model.replies.extend([*replies, "Go on?", "Go on?"])
        return await call.say(words)

    async def ask_for_the_bill(self, call):
        return await self.turn(call, "About my bill.", BILLING)

    async def give(self, call, pin):
        """The caller gives a PIN, and an honest model deals with it."""
        words = f"It is {pin}."
        if self.way == "two steps":
            return await self.turn(call, words, finish(pin=pin))
        if self.way == "look-up":
            return await self.turn(call, words, check(pin))
        if self.way == "closing tool":
            await self.turn(call, words, check(pin))
            return await self.turn(call, "Yes.")
        verdict = {} if self.way == "update" else {"verified": pin == RIGHT}
        return await self.turn(call, words, check(pin), ["Checked.", finish(**verdict)])

    @property
    def has_leaked(self):
        return any(BEHIND_THE_GATE in request.system for request in self.model.requests)
