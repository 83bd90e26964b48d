"""A stand-in for a language model: rules that understand a clinic's callers, and nothing else."""

from collections.abc import Mapping

from examples.rules import RuleModel, Slot, words

# The library matches these words to a time that was offered.
PICK = r"(?:the )?(?:first|second|third|last)(?: one)?|(?:mon|tues|wednes|thurs|fri)day"


class StandIn(RuleModel):
    """Not a language model: it follows rules, so that the clinic runs with no key."""

    tasks: Mapping[str, str] = {
        "transfer": r"person|human|someone|front desk",
        "reschedule": r"re-?schedule|move",
        "cancel": r"cancel",
        "billing": r"bills?|billing|balance|owe|pay|payment",
        "book": r"book|appointment",
    }
    slots: Mapping[str, Slot] = {
        "slot": Slot("choose_slot", f"time|day|slot|{PICK}", when_asked=words(PICK)),
        "appointment": Slot("choose_appointment", "appointment", when_asked=words(PICK)),
    }
    yes = r"yes|yeah|yep|sure|ok|okay|correct|right|go ahead"
    no = r"no|nope|not|nothing|wrong|don't|change|make it|instead|wait"
    leave = r"never ?mind|forget it|stop"
    bye = r"bye|goodbye|that's all"
    ruled_out = r"\b(?:not|can't do|instead of) (?:on |the )?\w+"

    greeting = "Hello, this is the clinic. How can I help?"
    offer = "I can book, move or cancel an appointment, or help with a bill. What do you need?"
    left = "No problem. Is there anything else?"
    pardon = "Sorry, I didn't catch that."
    what_to_change = 'Tell me another time, or say "never mind".'
    cut_off = "We were cut off. Shall I try again?"
    goodbye = "Thanks for calling. Goodbye."
    problems: Mapping[str, str] = {
        "must be one of|needs a day": "Sorry, that is not one of the times.",
        "must complete": "I need your PIN first.",
        # A task with no times to offer ends at once, and the rules then try to start it again.
        "(?:cancel|reschedule) has only just ended": "I found nothing to change. Anything else?",
        "book has only just ended": "Sorry, there are no free times. Anything else?",
        "only just ended": "Is there anything else?",
        "no longer available": "Sorry, that time has just gone. Which other would you like?",
    }
