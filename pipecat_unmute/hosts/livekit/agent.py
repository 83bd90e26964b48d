"""The agent."""

from collections.abc import AsyncIterable, Callable
from datetime import date
from typing import Any, Self

try:
    from livekit.agents import Agent, ModelSettings, llm
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        'UnmuteAgent needs LiveKit Agents. Install "pipecat-unmute[livekit]".'
    ) from error

from pipecat_unmute.hosts.livekit.host import LiveKitHost
from pipecat_unmute.runtime.controls import CallControls
from pipecat_unmute.runtime.hooks import CallHooks
from pipecat_unmute.spec import AgentSpec, taken_names
from pipecat_unmute.state import CallState


class UnmuteAgent(CallControls, Agent):
    """Runs an agent's tasks in an `AgentSession`, and settles when the session closes.

    Args:
        spec: The agent.
        call: The call's hooks, which hold its state. Give this or `state`.
        state: The call's state.
        look_ahead: Request the next step's opening before the current step has ended.
        today: Gives the date, or a `datetime`, in place of the clock and the spec's `timezone`.
        instructions: Standing instructions, beside the spec's prompt.
        **options: For LiveKit's `Agent`, such as `tools`, `chat_ctx` or `tts`.
    """

    def __init__(
        self,
        spec: AgentSpec,
        *,
        call: CallHooks[Any] | None = None,
        state: CallState[Any] | None = None,
        look_ahead: bool = True,
        today: Callable[[], date] | None = None,
        instructions: str = "",
        **options: Any,
    ) -> None:
        self._open_call(spec, call, state, today)
        self._look_ahead = look_ahead
        self._host: LiveKitHost | None = None
        self._lifetime = _Lifetime(self)
        super().__init__(instructions=instructions, **options)

    @property
    def tools(self) -> list[llm.Tool | llm.Toolset]:
        """The agent's own tools, and an empty toolset that `update_tools` cannot remove."""
        return [*(tool for tool in super().tools if tool is not self._lifetime), self._lifetime]

    def press(self, key: str) -> bool:
        """Give the call one key from your own keypad, and say whether a step took it.

        The keys of a SIP caller need no such call.
        """
        if len(key) != 1:
            raise ValueError("press() takes one key at a time.")
        return self._host.driver.keys.press(key) if self._host else False

    async def on_exit(self) -> None:
        """Start nothing more, as the session is closing or has another agent."""
        if self._host:
            self._host.leave()

    def llm_node(
        self, chat_ctx: llm.ChatContext, tools: list[llm.Tool], model_settings: ModelSettings
    ) -> AsyncIterable[str]:
        """Take a turn, and give the words of each speech that follows from it."""
        if self._host is None:
            raise RuntimeError("UnmuteAgent has not been started with a text LLM.")
        return self._host.reply(chat_ctx, tools, model_settings.tool_choice)

    async def _join(self) -> None:
        session = self.session
        try:
            offered = llm.ToolContext([*session.tools, *self.tools]).function_tools
            if clash := offered.keys() & taken_names(self._spec):
                raise ValueError(f"Rename the tool {min(clash)!r}: UnmuteAgent has such a tool.")
            if self._host is None:
                self._host = LiveKitHost(self, self.tasks, self._today, look_ahead=self._look_ahead)
                self._mover = self._host.driver
            await self._host.join(session)
        except Exception:
            # LiveKit only logs the error, and a call with no tasks would look as if it worked.
            session.shutdown(drain=False)
            raise

    async def _part(self) -> None:
        if self._host is None or await self._host.part():
            await self.settle()
            await self._wait_for_handlers()


class _Lifetime(llm.Toolset):
    """LiveKit awaits a toolset's set-up before the first turn, and its close after the last words.

    `on_exit` comes too early to settle, and a subclass may replace it or `on_enter`.
    """

    def __init__(self, agent: UnmuteAgent) -> None:
        super().__init__(id="unmute")
        self._agent = agent

    async def setup(self) -> Self:
        await self._agent._join()
        return self

    async def aclose(self) -> None:
        await self._agent._part()
