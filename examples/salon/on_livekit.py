"""The salon on LiveKit Agents: `python -m examples.salon.on_livekit dev`.

It needs a LiveKit server, in LIVEKIT_URL, LIVEKIT_API_KEY and LIVEKIT_API_SECRET, and an
OPENAI_API_KEY for speech and the model. OPENAI_BASE_URL names a compatible server.
"""

import os
from uuid import uuid4

from livekit.agents import AgentServer, AgentSession, JobContext, cli, inference
from livekit.plugins import openai

from examples.salon.agent import SALON
from examples.salon.store import Caller, Store, open_call
from pipecat_unmute import UnmuteAgent

server = AgentServer()


def make_session(caller: Caller) -> AgentSession[Caller]:
    """One call's session. Tools find its `userdata` in `params.app_resources`."""
    return AgentSession(
        # This VAD runs on this machine.
        vad=inference.VAD(),
        stt=openai.STT(use_realtime=False),
        llm=openai.LLM(model=os.getenv("OPENAI_MODEL") or "gpt-4.1"),
        tts=openai.TTS(response_format="pcm"),
        # LiveKit's defaults for these two can send the caller's audio to its cloud.
        turn_handling={"turn_detection": "vad", "interruption": {"mode": "vad"}},
        userdata=caller,
    )


@server.rtc_session()
async def take_call(job: JobContext) -> None:
    """Start one call. The agent settles it when the session closes."""
    # A real line takes this from the phone number or a login, never from the client's word.
    caller = Caller(Store(os.getenv("SALON_DB") or "salon.db"), job.job.metadata or str(uuid4()))
    agent = UnmuteAgent(SALON, call=open_call(caller.store, caller.id))
    session = make_session(caller)
    await session.start(agent, room=job.room, record=False)
    session.generate_reply()


if __name__ == "__main__":
    cli.run_app(server)
