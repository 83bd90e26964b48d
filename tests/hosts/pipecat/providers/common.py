"""Provider lists and call scripts that several test files use."""

import pytest
from pipecat.frames.frames import MetricsFrame
from pipecat.pipeline.worker import PipelineParams
from pipecat.services.llm_service import FunctionCallParams
from provider_servers.chat import Chat
from provider_servers.claude import Claude
from provider_servers.gemini import Gemini
from provider_servers.responses import Responses, ResponsesSocket
from salon import TUESDAY, text_call

from pipecat_unmute import TaskSpec

LINES = ["I want to book.", "A haircut.", "Tuesday.", "Dana."]
BOOKED = {"service": "haircut", "day": TUESDAY, "name": "Dana"}


async def free_days(params: FunctionCallParams):
    """List the free days."""
    await params.result_callback({"days": ["2027-01-05"]})


async def reserve(params: FunctionCallParams, name: str):
    """Reserve the chair.

    Args:
        name: Who it is for.
    """
    await params.result_callback({"reference": f"{name}-1"})


LOOK_UP = TaskSpec("choose_day", "Offer a free day.", assign=["day"], tools=[free_days])


def on(*kinds):
    return pytest.mark.parametrize("provider", kinds, ids=lambda kind: kind.__name__)


every_provider = on(Chat, Responses, ResponsesSocket, Gemini, Claude)
# The two Responses services make their side requests in the same way.
every_api = on(Chat, Responses, Gemini, Claude)


async def talk(call, turns=4):
    """Say the booking's first lines, and return the agent's last words after each."""
    return [(await call.say(line))[-1] for line in LINES[:turns]]


def saved(call):
    return call.state.values.model_dump(exclude_none=True)


def metered_call(llm):
    params = PipelineParams(
        enable_metrics=True, enable_usage_metrics=True, send_initial_empty_metrics=False
    )
    call = text_call(llm, worker={"params": params})
    call.metrics = []

    @call.llm.event_handler("on_before_push_frame")
    def note(_, frame):
        if isinstance(frame, MetricsFrame):
            call.metrics += frame.data

    return call


def reported(call, kind):
    found = [data for data in call.metrics if isinstance(data, kind)]
    assert all(data.processor == call.llm.name for data in found)
    return [data.value for data in found]
