from xml.etree import ElementTree

import pytest

from benchmarks import report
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


def test_writing_a_table_replaces_only_what_is_between_its_markers(tmp_path):
    page = tmp_path / "page.md"
    layout = "Before.\n<!-- begin cpu -->\n\n{}\n\n<!-- end cpu -->\nAfter.\n"
    page.write_text(layout.format("old"))
    report.publish("cpu", "new", write=True, page=page)
    assert page.read_text() == layout.format("new")
    with pytest.raises(SystemExit, match="begin memory"):
        report.publish("memory", "new", write=True, page=page)
