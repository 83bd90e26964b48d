"""The example of a host with no pipeline."""

import pytest
from salon import MEANINGS, Booking, agent, results, tool_names

from examples import no_pipeline
from pipecat_unmute import AgentSpec, CallState, FinishRule, TaskSpec, ToolCall
from pipecat_unmute.testing import ForgetfulModel, ObedientModel, ScriptedModel, SilentModel


@pytest.mark.parametrize(
    ("lines", "service", "confirmed"),
    [
        (["Can I book a haircut?"], "haircut", False),
        (["Can I book a haircut?", "No."], None, False),
        (["Can I book a haircut?", "No, a colour."], "colour", True),
    ],
)
async def test_a_host_with_no_pipeline_settles_a_held_save(lines, service, confirmed, capsys):
    state = await no_pipeline.host(lines, no_pipeline.HastyStandIn())
    assert "[held] {'service': 'haircut'}" in capsys.readouterr().out
    assert (state.values.service, state.is_confirmed("service")) == (service, confirmed)


@pytest.mark.parametrize("habit", [ObedientModel, ForgetfulModel, SilentModel])
async def test_the_host_runs_checks_summaries_and_closing_tools_and_hangs_up(habit, capsys):
    booked = []

    async def reserve(params, name: str):
        booked.append(name)
        await params.result_callback({"reference": "R7"})

    rule = FinishRule(reserve, confirm="Book {{name}} in?", say="It is {{reference}}.")
    name = TaskSpec("take_name", "Ask their name.", assign=["name"], history="summary")
    close = TaskSpec("close", "Book it.", assign=["reference"], tools=[reserve], finish=rule)
    summarizer = ScriptedModel("They want to book.")
    state = CallState(Booking)
    spec = agent(name, close, summarizer=summarizer, then="end")
    host = no_pipeline.PrintingHost(spec, state, habit(MEANINGS))
    for line in ("I want to book.", "Dana.", "Yes."):
        await host.hear(line)
    await host.driver.close()
    assert (booked, state.values.reference, host.has_hung_up) == (["Dana"], "R7", True)
    assert len(summarizer.requests) == 1
    assert capsys.readouterr().out.endswith("Book Dana in?\ncaller: Yes.\nagent:  It is R7.\n")


@pytest.mark.parametrize("outcome", ["answers", "raises"])
async def test_the_host_gives_an_ordinary_tools_outcome_to_the_model(outcome):
    async def opening_hours(params):
        if outcome == "raises":
            raise OSError
        await params.result_callback({"opens": "nine"})

    model = ScriptedModel(ToolCall("opening_hours"), "So it is.")
    host = no_pipeline.PrintingHost(AgentSpec(tools=[opening_hours]), CallState(Booking), model)
    await host.hear("When do you open?")
    await host.driver.close()
    assert tool_names(model.requests[0]) == ["opening_hours"]
    assert ("nine" if outcome == "answers" else "OSError") in results(model.requests[1])[0]
    assert host.messages[-1] == {"role": "assistant", "content": "So it is."}


async def test_the_driver_apologises_for_a_reply_that_fails_and_logs_no_words(logs):
    host = no_pipeline.PrintingHost(agent(), CallState(Booking), ScriptedModel(OSError("Dana")))
    await host.hear("I am Dana.")
    await host.driver.close()
    assert host.messages[-1]["content"].startswith("Sorry")
    assert logs == ["The reply ended with OSError.\n"]
