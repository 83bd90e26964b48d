"""What is remembered for as long as one stay in a step lasts."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal

from pipecat_unmute.events import DropReason, Source
from pipecat_unmute.model import Json, ToolCall
from pipecat_unmute.steps.plan import Step
from pipecat_unmute.steps.states import FinishState, QuestionState, ReadBackState, StepState
from pipecat_unmute.values.tool_data import ToolData


@dataclass(frozen=True, repr=False)
class Proposal:
    """Clean values that something wants saved for the current step.

    Attributes:
        vouched: The ones that need no further evidence: the caller agreed to a line that said
            them, or a closing tool ran on them or returned them.
        disputed: The ones that the caller must agree to, whatever their evidence.
        is_correction: They came with the words that took back this step's earlier answer.
    """

    values: Json
    source: Source
    vouched: Collection[str] = ()
    disputed: Collection[str] = ()
    is_correction: bool = False


@dataclass(frozen=True, repr=False)
class Correction:
    """New values for a reopened step, if any. They are the model's, or else code found them.

    Attributes:
        problem: Why the model's values cannot be read, which it is told as the step opens.
    """

    values: Json
    by_model: bool = False
    problem: str = ""


@dataclass(eq=False, repr=False)
class ReadBack:
    """A line that waits for the caller's yes: a closing tool's call, or a `finish`.

    Attributes:
        proposal: The values that a yes saves. A closing tool's read-back has none.
        model_questions: How many questions the model may ask before code reads the line again.
        answers: How many turns of the caller's answer it. "Yes" and "but later" can be two.
        clarifications: How many times the caller has been asked "yes or no?".
    """

    call: ToolCall
    line: str
    proposal: Proposal | None = None
    model_questions: int = 0
    state: ReadBackState = ReadBackState.READING
    answers: int = 0
    clarifications: int = 0

    @property
    def is_of_early_values(self) -> bool:
        """Whether it says values that are saved, and that came before their steps had asked."""
        return self.proposal is not None and self.proposal.source == "early"


@dataclass(frozen=True, repr=False)
class ToolResult:
    """What a tool returned."""

    data: ToolData
    succeeded: bool


@dataclass(frozen=True, repr=False)
class HandBack:
    """Why the main agent has the caller again. `request` is what one who left the task wants."""

    task: str
    outcome: Literal["finished", "left", "failed", "declined", "shut"] = "finished"
    request: str = ""
    failed_steps: tuple[str, ...] = ()
    ends_call: bool = False
    tools_not_run: tuple[str, ...] = ()
    ran_no_step: bool = False


@dataclass(frozen=True, repr=False)
class Offer:
    """What the model gave in `finish` and nothing has accounted for, and why it would be lost."""

    values: Json
    reason: DropReason


@dataclass(frozen=True, eq=False, repr=False)
class Speech:
    """One stretch of the agent's speech. A host only passes it to `playing()` and `played()`.

    Attributes:
        opens: Once it starts to play, the caller's words are an answer in its visit.
        is_last: The call ends once it has played.
        must_be_heard: A line that is spoken again if it is cut off before it starts.
        results_told: How many of the visit's tool results it comes after.
        read_back: The read-back that it says.
        question: What it does to its step's `ask`, as it starts to play.
    """

    visit: Visit
    opens: bool = False
    is_last: bool = False
    must_be_heard: str | None = None
    results_told: int = 0
    read_back: ReadBack | None = None
    question: Literal["asked", "replaced", "kept"] = "replaced"


@dataclass(frozen=True, repr=False)
class Heard:
    """What the caller had heard as they began to speak, and so what their words can answer."""

    visit: Visit | None
    read_back: ReadBack | None


@dataclass(eq=False, repr=False)
class Visit:
    """One stay in a step, or with the main agent when `step` is None.

    Attributes:
        call_ids: The tool calls that its requests show.
        began_at: Its first place in the transcript.
        announcement: The speech of the step's `announce`, once that is on its way.
        awaited_speech: That speech, until it ends or is lost. A closing tool waits for it.
        summary: The call before it. None is not asked for yet, and "" is a failure.
        turns: The caller's messages since it began, whenever their words began.
        results: What its tools returned. The caller has been told of `results_heard` of them.
        untold_tools: The tools of the step before, whose results its `history` hides.
        offer: The values that nothing below, nor a save or a hold, accounts for.
        incomplete: The values of each `finish` that lacked a required one.
        unproven: The values of the latest `finish` that lacked evidence.
        declined: The values that were put to the caller and got a no.
        tries: The attempts that the caller has made in it, and `runs` how often each tool ran.
    """

    step: Step | None
    state: StepState = StepState.OPENING
    finish: FinishState = FinishState.OFFERED
    question: QuestionState = QuestionState.UNASKED
    call_ids: set[str] = field(default_factory=set)
    began_at: tuple[int, int] = (0, 0)
    hand_back: HandBack | None = None
    announcement: Speech | None = None
    awaited_speech: Speech | None = None
    summary: str | None = None
    turns: int = 0
    results: list[ToolResult] = field(default_factory=list)
    results_heard: int = 0
    read_back: ReadBack | None = None
    untold_tools: tuple[str, ...] = ()
    offer: Offer | None = None
    incomplete: Json = field(default_factory=dict)
    unproven: Json = field(default_factory=dict)
    declined: list[Json] = field(default_factory=list)
    tries: int = 0
    runs: Counter[str] = field(default_factory=Counter)

    @property
    def step_name(self) -> str | None:
        """The step's name, or None for the main agent."""
        return self.step.name if self.step else None

    @property
    def is_open(self) -> bool:
        """Whether its opening has started to play."""
        return self.state is not StepState.OPENING

    @property
    def is_answered(self) -> bool:
        """Whether the caller has spoken since it opened."""
        return self.state in (StepState.ANSWERED, StepState.CHECKED)

    @property
    def successes(self) -> list[ToolData]:
        """What its tools returned when they succeeded."""
        return [result.data for result in self.results if result.succeeded]

    @property
    def last_tool_failed(self) -> bool:
        """Whether the latest result of its tools was a failure."""
        return bool(self.results) and not self.results[-1].succeeded

    @property
    def has_untold_result(self) -> bool:
        """Whether the caller has yet to hear speech that came after a tool's result."""
        return self.results_heard < len(self.results)

    @property
    def heard_so_far(self) -> Heard:
        """What words that begin now can answer."""
        read_back = self.read_back
        if read_back and read_back.state in (ReadBackState.READING, ReadBackState.STALE):
            read_back = None
        return Heard(self if self.is_open else None, read_back)

    @property
    def ends_call(self) -> bool:
        """Whether all that is left is to say goodbye."""
        return self.hand_back is not None and self.hand_back.ends_call

    @property
    def can_be_checked(self) -> bool:
        """Whether a check may end this step. A step with tools needs one to have succeeded."""
        if self.step is None or not self.is_answered:
            return False
        return bool(self.successes) or not self.step.tools
