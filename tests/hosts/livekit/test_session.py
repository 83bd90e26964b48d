"""How the agent joins a session, leaves it and settles."""

import asyncio

import pytest
from livekit import rtc
from livekit.agents import Agent, AgentSession, function_tool, room_io, stt
from pydantic import BaseModel, SecretStr
from salon import BOOK, DAY, FINISH_TUESDAY, NAME, TODAY, TUESDAY, Booking, agent

from pipecat_unmute import (
    AgentSpec,
    CallHooks,
    CallState,
    ModelCallLLM,
    Saved,
    Settled,
    TaskSpec,
    UnmuteAgent,
    end_all_calls,
)
from pipecat_unmute.testing import ScriptedModel
from pipecat_unmute.testing.livekit import audio
from pipecat_unmute.testing.livekit.call import simulated_session

from .calls import in_step, livekit_call

NO_CLOUD = {"turn_detection": "vad", "interruption": {"mode": "vad"}}


def text_session(*replies, **options):
    llm = ModelCallLLM(ScriptedModel(*replies))
    return AgentSession(**{"llm": llm, "vad": None, "turn_handling": NO_CLOUD} | options)


async def test_words_cut_off_by_the_close_are_saved_before_it_returns():
    async with in_step(checks=[FINISH_TUESDAY]) as call:
        stored = []

        @call.hooks.on(Saved)
        async def store(event):
            await asyncio.sleep(0.01)
            stored.append(event.values)

        await call.start_speaking("Tuesday.")
        await call.session.aclose()
        assert stored == [{"day": TUESDAY}]
        assert str(call.model.check_requests[-1].messages).count("Tuesday.") == 1


async def test_last_words_are_saved_when_the_session_closes_on_errors():
    async with in_step(checks=[FINISH_TUESDAY]) as call:
        await call.start_speaking("Tuesday.")
        for _ in range(4):
            call.session.stt.emit("error", stt_failure())
        await call.until(lambda: call.is_over)
        assert call.state.values.day == TUESDAY


def stt_failure():
    return stt.STTError(timestamp=0, label="stt", error=OSError(), recoverable=False)


async def test_a_subclass_that_replaces_the_hooks_and_the_tools_still_settles():
    class Own(UnmuteAgent):
        async def on_enter(self):
            await self.update_tools([])

        async def on_exit(self): ...

    hooks, settled = CallHooks(CallState(Booking)), []
    hooks.on(Settled)(settled.append)
    async with text_session(BOOK, "Which day?") as session:
        await session.start(Own(agent(DAY), call=hooks))
        result = await session.run(user_input="I want to book.")
        result.expect.next_event().is_message(role="assistant")
    assert settled == [Settled("choose_day", saved=False)]


async def test_another_agent_can_take_the_call_and_give_it_back():
    async with in_step("Hello from the other agent.", FINISH_TUESDAY, "Your name?") as call:
        other = Agent(instructions="You are another agent.")
        call.session.update_agent(other)
        await call.until(lambda: other.chat_ctx.items)
        await call.send_text("Friday.")
        assert call.heard[-1] == "Hello from the other agent."
        entered = asyncio.Event()
        call.agent.on_enter = lambda: asyncio.sleep(0, entered.set())
        call.session.update_agent(call.agent)
        await entered.wait()
        assert await call.say("Tuesday.") == ["Your name?"]
        assert call.state.is_confirmed("day")
        assert "Friday." not in str(call.model.requests[-1].messages)


async def test_a_call_that_ends_with_another_agent_still_settles():
    async with in_step() as call:
        other = Agent(instructions="You are another agent.")
        call.session.update_agent(other)
        await call.until(lambda: other.chat_ctx.items)
        assert not [event for event in call.events if isinstance(event, Settled)]
        await call.session.aclose()
        await call.until(lambda: Settled("choose_day", saved=False) in call.events)


async def test_a_shutdown_settles_and_closes_the_session():
    async with in_step(checks=[FINISH_TUESDAY]) as call:
        await call.start_speaking("Tuesday.")
        await end_all_calls()
        assert call.state.values.day == TUESDAY
        await call.until(lambda: call.is_over)


@function_tool
async def finish():
    """Clashes with a built-in tool."""


@pytest.mark.parametrize(
    ("options", "cause"), [({"llm": None}, "needs a text LLM"), ({"tools": [finish]}, "'finish'")]
)
async def test_a_session_that_cannot_work_is_closed_with_the_cause(options, cause, caplog):
    closed = asyncio.Event()
    session = text_session(**options)
    session.on("close", lambda _: closed.set())
    await session.start(UnmuteAgent(agent(), state=CallState(Booking)))
    await closed.wait()
    assert cause in caplog.text


async def test_an_agent_serves_one_session(caplog):
    used, closed = UnmuteAgent(agent(), state=CallState(Booking)), asyncio.Event()
    async with text_session() as first:
        await first.start(used)
    second = text_session()
    second.on("close", lambda _: closed.set())
    await second.start(used)
    await closed.wait()
    assert "Make one for each session" in caplog.text


def test_it_needs_a_state_or_hooks():
    with pytest.raises(TypeError, match="Give UnmuteAgent either call="):
        UnmuteAgent(agent())


async def test_the_apology_can_be_set():
    async with in_step(OSError()) as call:
        call.agent.tasks.gave_up_line = "Once more?"
        assert await call.say("Tuesday.") == ["Once more?"]


async def test_a_tasks_voice_changes_only_once_the_line_before_has_played():
    heard_by_then = []

    async def on_enter(entered):
        heard_by_then.append((entered, [*call.heard]))

    billing = TaskSpec("book", ask="Which day?", assign=["day"], when="Bills.", on_enter=on_enter)
    model = ScriptedModel(["One moment.", BOOK])
    async with livekit_call(model, AgentSpec("Desk.", tasks=[billing])) as call:
        assert await call.say("My bill.") == ["One moment.", "Which day?"]
        assert heard_by_then == [(call.agent, ["One moment."])]


class Card(BaseModel):
    pin: SecretStr | None = None
    name: str | None = None


async def test_a_rooms_keypad_reaches_the_step_and_no_message(caplog):
    caplog.set_level("DEBUG")
    pin = TaskSpec("take_pin", ask="Your PIN?", assign=["pin"], keypad=4)
    spec = AgentSpec("Desk.", tasks=agent(pin, NAME).tasks, start="book")
    model, room, state = ScriptedModel("Your name?"), rtc.Room(), CallState(Card)
    heard = asyncio.Queue()
    async with simulated_session(ModelCallLLM(model), {}, preemptive=False) as session:
        session.output.audio = audio.Loudspeaker(heard.put_nowait)
        nothing = dict.fromkeys(["audio_input", "audio_output", "text_input", "text_output"], False)
        await session.start(
            UnmuteAgent(spec, state=state, today=lambda: TODAY),
            room=room,
            room_options=room_io.RoomOptions(**nothing),
            record=False,
        )
        await session.generate_reply()
        for digit in "4821":
            room.emit("sip_dtmf_received", rtc.SipDTMF(int(digit), digit))
        assert [await heard.get(), await heard.get()] == ["Your PIN?", "Your name?"]
        said = [message.text_content for message in session.history.messages()]
    assert state.values.pin.get_secret_value() == "4821"
    assert "4821" not in f"{said} {model.requests[-1].messages} {caplog.messages}"
