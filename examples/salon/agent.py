"""The salon's agent: three questions, then a booking that the caller agrees to first."""

from datetime import date
from typing import Literal

from pipecat.services.llm_service import FunctionCallParams
from pydantic import BaseModel, ValidationError

from pipecat_unmute import AgentSpec, FinishRule, TaskGroupSpec, TaskSpec


class Booking(BaseModel):
    """What a call collects."""

    service: Literal["haircut", "colour", "blow-dry"] | None = None
    day: date | None = None
    name: str | None = None
    reference: str | None = None


async def save_booking(params: FunctionCallParams, service: str, day: str, name: str) -> None:
    """Book the appointment.

    Args:
        service: haircut, colour or blow-dry.
        day: The day, as YYYY-MM-DD.
        name: The caller's name.
    """
    try:
        booking = Booking.model_validate({"service": service, "day": day, "name": name})
    except ValidationError as error:
        await params.result_callback({"error": f"The {error.errors()[0]['loc'][0]} is not valid."})
        return
    caller = params.app_resources  # A `store.Caller`.
    if booking.day and booking.day < caller.today():
        await params.result_callback({"error": "That day has passed."})
        return
    reference = caller.store.add_booking(caller.id, booking)
    await params.result_callback({"status": "booked", "reference": reference})


BOOK = TaskGroupSpec(
    "book",
    when="The caller wants an appointment.",
    steps=[
        # With `ask` and no instructions, code speaks the question and takes a plain answer.
        TaskSpec(
            "choose_service",
            ask="Would you like a haircut, a colour or a blow-dry?",
            assign=["service"],
        ),
        TaskSpec("choose_day", ask="Which day would suit you?", assign=["day"]),
        TaskSpec("take_name", ask="What name shall I book it under?", assign=["name"]),
        TaskSpec(
            "make_booking",
            tools=[save_booking],
            # The tool's arguments are saved too, so the state always matches what was booked.
            assign=["service", "day", "name", "reference"],
            finish=FinishRule(
                save_booking,
                {"status": "booked"},
                confirm="That's a {{service}} on {{day}} for {{name}}. Shall I book it?",
                say="You're booked. Your reference is {{reference}}. Anything else?",
                # The store gives the same booking the same reference.
                safe_to_repeat=True,
            ),
        ),
    ],
)

SALON = AgentSpec(
    "You are a hair salon's receptionist, on the phone. The salon offers a haircut, a colour and "
    "a blow-dry. Answer in one or two short sentences, with no lists or symbols.",
    tasks=[BOOK],
)
