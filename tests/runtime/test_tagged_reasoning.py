"""Tagged reasoning is passed on whole, and is neither speech nor a call."""

import pytest
from manual_host import ManualHost
from salon import DAY

from pipecat_unmute.runtime import ReplyReader

THOUGHT = '<think>I could call finish(day="Friday"). <tool_call> No.</think>'


def read(text, size):
    host = ManualHost(DAY)
    host.caller("Hmm.")
    reader = ReplyReader(host.tasks.next(), ["finish"], set(), lambda: None)
    chunks = [text[start : start + size] for start in range(0, len(text), size)]
    return "".join(map(reader.feed, chunks)) + reader.flush(), reader.result()


@pytest.mark.parametrize("size", [1, 3, 1000])
@pytest.mark.parametrize(
    ("before", "thought", "after"),
    [
        ("", THOUGHT, "Which day?"),
        ("Right.", THOUGHT, " Which day?"),
        ("", THOUGHT, ""),
        ("", THOUGHT.removesuffix("</think>"), ""),
        ("Which day?", "<Reasoning>finish(day=1)", ""),
    ],
)
def test_reasoning_is_passed_on_and_is_no_part_of_the_reply(before, thought, after, size):
    passed, reply = read(before + thought + after, size)
    assert (passed, reply.text, reply.calls) == (before + thought + after, before + after, [])


def test_a_call_written_after_reasoning_is_still_recovered():
    passed, reply = read(THOUGHT + 'finish(day="Monday")', 2)
    assert (passed, [call.arguments for call in reply.calls]) == (THOUGHT, [{"day": "Monday"}])
