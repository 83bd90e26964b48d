"""A stand-in for a language model: rules that understand a salon's callers, and nothing else."""

from collections.abc import Mapping
from datetime import date, timedelta

from examples.rules import Reader, RuleModel, Slot, choice, find, words

SERVICES = {
    "haircut": r"hair[ -]?cut|cut|trim",
    "colour": r"colou?r(?:ed|ing)?|dyed?|highlights",
    "blow-dry": r"blow[ -]?(?:dry|out)",
}
SERVICE = "|".join(SERVICES.values())
WEEKDAY = r"(?:next |this )?(?:mon|tues|wednes|thurs|fri|satur|sun)day(?: next week)?"
MONTH = r"(?:jan|feb)(?:r?uary)?|march|april|may|june|july|aug(?:ust)?|(?:sep|oct|nov|dec)\w*"
NTH = r"(?:the )?\d\d?(?:st|nd|rd|th)"
DATE = rf"(?:{NTH}|\d\d?) (?:of )?(?:{MONTH})|(?:{MONTH}) (?:{NTH}|\d\d?)|{NTH}|\d+[/-][\d/-]+"
DAY = rf"(?:{WEEKDAY},? )?(?:{DATE})|{WEEKDAY}|(?:day after )?tomorrow|today|in \w+ (?:day|week)s?"

YES = r"y|yes|yeah|yep|yup|sure|ok|okay|correct|right|fine|perfect|great|good|go ahead|book it"
NO = r"no(?! problem)|nope|nah|not|nothing|wrong|don't|change|make it|instead|wait"
BYE = r"bye|goodbye|that's all|^thanks\W*$|^thank you\W*$"
# A name is any word or two but these. The last three are verbs, and keys hit at random.
NOT_A_NAME = (
    rf"{YES}|{NO}|{BYE}|{SERVICE}|{DAY}|hm+|u[hm]+|oh|hi|hello|sorry|please|thanks?|actually|i|it"
    r"|you|my|a|an|the|and|or|for|on|at|to|is|what|why|who|free|here|just|name|day|date|service"
    r"|maybe|hold|hang|help|\w{4,}ing|(?:asd|qwe)\w*|\w*[b-df-hj-np-tv-xz]{5}\w*"
)
WORD = rf"(?!(?:{NOT_A_NAME})\b)[^\W\d_]+(?:['-][^\W\d_]+)*"
NAME = rf"({WORD}(?: {WORD})?)"
INTRODUCED = rf"(?:i'?m|i am|it'?s|this is|name(?: is|'s| to)|under) {NAME}"
ALONE = rf"(?:^|(?<=, )){NAME}(?=[,.!]| please|$)"


def read_day(text: str) -> object:
    """A day as it was said. Today's weekday has two readings, so this picks next week's."""
    day, in_a_week = words(DAY)(text), date.today() + timedelta(weeks=1)
    return str(in_a_week) if str(day).title() == f"{in_a_week:%A}" else day


def name_in(pattern: str) -> Reader:
    """Reads the first name that matches, and gives it capitals if it was typed with none."""
    return lambda text: next((n.title() if n.islower() else n for n in find(pattern, text)), None)


class StandIn(RuleModel):
    """Not a language model: it follows rules, so that the salon runs with no key."""

    tasks: Mapping[str, str] = {
        "book": rf"book|booking|appointment|continue|carry on|{SERVICE}|{DAY}"
    }
    slots: Mapping[str, Slot] = {
        "service": Slot("choose_service", "service", choice(SERVICES)),
        "day": Slot("choose_day", "day|date", read_day),
        "name": Slot("take_name", "name", name_in(INTRODUCED), when_asked=name_in(ALONE)),
    }
    yes, no, bye = YES, NO, BYE
    leave = r"never ?mind|forget it|stop|cancel.*|don't want to book.*"
    ruled_out = r"\b(?:not|can't do|instead of) (?:a |on )?[\w-]+"

    greeting = "Hello, this is the salon. How can I help?"
    offer = "I can book appointments. Would you like one?"
    left = "No problem. Is there anything else?"
    pardon = "Sorry, I didn't catch that."
    what_to_change = "What should I change: the service, the day or the name?"
    cut_off = "We were cut off while I was booking. Shall I try again?"
    goodbye = "Thanks for calling. Goodbye."
    problems: Mapping[str, str] = {
        "no value": "Got it.",
        "could": "Sorry, that could be either of two days.",
        "has passed": "Sorry, that day has passed. Which day would suit you?",
    }
