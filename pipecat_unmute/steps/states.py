"""The plain states of a call's machines. `machine.py` has their transitions.

The three machines whose states carry data are in `scene.py`: the caller, the check and the
closing tool.
"""

from enum import Enum, auto


class CallPhase(Enum):
    """How far the call has come."""

    NEW = auto()
    LIVE = auto()
    SETTLING = auto()
    """The values are being made final. Live replies can no longer save."""
    SETTLED = auto()


class LineState(Enum):
    """Whether the agent has ended the call."""

    OPEN = auto()
    HANGING_UP = auto()


class VoiceState(Enum):
    """Whether the caller may only be pausing, as in "Yes... but"."""

    QUIET = auto()
    RECENT = auto()


class TurnState(Enum):
    """Whether the agent's work on a turn was interrupted."""

    OPEN = auto()
    INTERRUPTED = auto()
    """It had nothing more to say."""
    CUT_SHORT = auto()
    """It had more to say, and says it if the interruption brings no words."""


class Cause(Enum):
    """Who wants a turn's reply."""

    CALLER = auto()
    """The caller spoke, or the app only asked the agent to go on."""
    KEYPAD = auto()
    """The caller keyed in digits, which no model has seen."""
    APP = auto()
    """The app gave the model words of its own to answer, such as "Say goodbye"."""


class ReplyState(Enum):
    """Whether the caller is owed speech."""

    IDLE = auto()
    DUE = auto()
    ASKING = auto()


class LastReply(Enum):
    """What the model's latest reply in this turn said to the caller."""

    NOTHING = auto()
    STATEMENT = auto()
    QUESTION = auto()
    QUESTION_BEFORE_RESULTS = auto()
    """It asked a question, and its tools have since returned, so there is more to say."""
    WITHHELD = auto()
    """The screen dropped all of its words, and nothing has been said in their place."""


class StepState(Enum):
    """How far the caller has come in a step, or with the main agent."""

    OPENING = auto()
    """They have heard nothing of it, so their words are no answer to it."""
    ASKED = auto()
    ANSWERED = auto()
    """They have spoken in it, and no check has read their latest words."""
    CHECKED = auto()


class QuestionState(Enum):
    """Whether a step's `ask` is what the caller would be answering."""

    UNASKED = auto()
    STANDS = auto()
    TALKED_OVER = auto()
    """They have heard other words since, so a yes may be a yes to those."""


class FinishState(Enum):
    """Whether the model is offered `finish`."""

    OFFERED = auto()
    WITHDRAWN = auto()
    """It called `finish` too early, and would only call it again."""


class ReadBackState(Enum):
    """How far a line that waits for the caller's yes has come."""

    READING = auto()
    HEARD = auto()
    ANSWERED = auto()
    JUDGING = auto()
    """The answer was a yes with other words, and the model may veto it."""
    AGREED = auto()
    STALE = auto()
    """The caller cut in or did not agree. A later yes is not a yes to this line."""
