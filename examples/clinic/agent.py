"""The clinic's agent. Everything but a transfer is behind a PIN, which no model sees."""

from collections.abc import Awaitable, Callable
from datetime import datetime

from pipecat.frames.frames import TTSUpdateSettingsFrame
from pipecat.services.settings import TTSSettings
from pydantic import BaseModel, SecretStr

from examples.clinic import records
from pipecat_unmute import (
    AgentSpec,
    Assign,
    CallState,
    FinishRule,
    TaskGroupSpec,
    TaskSpec,
    UnmuteFlows,
)

RECEPTION_VOICE = "en_US-ljspeech-medium"
BILLING_VOICE = "en_US-john-medium"
STYLE = "Give no medical advice. Answer in one or two short sentences, with no lists or symbols."


class Call(BaseModel):
    """What a call collects."""

    pin: SecretStr | None = None
    patient: str | None = None
    slots: list[datetime] = []
    slot: datetime | None = None
    appointments: list[datetime] = []
    appointment: datetime | None = None
    balance: int | None = None


def is_verified(state: CallState[Call]) -> bool:
    """The gate. `verify` assigns `patient`, so the caller is taken through that task first."""
    return state.values.patient is not None


def speak_as(voice: str) -> Callable[[UnmuteFlows], Awaitable[None]]:
    """An `on_enter` that changes the voice."""
    settings = TTSSettings(voice=voice)
    return lambda flows: flows.pipeline_worker.queue_frame(TTSUpdateSettingsFrame(delta=settings))


VERIFY = TaskSpec(
    "verify",
    ask="Please key in your four-digit PIN.",
    keypad=4,
    assign=["pin", "patient"],
    tools=[records.check_pin],
    finish=FinishRule(records.check_pin, say="Thank you, {{patient}}.", safe_to_repeat=True),
    can_leave=False,
    max_attempts=3,
    on_fail="transfer",
)

TRANSFER = TaskSpec(
    "transfer",
    when="The caller wants to speak to a person.",
    announce="I'll put you through to the front desk.",
    tools=[records.transfer_call],
    finish=FinishRule(records.transfer_call, confirm=False, say="Please hold."),
    then="end",
)

CHOOSE_SLOT = [
    TaskSpec(
        "find_slots",
        tools=[records.find_slots],
        assign=["slots"],
        finish=FinishRule(records.find_slots, repeatable=True),
    ),
    TaskSpec(
        "choose_slot",
        ask="I can offer {{choices}}. Which would you like?",
        assign=[Assign("slot", choices=lambda state: state.values.slots)],
    ),
]

CHOOSE_APPOINTMENT = [
    TaskSpec(
        "find_appointments",
        tools=[records.find_appointments],
        assign=["appointments", Assign("appointment", optional=True)],
        finish=FinishRule(records.find_appointments, repeatable=True),
    ),
    TaskSpec(
        "choose_appointment",
        ask="Which appointment do you mean: {{choices}}?",
        assign=[Assign("appointment", choices=lambda state: state.values.appointments)],
        skip_if=lambda state: len(state.values.appointments) == 1,
    ),
]

BOOK = TaskGroupSpec(
    "book",
    when="The caller wants a new appointment.",
    requires=is_verified,
    steps=[
        *CHOOSE_SLOT,
        TaskSpec(
            "book_slot",
            tools=[records.book_slot],
            finish=FinishRule(
                records.book_slot,
                confirm="That's {{slot}}. Shall I book it?",
                say="You're booked. Anything else?",
            ),
        ),
    ],
)

RESCHEDULE = TaskGroupSpec(
    "reschedule",
    when="The caller wants to move an appointment.",
    requires=is_verified,
    steps=[
        *CHOOSE_APPOINTMENT,
        *CHOOSE_SLOT,
        TaskSpec(
            "move_appointment",
            tools=[records.move_appointment],
            finish=FinishRule(
                records.move_appointment,
                confirm="Shall I move {{appointment}} to {{slot}}?",
                say="It's moved. Anything else?",
            ),
        ),
    ],
)

CANCEL = TaskGroupSpec(
    "cancel",
    when="The caller wants to cancel an appointment.",
    requires=is_verified,
    steps=[
        *CHOOSE_APPOINTMENT,
        TaskSpec(
            "cancel_appointment",
            tools=[records.cancel_appointment],
            finish=FinishRule(
                records.cancel_appointment,
                confirm="Shall I cancel {{appointment}}?",
                say="It's cancelled. Anything else?",
            ),
        ),
    ],
)

BILLING = TaskGroupSpec(
    "billing",
    when="The caller asks about a bill or a payment.",
    requires=is_verified,
    prompt=f"You are John, in a clinic's billing office, on the phone. {STYLE}",
    on_enter=speak_as(BILLING_VOICE),
    steps=[
        TaskSpec(
            "find_balance",
            tools=[records.find_balance],
            assign=["balance"],
            finish=FinishRule(records.find_balance, repeatable=True),
        ),
        TaskSpec(
            "discuss_bill",
            "The caller owes {{balance}} dollars, and can pay at the front desk. "
            "Answer their questions, and finish when they have no more.",
            announce="This is John in billing. You owe {{balance}} dollars.",
            ask="Do you have any questions about your bill?",
        ),
    ],
)

CLINIC = AgentSpec(
    f"You are a clinic's receptionist, on the phone. {STYLE}",
    tasks=[BOOK, RESCHEDULE, CANCEL, BILLING, VERIFY, TRANSFER],
    on_enter=speak_as(RECEPTION_VOICE),
)
