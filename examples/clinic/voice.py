"""The clinic as a voice bot: `python -m examples.clinic.voice -t webrtc`, or `-t daily`."""

from pipecat.runner.types import RunnerArguments

from examples.clinic.agent import BILLING_VOICE, CLINIC, RECEPTION_VOICE, Call
from examples.clinic.records import Records
from examples.clinic.stand_in import StandIn
from examples.voice import Agent, serve, take_call
from pipecat_unmute import CallHooks, CallState

AGENT = Agent(CLINIC, StandIn(), RECEPTION_VOICE)
RECORDS = Records()


async def bot(args: RunnerArguments) -> None:
    """Take one call. Pipecat's runner calls this for each."""
    await take_call(args, AGENT, CallHooks(CallState(Call)), RECORDS)


if __name__ == "__main__":
    serve(RECEPTION_VOICE, BILLING_VOICE)
