"""The speed benchmark takes its scripted call with every agent."""

from xml.etree import ElementTree

import pytest

from benchmarks.speed import on_livekit, timeline
from benchmarks.speed.call import Call, play_all
from benchmarks.speed.script import AGENTS, Setup
from benchmarks.speed.server import model_server


@pytest.fixture(scope="module")
def server():
    with model_server() as url:
        yield url


def quick(agent, **options):
    return Setup(agent, first_token_ms=1, real_time=False, **options)


async def test_every_agent_takes_the_scripted_call_and_its_hand_over_is_drawn(server):
    played = await play_all(server, [quick(agent, steps=2) for agent in AGENTS], at_once=4)
    calls = {setup.agent: outcome for setup, (outcome,) in played.items()}

    for call in calls.values():
        assert [wait.moment for wait in call.waits] == ["greeting", "entry", "hand-over", "return"]
    # Each turn that changes the step takes a second request.
    assert [len(calls[agent].requests) for agent in ("bare", "flows", "off")] == [4, 7, 7]
    picture = timeline.draw({agent: calls[agent] for agent in ("flows", "on")})
    labels = {element.text for element in ElementTree.fromstring(picture)}
    assert {"calls save_box_1", "calls finish", "“And box 2?”"} <= labels


# Pipecat's own `tts_say` handler has the signature that it warns about.
says_fixed_lines = pytest.mark.filterwarnings("ignore:.*async def handler:DeprecationWarning")


@says_fixed_lines
@pytest.mark.parametrize(
    ("agent", "asks", "caller", "turns", "requests"),
    [
        ("bare", False, "plain", 7, 7),
        ("flows", True, "plain", 7, 7),
        ("flows", True, "early", 7, 7),
        ("flows", False, "early", 4, 9),
        ("flows", True, "correcting", 8, 8),
        ("off", False, "early", 4, 6),
        ("on", True, "plain", 7, 2),
        ("on", True, "early", 4, 2),
        ("on", True, "correcting", 8, 3),
    ],
)
async def test_a_booking_takes_these_turns_and_requests(
    server, agent, asks, caller, turns, requests
):
    call = await Call(server, quick(agent, caller=caller, fixed_openings=asks)).play()
    assert (call.stuck, len(call.waits), len(call.requests)) == (False, turns, requests)


@says_fixed_lines
@pytest.mark.parametrize("agent", ["flows", "on"])
async def test_both_libraries_say_the_same_after_a_correction(server, agent):
    call = await Call(server, quick(agent, steps=2, goes_back=True)).play()
    heard = {wait.moment: [played.text for played in wait.heard] for wait in call.waits}
    assert (heard["correction"], heard["back"]) == (["Okay, pans.", "And box 2?"], ["And box 1?"])


async def test_a_call_that_booked_nothing_stops_the_run(server):
    async with Call(server, quick("on", caller="plain")) as call:
        with pytest.raises(RuntimeError, match=r"booked \[\]"):
            call.check_values()


@pytest.mark.parametrize("agent", on_livekit.COLUMNS)
async def test_every_agent_takes_the_scripted_call_on_livekit(server, agent):
    waits = await on_livekit.play(server, Setup(agent, first_token_ms=0, steps=2, real_time=False))
    assert [wait.moment for wait in waits] == ["greeting", "entry", "hand-over", "return"]
