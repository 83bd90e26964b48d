"""The replay of labelled dialogues counts what was saved right, refused and wrong."""

import json

import pytest

from benchmarks import replay_dialogues as replay
from pipecat_unmute.testing import ObedientModel


def caller(utterance, **values):
    acts = [["INFORM", slot, *forms] for slot, forms in values.items()]
    return {"speaker": "USER", "utterance": utterance, "acts": acts}


OFFER = {"speaker": "SYSTEM", "utterance": "Ten?", "acts": [["INFORM", "time", "Ten", "10:00"]]}
VOLUNTEERS = [
    caller("A table, please."),
    caller("In Leeds, tomorrow.", city=("Leeds", "Leeds"), date=("tomorrow", "2019-03-02")),
    OFFER,
    caller("Thanks."),
]
CORRECTS = [
    caller("Book me in on March 4th.", date=("March 4th", "2019-03-04")),
    caller("At 3 pm.", time=("3 pm", "15:00")),
    caller("No, at 4, on March 5th.", time=("4", "16:00"), date=("March 5th", "2019-03-05")),
    caller("Yes, March 5th.", date=("March 5th", "2019-03-05")),
]


def write(tmp_path, *dialogues):
    path = tmp_path / "dialogues.jsonl"
    lines = (json.dumps({"id": f"d{n}", "turns": turns}) for n, turns in enumerate(dialogues))
    path.write_text("\n".join(lines))
    return [str(path)]


def test_a_correction_goes_back_with_its_values_and_can_answer_each_step_again():
    lines = replay.script(replay.Dialogue(id="d", turns=CORRECTS))
    new = {"date": "2019-03-05", "time": "16:00"}
    assert lines[2].go_back.arguments == {"steps": ["ask_date", "ask_time"], **new}
    constructed = [line.text for line in lines if line.constructed]
    assert constructed == ["The date is March 5th.", "The time is 4."]


async def test_every_habit_ends_as_labelled(tmp_path, capsys):
    await replay.main(write(tmp_path, VOLUNTEERS, CORRECTS))
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    table = {
        row[0]: dict(zip(replay.COLUMNS, map(int, row[1:]), strict=True))
        for row in rows
        if row and row[0] in replay.HABITS
    }
    assert table.keys() == replay.HABITS.keys()
    for counts in table.values():
        assert [counts[name] for name in ("match", "went_back", "call_end")] == [4, 1, 2]
    # The forgetful model still calls `go_back_to_step`, whose two values count as a finish.
    assert (table["forgetful"]["finish"], table["forgetful"]["check"]) == (2, 6)
    # "In Leeds, tomorrow." gives the date early, once for each ending.
    assert table["eager"]["held"] == table["obedient"]["held"] == 2


async def test_a_lost_correction_fails_the_command(tmp_path, capsys, monkeypatch):
    class Stubborn(ObedientModel):
        async def stream(self, request):
            async for part in super().stream(request):
                yield "No." if getattr(part, "name", "") == "go_back_to_step" else part

    monkeypatch.setattr(replay, "HABITS", {"stubborn": Stubborn})
    # Code finds a new day by itself, but not a new text.
    moves = [caller("Leeds.", city=("Leeds", "Leeds")), caller("York.", city=("York", "York"))]
    with pytest.raises(SystemExit, match="1 calls did not end as labelled"):
        await replay.main(write(tmp_path, moves))
    assert "d0, stubborn, after the last line" in capsys.readouterr().out


def test_each_surface_form_is_right_refused_or_wrong():
    turns = [
        caller("At 3 pm.", time=("3 pm", "15:00")),
        caller("At 4.", time=("4", "16:00")),
        caller("Tomorrow.", date=("Tomorrow", "2019-03-09")),
        caller("Any day.", date=("dontcare", "dontcare")),
    ]
    forms = [*replay.read_forms([replay.Dialogue(id="d", turns=turns)])]
    assert [form[:2] for form in forms] == [
        ("time", "right"),
        ("time", "refused"),
        ("date", "wrong"),
    ]


async def test_a_bad_line_is_named(tmp_path):
    with pytest.raises(SystemExit, match="line 2: turns: 0: utterance: Field required"):
        await replay.main(write(tmp_path, CORRECTS, [{"speaker": "USER", "acts": []}]))
