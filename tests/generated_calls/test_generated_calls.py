import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from generated_calls import clinic, core, pipeline
from pipecat_unmute import StepStarted

NUMBERS = st.integers(0, 999)


class AnyCall(RuleBasedStateMachine):
    """The invariants are asserted inside `CoreCall`, as each thing happens."""

    call = None

    @initialize(agent=NUMBERS, ending=NUMBERS)
    def begin(self, agent, ending):
        self.call, self.ending = core.CoreCall(agent), ending

    @rule(move=st.sampled_from([*core.MOVES]), number=NUMBERS)
    def something_happens(self, move, number):
        getattr(self.call, move)(number)

    @rule(number=NUMBERS)
    def a_whole_turn_passes(self, number):
        self.call.caller_says(number)
        self.call.agent_gets_time(number)

    def teardown(self):
        if self.call:
            self.call.hang_up(self.ending)


TestAnyCall = AnyCall.TestCase
TestAnyCall.settings = settings(max_examples=60, stateful_step_count=40)


def test_seeded_calls_on_the_rules_keep_every_invariant_and_reach_every_event():
    seen = {type(event).__name__ for seed in range(500) for event in core.run(seed).events}
    assert seen >= {"Saved", "Held", "Dropped", "Refused", "Checked", "ClosingToolStarted"}


def test_seeded_calls_to_the_clinic_keep_every_invariant_and_reach_every_step():
    events = [event for seed in range(60) for event in clinic.run(seed).events]
    reached = {event.step for event in events if isinstance(event, StepStarted)}
    assert reached == {
        "verify",
        "transfer",
        "day",
        "look",
        "slot",
        "payment",
        "kind",
        "more",
        "extra",
    }


@pytest.mark.parametrize("first", range(0, 100, 20))
async def test_seeded_calls_through_a_pipeline_keep_every_invariant(first):
    calls = [await pipeline.run(seed) for seed in range(first, first + 20)]
    assert any(generated.runs for generated in calls)


@pytest.mark.parametrize("seed", range(40))
async def test_look_ahead_changes_no_speech_tool_run_or_state(seed):
    await pipeline.compare_look_ahead(seed)
