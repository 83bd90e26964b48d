"""The salon as a voice bot: `python -m examples.salon.voice -t webrtc`, or `-t daily`."""

import os
from uuid import uuid4

from pipecat.runner.types import RunnerArguments

from examples.salon.agent import SALON
from examples.salon.stand_in import StandIn
from examples.salon.store import Caller, Store, open_call
from examples.voice import Agent, serve, take_call

AGENT = Agent(SALON, StandIn(), os.getenv("PIPER_VOICE") or "en_US-ljspeech-medium")


async def bot(args: RunnerArguments) -> None:
    """Take one call. Pipecat's runner calls this for each."""
    # A real line takes this from the phone number or a login, never from the client's word.
    caller_id = (args.body or {}).get("caller_id") or uuid4()
    caller = Caller(Store(os.getenv("SALON_DB") or "salon.db"), str(caller_id))
    await take_call(args, AGENT, open_call(caller.store, caller.id), caller)


if __name__ == "__main__":
    serve(AGENT.voice)
