"""Replay labelled Schema-Guided Dialogue bookings through a pipeline, with each weak habit."""

import argparse
import asyncio
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date, time
from itertools import product
from pathlib import Path
from typing import Any, Literal

from loguru import logger
from pydantic import BaseModel, ValidationError, create_model
from tqdm import tqdm

from pipecat_unmute import (
    AgentSpec,
    CallState,
    Held,
    InvalidValue,
    Saved,
    StepEnded,
    TaskGroupSpec,
    TaskSpec,
    ToolCall,
    testing,
)
from pipecat_unmute.runtime.tasks import inside_of
from pipecat_unmute.testing.weak import Label
from pipecat_unmute.values.language import Language
from pipecat_unmute.values.spoken import Reader

TODAY = date(2019, 3, 1)
HABITS: dict[str, type[testing.ObedientModel]] = {
    "obedient": testing.ObedientModel,
    "chatty": testing.ChattyModel,
    "forgetful": testing.ForgetfulModel,
    "eager": testing.EagerModel,
    "silent": testing.SilentModel,
}
ENDINGS = ("after the last line", "in the last answer")
_SOURCES = ("finish", "check", "early", "call_end")
COLUMNS = ("calls", "match", *_SOURCES, "held", "went_back", "asked")
_LAST_SLOT, _LAST_VALUE = "other_request", "a reminder"
_TYPES: dict[str, Any] = {"date": date, "time": time}


class Turn(BaseModel):
    """One utterance. An act that carries a value is `[act, slot, surface, canonical]`."""

    speaker: Literal["USER", "SYSTEM"]
    utterance: str
    acts: list[list[str]]

    def given(self) -> Iterator[tuple[str, str, str]]:
        """Each value's slot, surface form and saved form. A text is saved as it was said."""
        for act in self.acts if self.speaker == "USER" else ():
            if len(act) == 4 and act[0] == "INFORM" and act[3] != "dontcare":
                yield act[1], act[2], act[3] if _kind(act[1]) in _TYPES else act[2]


class Dialogue(BaseModel):
    """One line of the file."""

    id: str
    turns: list[Turn]

    def final_values(self) -> dict[str, str]:
        """The last value that the caller gave for each slot, in the order of first mention."""
        return {slot: value for turn in self.turns for slot, _, value in turn.given()}


@dataclass
class Line:
    """What the caller says and what it means. `answers` is the slot whose step it should end.

    A constructed line is said only if that step is open, as it is when a value was not taken early.
    """

    text: str
    values: dict[str, str]
    answers: str | None = None
    constructed: bool = False
    go_back: ToolCall | None = None


def script(dialogue: Dialogue) -> list[Line]:
    """The caller's lines. They are fixed before the call, so nothing is retried until it works."""
    lines: list[Line] = []
    known: dict[str, str] = {}
    for turn in (turn for turn in dialogue.turns if turn.speaker == "USER"):
        values = {slot: value for slot, _, value in turn.given()}
        surfaces = {slot: surface for slot, surface, _ in turn.given()}
        changed = [slot for slot in known if values.get(slot, known[slot]) != known[slot]]
        new = [slot for slot in values if slot not in known]
        known |= values
        if changed:
            steps = [f"ask_{slot}" for slot in changed]
            go_back = ToolCall("go_back_to_step", {"steps": steps, **values})
            lines.append(Line(turn.utterance, values, go_back=go_back))
        else:
            lines.append(Line(turn.utterance, values, new.pop(0) if new else None))
        # The recorded caller was never asked again.
        for slot in changed + new:
            lines.append(_answer(slot, surfaces[slot], values[slot]))
    return lines


def _answer(slot: str, surface: str, value: str) -> Line:
    text = f"The {slot.replace('_', ' ')} is {surface}."
    return Line(text, {slot: value}, slot, constructed=True)


async def replay(dialogue: Dialogue, habit: str, ending: str) -> tuple[Counter[str], str | None]:
    """Make one call. Return what happened in it, and a report if it ends unlike the labels."""
    lines = script(dialogue)
    # No recorded line fills the last step, so the group stays open for corrections.
    slots = [*dialogue.final_values(), _LAST_SLOT]
    fields: Any = {slot: (_TYPES.get(_kind(slot), str) | None, None) for slot in slots}
    values = create_model("Values", **fields)
    steps = [TaskSpec(f"ask_{slot}", f"Ask for the {slot}.", assign=[slot]) for slot in slots]
    spec = AgentSpec(tasks=[TaskGroupSpec("book", steps=steps)], start="book")
    cut = ending == "in the last answer"
    if cut:
        # A constructed line may go unsaid, so the hang-up cuts the last recorded answer.
        while lines and (lines[-1].constructed or not lines[-1].answers):
            lines.pop()
    else:
        # Values that were taken early are put to the caller only as the task ends.
        lines.append(_answer(_LAST_SLOT, _LAST_VALUE, _LAST_VALUE))
    labels = {slot: value for line in lines for slot, value in line.values.items()}
    meanings: dict[str, list[Label]] = {}
    model, asked = HABITS[habit](meanings), 0
    async with testing.TextCall(spec, CallState(values), model, today=lambda: TODAY) as call:
        await call.open()
        for line in lines:
            if line.constructed and call.step != f"ask_{line.answers}":
                continue
            is_cut = cut and line is lines[-1]
            meanings[line.text] = [line.values, line.go_back] if line.go_back else [line.values]
            heard = await (call.start_speaking if is_cut else call.say)(line.text)
            if (
                heard
                and heard[-1].endswith("Is that right?")
                and inside_of(call.flows.tasks).scene.visit.read_back
            ):
                await call.say("Yes.")
                asked += 1
        end = await call.hang_up()
    unconfirmed = _never_agreed(call.events) if cut else set()
    wanted: object = values(**labels), labels.keys() - unconfirmed, ()
    found = end.values, set(end.confirmed), (*end.dropped, *call.errors)
    counts: Counter[str] = Counter(calls=1, match=int(found == wanted), asked=asked)
    counts.update(event.source for event in call.events if isinstance(event, Saved))
    counts.update(event.outcome for event in call.events if isinstance(event, StepEnded))
    counts.update("held" for event in call.events if isinstance(event, Held))
    report = f"{dialogue.id}, {habit}, {ending}\nwanted {wanted}\nfound  {found}\n{call.transcript}"
    return counts, None if found == wanted else report


def _never_agreed(events: Iterable[object]) -> set[str]:
    """The slots whose last value the caller neither gave in its step nor heard back."""
    saves = (event for event in events if isinstance(event, Saved))
    sources = {slot: save.source for save in saves for slot in save.values}
    return {slot for slot, source in sources.items() if source in ("early", "call_end")}


def read_forms(dialogues: list[Dialogue]) -> Iterator[tuple[str, str, str]]:
    """Give the reader each date and time as a caller put it: its kind, outcome and details."""
    reader = Reader(Language.of("en"), TODAY)
    for slot, surface, label in (v for d in dialogues for turn in d.turns for v in turn.given()):
        if (kind := _kind(slot)) not in _TYPES:
            continue
        try:
            value = reader.read(slot, surface, {"format": kind})
        except InvalidValue:
            yield kind, "refused", surface
        else:
            is_right = _TYPES[kind].fromisoformat(value) == _TYPES[kind].fromisoformat(label)
            yield kind, "right" if is_right else "wrong", f"{surface!r} is {label}, not {value}"


def load(path: Path) -> list[Dialogue]:
    """The dialogues in a file. Exits with the cause if any is bad."""
    try:
        lines = path.read_bytes().splitlines()
    except OSError as error:
        sys.exit(f"Cannot read {path}: {error}")
    dialogues = []
    for number, line in enumerate(lines, 1):
        try:
            dialogues += [Dialogue.model_validate_json(line)] if line.strip() else []
        except ValidationError as error:
            first = error.errors()[0]
            sys.exit(": ".join(map(str, [f"{path}, line {number}", *first["loc"], first["msg"]])))
    return dialogues or sys.exit(f"{path} has no dialogues.")


async def main(argv: list[str] | None = None) -> None:
    """Print both tables, and exit with an error if a call ends unlike its labels."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path, help="a JSONL file: see docs/models.md")
    dialogues = load(parser.parse_args(argv).path)
    totals: dict[str, Counter[str]] = {habit: Counter() for habit in HABITS}
    for dialogue, habit, ending in tqdm([*product(dialogues, HABITS, ENDINGS)], unit="call"):
        counts, report = await replay(dialogue, habit, ending)
        totals[habit] += counts
        if report:
            tqdm.write(f"{report}\n")
    made = Counter(line.constructed for dialogue in dialogues for line in script(dialogue))
    print(f"{len(dialogues)} dialogues: {made[False]} recorded lines, {made[True]} constructed\n")
    _print_table(totals, COLUMNS)
    forms = [*read_forms(dialogues)]
    read = {kind: Counter(outcome for k, outcome, _ in forms if k == kind) for kind in _TYPES}
    _print_table(read, ("right", "refused", "wrong"))
    for kind, outcome, details in sorted(set(forms)):
        if outcome == "wrong":
            print(f"Wrong {kind}: {details}")
    if failed := sum(counts["calls"] - counts["match"] for counts in totals.values()):
        sys.exit(f"{failed} calls did not end as labelled.")


def _kind(slot: str) -> str:
    return slot.rpartition("_")[2]


def _print_table(rows: dict[str, Counter[str]], columns: tuple[str, ...]) -> None:
    print(" " * 10, *(f"{column:>10}" for column in columns))
    for name, counts in rows.items():
        print(f"{name:10}", *(f"{counts[column]:10}" for column in columns))
    print()


if __name__ == "__main__":
    logger.remove()
    asyncio.run(main())
