"""The agent that most tests call."""

from contextlib import asynccontextmanager
from datetime import date
from typing import Literal

import rule_hosts
from pydantic import BaseModel

from pipecat_unmute import AgentSpec, CallState, TaskGroupSpec, TaskSpec, ToolCall
from pipecat_unmute.model import Note
from pipecat_unmute.testing import ScriptedModel

TODAY = date(2027, 1, 4)  # A Monday.
TUESDAY, FRIDAY = date(2027, 1, 5), date(2027, 1, 8)


class Booking(BaseModel):
    service: Literal["haircut", "colour"] | None = None
    day: date | None = None
    name: str | None = None
    reference: str | None = None


SERVICE = TaskSpec("choose_service", "Ask which service.", assign=["service"])
DAY = TaskSpec("choose_day", "Ask which day.", assign=["day"])
NAME = TaskSpec("take_name", "Ask their name.", assign=["name"])
BOOK = ToolCall("book")

MEANINGS = {
    "I want to book.": BOOK,
    "Book a haircut.": [BOOK, {"service": "haircut"}],
    "A haircut.": {"service": "haircut"},
    "A haircut on Tuesday.": {"service": "haircut", "day": "2027-01-05"},
    "A colour.": {"service": "colour"},
    "Tuesday.": {"day": "2027-01-05"},
    "No, Friday.": {"day": "2027-01-08"},
    "Dana.": {"name": "Dana"},
    "Change the service.": ToolCall("go_back_to_step", {"steps": ["choose_service"]}),
    "Forget it.": ToolCall("leave_task", {"request": "stop"}),
    "Yes.": True,
    "Thanks, bye.": True,
    "No.": False,
    "I am not sure.": False,
}


def agent(*steps, summarizer=None, **group):
    book = TaskGroupSpec(
        "book", when="They want to book.", steps=steps or (SERVICE, DAY, NAME), **group
    )
    return AgentSpec("You are a salon's receptionist.", tasks=[book], summarizer=summarizer)


def finish(**values):
    return ToolCall("finish", values)


FINISH_TUESDAY = finish(day="2027-01-05")


def text_call(model, spec=None, state=None, **options):
    return rule_hosts.call_class()(
        spec or agent(), state or CallState(Booking), model, today=lambda: TODAY, **options
    )


@asynccontextmanager
async def in_step(*replies, steps=(DAY, NAME), checks=(), spec=None, **options):
    """A call whose first step has asked its question. `call.model` is the scripted model."""
    model = ScriptedModel(BOOK, "The question?", *replies, checks=checks)
    async with text_call(model, spec or agent(*steps), **options) as call:
        call.model = model
        await call.say("I want to book.")
        yield call


def events(call, kind):
    return [event for event in call.events if isinstance(event, kind)]


def tool_names(request):
    return [tool.name for tool in request.tools]


def results(request):
    return [message["content"] for message in request.messages if message["role"] == "tool"]


def said(request):
    spoken = (m for m in request.messages if m["role"] in ("user", "assistant"))
    return [message["content"] for message in spoken if message.get("content")]


def note(request):
    """What follows the history: the notes that change within a step, if there are any."""
    last = request.messages[-1]
    return last["content"] if isinstance(last, Note) and last["role"] == "developer" else ""


def told(request):
    """All that the library tells the model: the system prompt and the note."""
    return f"{request.system}\n\n{note(request)}"


def frames_past_the_llm(call):
    """The frames that the LLM service takes in from now on, each once it has dealt with it."""
    frames = []
    call.llm.add_event_handler("on_after_process_frame", lambda _, frame: frames.append(frame))
    return frames
