"""An early request that is unused, stale or failed leaves no trace."""

import pytest
from pipecat.frames.frames import EagerTranscriptionFrame, LLMUpdateSettingsFrame
from pipecat.processors.aggregators.llm_response_universal import LLMUserAggregatorParams
from pipecat.services.settings import LLMSettings
from pipecat.turns.user_turn_strategies import EagerUserTurnStrategies
from salon import DAY, FRIDAY, NAME, TUESDAY, agent, said, text_call
from situations import at_service
from tools import Diary
from watched import LINES, Watched

from pipecat_unmute.testing import ForgetfulModel


async def test_an_unused_request_is_cancelled_and_leaves_no_trace():
    model = Watched()
    async with at_service(model) as call:
        model.held_on = "Ask which day"
        # These words look like the answer, and the model takes them for none.
        assert await call.say("Perhaps a haircut.") == ["What is the service?"]
        assert model.cancelled == model.about("Ask which day") != []
        assert "day" not in str(call.context.messages)


async def test_an_unused_request_never_runs_a_tool():
    diary, model = Diary(), Watched()
    model.model.meanings = LINES | {"Perhaps a haircut, on Friday.": {"day": "2027-01-08"}}
    async with at_service(model, diary.closing_step()) as call:
        await call.say("Perhaps a haircut, on Friday.")
        assert model.about("Reserve the day")
        assert not diary.runs
        await call.say("A haircut.")
        assert diary.runs == [("reserve", {"day": "2027-01-08"})]


async def test_a_failed_early_request_falls_back_to_a_normal_one():
    model = Watched()
    async with at_service(model) as call:
        model.fail_once_on = "Ask which day"
        assert await call.say("A haircut.") == ["What is the day?"]
        assert (len(model.about("Ask which day")), call.errors) == (2, [])


async def test_a_barge_in_while_the_opening_is_awaited_cancels_it():
    model = Watched()
    async with at_service(model) as call:
        model.held_on = "Ask which day"
        await call.say("A haircut.", wait=False)
        await call.until(lambda: call.step == "choose_day" and model.about("Ask which day"))
        await call.start_speaking("Hello?")
        await call.until(lambda: model.cancelled)
        model.gate.set()
        assert await call.stop_speaking() == ["What is the day?"]


@pytest.mark.pipecat_only
async def test_a_change_of_settings_discards_the_early_request():
    model = Watched(ForgetfulModel)
    async with at_service(model) as call:
        model.held_on = "Judge this step"
        await call.say("A haircut.", wait=False)
        await call.until(lambda: any("Noted." in said(r) for r in model.about("Ask which day")))
        update = LLMUpdateSettingsFrame(delta=LLMSettings(system_instruction="Whisper."))
        await call.worker.queue_frame(update)
        await call.until(lambda: call.llm.settings.system_instruction == "Whisper.")
        model.gate.set()
        await call.wait()
        assert model.about("Ask which day")[-1].system.startswith("Whisper.")


@pytest.mark.parametrize(("final", "day"), [("Tuesday.", TUESDAY), ("No, Friday.", FRIDAY)])
@pytest.mark.pipecat_only
async def test_a_speculative_turn_saves_nothing_and_its_answer_is_used_if_it_was_right(final, day):
    model = Watched()
    eager = LLMUserAggregatorParams(user_turn_strategies=EagerUserTurnStrategies())
    options = {"user_params": eager, "look_ahead": False}
    async with text_call(model, agent(DAY, NAME), **options) as call:
        await call.say("I want to book.")
        await call.start_speaking()
        await call.worker.queue_frame(EagerTranscriptionFrame("Tuesday.", "caller", ""))
        await call.until(lambda: said(model.requests[-1])[-1] == "Tuesday.")
        await call.wait()
        assert (call.state.values.day, call.heard) == (None, ["What is the day?"])
        assert await call.say(final) == ["What is the name?"]
        assert call.state.values.day == day
        assert [said(r)[-1] for r in model.about("Ask which day")].count(final) == 1
