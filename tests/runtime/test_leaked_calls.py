"""Tool calls that a model writes as text."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from inside import is_in_a_call, kept_text
from salon import FINISH_TUESDAY, TUESDAY, events, finish, in_step, text_call

from pipecat_unmute import Refused, Saved, ToolCall
from pipecat_unmute.runtime.leaks import LeakFilter
from pipecat_unmute.testing import ScriptedModel

NAMES = ["finish", "book", "go_back_to_step"]
DAY = '{"day": "2027-01-05"}'
CALL = f'{{"name": "finish", "arguments": {DAY}}}'

LEAKS = {
    "json": CALL,
    "arguments first": f'{{"parameters": {DAY}, "name": "finish"}}',
    "indented": f'[\n  {{\n    "name": "finish",\n    "arguments": {DAY}\n  }}\n]',
    "openai": '{"tool_calls": [{"id": "1", "type": "function", "function": '
    '{"name": "finish", "arguments": "{\\"day\\": \\"2027-01-05\\"}"}}]}',
    "keyed": f'{{"finish": {DAY}}}',
    "flat": '{"type": "function", "tool": "functions.finish", "day": "2027-01-05"}',
    "python dict": CALL.replace('"', "'"),
    "doubled braces": f"{{{CALL}}}",
    "hermes": f"<tool_call>\n{CALL}\n</tool_call>",
    "upper case tag": f"<TOOL_CALL>{CALL}",
    "llama tag": f"<|python_tag|>{CALL}<|eom_id|>",
    "llama function": f"<function=finish>{DAY}</function>",
    "llama list": '[finish(day="2027-01-05")]',
    "qwen": "<tool_call>\n<function=finish>\n<parameter=day>\n2027-01-05\n</parameter>\n"
    "</function>\n</tool_call>",
    "invoke": '<invoke name="finish"><parameter name="day">2027-01-05</parameter></invoke>',
    "mistral list": f"[TOOL_CALLS] [{CALL}]",
    "mistral args": f"[TOOL_CALLS]finish[ARGS]{DAY}",
    "mistral stripped": f"finish[ARGS]{DAY}",
    "harmony": "<|start|>assistant<|channel|>commentary to=functions.finish "
    f"<|constrain|>json<|message|>{DAY}<|call|>",
    "harmony stripped": f"\ncommentary to=functions.finish json{DAY}",
    "deepseek": f"<\uff5ctool▁call▁begin\uff5c>finish<\uff5ctool▁sep\uff5c>{DAY}",
    "fenced": f"```json\n{CALL}\n```",
    "fenced code": '```tool_code\nprint(default_api.finish(day="2027-01-05"))\n```',
    "backticks": '`finish(day="2027-01-05")`',
    "keywords": 'finish(day="2027-01-05")',
    "spaced keywords": "Finish (day='2027-01-05')",
    "namespaced": f"functions.finish({DAY})",
    "name and object": f"finish: {DAY}",
    "with an invented result": f'{CALL}\n{{"ok": true}} You are booked.',
}

BROKEN = [
    CALL[:-1],
    '{"na',
    "<tool_ca",
    "finish(",
    "finish(day=Tuesday)",
    'finish("2027-01-05")',
    'finish(day="a" "b" c)',
    "<function=finish><parameter=day>2027",
    "<tool_call>finish<arg_key>day</arg_key></tool_call>",
    '{name: "finish"}',
    '{"name": "finish", "arguments": "{broken"}',
    '{"name": "unknown", "arguments": {"finish": {}}}',
    '{"note": "finish(day=1)"}',
    '{"a": {"b": {"c": {"d": {"e": {"finish": {}}}}}}}',
    DAY,
    "{}",
]

SPEECH = [
    "I can book that, and we finish at five.",
    "Which book(s) would you like to finish (if any)?",
    "finish",
    "To finish: say yes. Shall I book",
    "It is < 5 minutes, <b>not</b> 10, and 3<4.",
    'Press [1] or [two], say {your name}, {"hello"}, {note: this} or {}.',
    "Rebook(now), refinish(day=1) and the notebook{'s} cover.",
    "Ends with [",
    "Ends with {",
    "¿Qué día? `Mañana` está bien.\n\nto be sure <3",
]

AS_TEXT = json.dumps({"name": "finish", "arguments": {"day": "2027-01-05"}})


def run(chunks, names=NAMES):
    leaks = LeakFilter(names)
    spoken = "".join(map(leaks.feed, chunks))
    rest, calls = leaks.close()
    return spoken + rest, calls


def chunkings(text):
    return [[*text], *([text[:cut], text[cut:]] for cut in range(len(text)))]


@pytest.mark.parametrize("before", ["", "Let me finish that. ", "Okay then ", "Done."])
@pytest.mark.parametrize("form", LEAKS)
def test_a_written_call_is_recovered_and_never_spoken_however_it_is_split(form, before):
    for chunks in chunkings(before + LEAKS[form]):
        spoken, calls = run(chunks)
        assert (spoken.strip(), calls) == (before.strip(), [FINISH_TUESDAY]), chunks


@pytest.mark.parametrize("text", BROKEN)
def test_a_broken_call_is_neither_spoken_nor_guessed_at(text):
    for chunks in chunkings(text):
        assert run(chunks) == ("", []), chunks


@pytest.mark.parametrize("text", SPEECH)
def test_speech_comes_out_unchanged(text):
    for chunks in chunkings(text):
        assert run(chunks) == (text, []), chunks


def test_speech_is_passed_on_in_the_chunk_that_brought_it():
    leaks = LeakFilter(NAMES)
    chunks = ["Sure", ",", " I", " can", " book it", " [today]", " {if} 3 < 4", " to finish", "."]
    assert [*map(leaks.feed, chunks)] == [*chunks[:-2], " to ", "finish."]


@pytest.mark.parametrize(
    ("text", "calls"),
    [
        (f"book()\n{CALL}", [ToolCall("book"), FINISH_TUESDAY]),
        (f'[{{"name": "book", "arguments": null}}, {CALL}]', [ToolCall("book"), FINISH_TUESDAY]),
        ("<function=book></function>", [ToolCall("book")]),
        (
            "finish(a=true, b=None, c=[1.5], d='true)')",
            [finish(a=True, b=None, c=[1.5], d="true)")],
        ),
        ('finish{"name": "book"}', [finish(name="book")]),
        ('{"tool": "finish", "name": "Dana"}', [finish(name="Dana")]),
        ('finish{"note": "a \\"}\\"\nbook()"}', [finish(note='a "}"\nbook()')]),
    ],
)
def test_calls_keep_their_order_and_their_arguments(text, calls):
    assert run([text]) == ("", calls)


def test_finish_is_not_spoken_where_it_is_not_offered():
    assert run(['finish(day="x")'], names=[]) == ("", [])


PIECES = st.sampled_from(
    [*"{}[]()<>\"'`:=,.|\\ \n", *NAMES, CALL, "<tool_call>", "functions.", "day", "s", "to="]
)


@settings(max_examples=400)
@given(st.lists(PIECES | st.text(max_size=3), max_size=14), st.integers(1, 7))
def test_the_result_does_not_depend_on_the_chunks(pieces, size):
    text = "".join(pieces)
    spoken, calls = run([text])
    assert run(pieces) == run(text[i : i + size] for i in range(0, len(text), size))
    assert run(pieces) == (spoken, calls)
    assert text.startswith(spoken)
    assert CALL not in spoken
    assert all(call.name in NAMES for call in calls)


@given(st.dictionaries(st.sampled_from(["day", "name", "tool"]), st.text() | st.integers()))
def test_any_arguments_survive_being_written_as_code(arguments):
    written = ", ".join(f"{key}={value!r}" for key, value in arguments.items())
    assert run(f"finish({written})") == ("", [finish(**arguments)])


@pytest.mark.parametrize("opening", ["", "<tool_call>", "finish(day=", '{"a":'])
@pytest.mark.parametrize("unit", ["{", "[ ", " ", "(", '\\"', "-", "fini", "finish ", "<|a|>"])
def test_hostile_text_leaves_a_bounded_amount_to_search(opening, unit):
    leaks = LeakFilter(NAMES)
    leaks.feed(opening)
    for _ in range(25):
        leaks.feed(unit * (1000 // len(unit)))
        assert len(kept_text(leaks)) <= (20_000 if is_in_a_call(leaks) else 300)
    assert leaks.close()[1] == []


@pytest.mark.parametrize("form", ["json", "hermes", "qwen", "mistral args", "harmony", "keywords"])
async def test_a_written_call_ends_the_step_unheard(form):
    async with in_step([*f"Good. {LEAKS[form]}"], "Your name?") as call:
        assert [text.strip() for text in await call.say("Tuesday.")] == ["Good.", "Your name?"]
        assert (call.state.values.day, call.step) == (TUESDAY, "take_name")
        assert call.model.check_requests == []
        assert "finish" not in str([m.get("content") for m in call.context.get_messages()])


async def test_a_written_call_beside_a_real_one_saves_once():
    async with in_step([CALL[:9], CALL[9:], FINISH_TUESDAY], "Your name?") as call:
        assert await call.say("Tuesday.") == ["Your name?"]
        assert [event.values for event in events(call, Saved)] == [{"day": TUESDAY}]


async def test_a_reply_that_is_only_a_broken_call_is_asked_again():
    async with in_step(CALL[:-1], FINISH_TUESDAY, "Your name?") as call:
        assert await call.say("Tuesday.") == ["Your name?"]
        assert call.state.values.day == TUESDAY


async def test_a_last_word_that_names_a_tool_is_still_spoken():
    async with in_step(["Which day, to ", "finish"]) as call:
        assert await call.say("Hmm.") == ["Which day, to finish"]


async def test_a_written_call_to_a_tool_that_is_not_offered_is_refused_unheard():
    async with text_call(ScriptedModel([*"leave_task(request='stop')"], "How can I help?")) as call:
        assert await call.say("Stop.") == ["How can I help?"]
        assert [event.tool for event in events(call, Refused)] == ["leave_task"]


async def test_a_call_written_as_text_is_not_spoken_and_ends_the_step():
    async with in_step([AS_TEXT[:1], AS_TEXT[1:9], AS_TEXT[9:]], "Your name?") as call:
        assert await call.say("Tuesday.") == ["Your name?"]
        assert call.state.values.day == TUESDAY


async def test_a_call_made_both_ways_is_not_spoken_and_saves_once():
    async with in_step([AS_TEXT, FINISH_TUESDAY], "Your name?") as call:
        assert await call.say("Tuesday.") == ["Your name?"]
        assert len(events(call, Saved)) == 1
