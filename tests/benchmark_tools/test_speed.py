"""The speed benchmark takes its scripted call with every agent."""

from xml.etree import ElementTree

from benchmarks.speed import timeline
from benchmarks.speed.call import play_all
from benchmarks.speed.script import AGENTS, Setup
from benchmarks.speed.server import model_server


async def test_every_agent_takes_the_scripted_call_and_its_hand_over_is_drawn():
    setups = [Setup(agent, first_token_ms=1, steps=2, real_time=False) for agent in AGENTS]
    with model_server() as server:
        played = await play_all(server, setups, at_once=4)
    calls = {setup.agent: outcome for setup, (outcome,) in played.items()}

    for call in calls.values():
        assert [wait.moment for wait in call.waits] == ["greeting", "entry", "hand-over", "return"]
    # Each turn that changes the step takes a second request.
    assert [len(calls[agent].requests) for agent in ("bare", "flows", "off")] == [4, 7, 7]
    picture = timeline.draw({agent: calls[agent] for agent in ("flows", "on")})
    labels = {element.text for element in ElementTree.fromstring(picture)}
    assert {"calls save_box_1", "calls finish", "“And box 2?”"} <= labels
