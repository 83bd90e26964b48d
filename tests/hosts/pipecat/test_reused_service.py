"""One call's data never reaches another through a service that both use."""

from salon import DAY, NAME, Booking, agent, finish, text_call
from tools import Diary, reserve

from pipecat_unmute import AgentSpec, CallState, ModelCallLLMService
from pipecat_unmute.testing import ScriptedModel

# Pipecat links a processor to the newest pipeline, so the first cannot pass its cancel on.
GIVES_UP = {"cancel_timeout_secs": 0.01}


async def test_the_next_call_gets_a_service_with_nothing_of_the_last_on_it():
    spec = AgentSpec("The caller is {{name}}.", tasks=[NAME], start=NAME)
    model = ScriptedModel(*(r for n in ("Alice", "Bob") for r in ("Name?", finish(name=n), "Bye.")))
    llm = ModelCallLLMService(model)
    for name in ("Alice", "Bob"):
        first = len(model.requests)
        async with text_call(llm, spec, look_ahead=False) as call:
            await call.open()
            await call.say(f"{name}.")
            assert call.state.values.name == name
            await call.hang_up("end")
    assert "Alice" not in str([(r.system, r.messages) for r in model.requests[first:]])
    assert not {"process_frame", "push_frame", "run_function_calls", "cleanup"} & vars(llm).keys()


async def test_a_closing_tools_handler_is_taken_off_it():
    llm = ModelCallLLMService(ScriptedModel("Day?", reserve(), "Booked."))
    spec = AgentSpec(tasks=[Diary().closing_step()], start="close")
    async with text_call(llm, spec, look_ahead=False) as call:
        await call.open()
        await call.say("Friday.")
        assert llm.has_function("reserve")
    assert not llm.has_function("reserve")


async def test_a_second_call_at_the_same_time_is_refused():
    model = ScriptedModel()
    llm = ModelCallLLMService(model)
    spec = agent(DAY)
    async with (
        text_call(llm, spec, CallState(Booking, {"name": "Alice"}), worker=GIVES_UP),
        text_call(llm, spec) as second,
    ):
        await second.until(lambda: second.is_over)
    assert "Another call is using this LLM service" in second.errors[0]
    assert model.requests == []
