"""The tables of a call's small machines. Only `machine.py` follows them."""

from typing import Literal

from pipecat_unmute.steps.states import (
    CallPhase,
    LastReply,
    QuestionState,
    ReadBackState,
    ReplyState,
    StepState,
)

type Table[StateT, EventT] = dict[StateT, dict[EventT, StateT]]

CallEvent = Literal["started", "ended", "settled"]
CALL: Table[CallPhase, CallEvent] = {
    CallPhase.NEW: {"started": CallPhase.LIVE, "ended": CallPhase.SETTLING},
    CallPhase.LIVE: {"ended": CallPhase.SETTLING},
    CallPhase.SETTLING: {"settled": CallPhase.SETTLED},
    CallPhase.SETTLED: {},
}

ReplyEvent = Literal["owed", "not_needed", "requested", "replied"]
REPLY: Table[ReplyState, ReplyEvent] = {
    ReplyState.IDLE: {"owed": ReplyState.DUE},
    ReplyState.DUE: {"not_needed": ReplyState.IDLE, "requested": ReplyState.ASKING},
    ReplyState.ASKING: {"replied": ReplyState.IDLE},
}

# Each reply sets this machine afresh. The table is what happens between replies.
LastReplyEvent = Literal["withheld", "covered", "tools_returned"]
LAST_REPLY: Table[LastReply, LastReplyEvent] = {
    LastReply.NOTHING: {"withheld": LastReply.WITHHELD},
    LastReply.WITHHELD: {"covered": LastReply.NOTHING},
    LastReply.STATEMENT: {"tools_returned": LastReply.NOTHING},
    LastReply.QUESTION: {"tools_returned": LastReply.QUESTION_BEFORE_RESULTS},
    LastReply.QUESTION_BEFORE_RESULTS: {},
}

StepEvent = Literal["opened", "answered", "checked"]
STEP: Table[StepState, StepEvent] = {
    StepState.OPENING: {"opened": StepState.ASKED},
    StepState.ASKED: {"answered": StepState.ANSWERED},
    StepState.ANSWERED: {"checked": StepState.CHECKED},
    StepState.CHECKED: {"answered": StepState.ANSWERED},
}

QuestionEvent = Literal["asked", "replaced", "app_spoke", "kept"]
QUESTION: Table[QuestionState, QuestionEvent] = {
    QuestionState.UNASKED: {"asked": QuestionState.STANDS, "replaced": QuestionState.TALKED_OVER},
    QuestionState.STANDS: {
        "replaced": QuestionState.TALKED_OVER,
        "app_spoke": QuestionState.TALKED_OVER,
    },
    QuestionState.TALKED_OVER: {"asked": QuestionState.STANDS},
}

ReadBackEvent = Literal[
    "said", "played", "answered", "checked", "unclear", "agreed", "talked_over", "set_aside"
]
READ_BACK: Table[ReadBackState, ReadBackEvent] = {
    ReadBackState.READING: {
        "played": ReadBackState.HEARD,
        # The caller began their turn before the line was repeated.
        "answered": ReadBackState.ANSWERED,
        "set_aside": ReadBackState.STALE,
    },
    ReadBackState.HEARD: {
        "said": ReadBackState.READING,
        "answered": ReadBackState.ANSWERED,
        "talked_over": ReadBackState.STALE,
        "set_aside": ReadBackState.STALE,
    },
    ReadBackState.ANSWERED: {
        "agreed": ReadBackState.AGREED,
        "checked": ReadBackState.JUDGING,
        "unclear": ReadBackState.HEARD,
        "set_aside": ReadBackState.STALE,
    },
    ReadBackState.JUDGING: {
        "agreed": ReadBackState.AGREED,
        "answered": ReadBackState.ANSWERED,
        "unclear": ReadBackState.HEARD,
        "set_aside": ReadBackState.STALE,
    },
    # A barge-in can stop the tool from starting. The answer is then read again.
    ReadBackState.AGREED: {
        "answered": ReadBackState.ANSWERED,
        "checked": ReadBackState.JUDGING,
        "unclear": ReadBackState.HEARD,
        "set_aside": ReadBackState.STALE,
    },
    # The caller began their turn before the line went stale.
    ReadBackState.STALE: {"answered": ReadBackState.ANSWERED},
}


def after[StateT, EventT](table: Table[StateT, EventT], state: StateT, event: EventT) -> StateT:
    """The next state. An event that a state does not list leaves it as it is."""
    return table[state].get(event, state)
