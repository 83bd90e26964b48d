"""A `LiveKitCall` that takes what the rule tests give to a `TextCall`."""

from types import SimpleNamespace

from livekit.agents import RunContext, llm
from pipecat.frames import frames

from pipecat_unmute import limits
from pipecat_unmute.hosts.livekit.messages import message_of
from pipecat_unmute.testing import LiveKitCall

# The simulated STT is never late, so a cough need not be waited out.
limits.FADE_SECONDS = 0


class AsTextCall(LiveKitCall):
    def __init__(self, spec, state, model, *, context=None, worker=None, **options):
        if context:
            options["chat_ctx"] = chat = llm.ChatContext()
            for message in context.messages:
                chat.add_message(role=message["role"], content=message["content"])
            functions = context.tools.direct_functions if context.tools else ()
            options["tools"] = [*map(as_function_tool, functions)]
        if worker:
            options["session"] = {"userdata": worker["app_resources"]}
        super().__init__(spec, state, model, **options)
        self.flows = self.agent
        self.worker = self

    async def queue_frames(self, sent):
        for frame in sent:
            await self.queue_frame(frame)

    async def queue_frame(self, frame):
        """Do what a LiveKit app does in place of sending this frame."""
        match frame:
            case frames.LLMRunFrame():
                self.session.generate_reply()
            case frames.LLMMessagesAppendFrame(messages=[message], run_llm=True):
                self.session.generate_reply(instructions=message["content"])
            case frames.InputDTMFFrame():
                self.agent.press(frame.button.value)
            case frames.InterruptionFrame():
                self.session.interrupt()
            case frames.VADUserStartedSpeakingFrame() | frames.VADUserStoppedSpeakingFrame():
                pass  # This call's VAD has said so itself.
            case _:
                raise NotImplementedError(frame)

    @property
    def context(self):
        messages = [*filter(None, map(message_of, self.agent.chat_ctx.items))]
        return SimpleNamespace(messages=messages, get_messages=lambda: messages)


def as_function_tool(direct):
    """A tool on a Pipecat context, as one of the agent's own."""

    @llm.function_tool(raw_schema=direct.to_function_schema().to_default_dict())
    async def tool(raw_arguments: dict, context: RunContext):
        results = []

        async def keep(result, properties=None):
            wants_reply = not (properties and properties.run_llm is False)
            results.append(llm.ToolResult(result, reply_required=wants_reply))

        params = SimpleNamespace(
            function_name=direct.name, arguments=raw_arguments, result_callback=keep
        )
        await direct.function(params, **raw_arguments)
        return results[0]

    return tool
