"""Each timed turn does the work that its row names."""

from dataclasses import replace

import pytest

from benchmarks import shortcuts

CASES = {f"{feature}, {size}": case for feature, size, case in shortcuts.cases()}


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
async def test_a_timed_turn_saves_its_values(case):
    shortcuts.through_rules(case)
    await shortcuts.through_text_call(case)


def test_a_turn_that_saves_something_else_stops_the_run():
    case = replace(CASES["Take a plain answer, 3 steps"], lines=("Thursday.",))
    with pytest.raises(RuntimeError, match=r"saved .*2030, 3, 7"):
        shortcuts.through_rules(case)
