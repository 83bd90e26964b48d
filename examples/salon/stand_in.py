"""A stand-in for a language model: rules that understand a salon's callers, and nothing else."""

import re
from datetime import date, datetime, time, timedelta
from functools import lru_cache

import dateparser

from examples.rules import Heard, Line, Phrases, RuleModel, Slot, has
from pipecat_unmute import ModelRequest, ToolCall

PHRASES = Phrases(
    yes=r"y|yes|yeah|yea|yep|yup|sure|ok|okay|correct|right|fine|perfect|great|good|please do"
    r"|go ahead|book it|do it|^please\W*$",
    no=r"^n$|no(?! problem| worries)|nope|nah|not|wrong|don'?t",
    doubt=r"not sure|don'?t know|dunno|no idea|maybe|hold on|hang on",
    change=r"change|different|another|instead|actually|but|wait",
    leave=r"never ?mind|forget it|forget about|cancel|stop|leave it|not now|don'?t want to book",
    bye=r"bye|goodbye|that'?s all",
    offer=r"how can I help|anything else|would you like one",
    noted="Got it.",
    pardon="Sorry, I didn't catch that.",
    what_to_change="What should I change: the service, the day or the name?",
    go_ahead="We were cut off while I was booking. Shall I try again?",
    goodbye="Goodbye.",
)

_SERVICES = {
    "haircut": r"hair[ -]?cuts?|cut|trim",
    "colour": r"colou?r(?:ed|ing)?|dyed?|highlights",
    "blow-dry": r"blow[ -]?(?:dry|out)",
}
_WEEKDAY = r"(?:mon|tues|wednes|thurs|fri|satur|sun)day|mon|tues?|wed|thur?s?|fri|sat"
_MONTH = (
    r"jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|(?:oct|nov|dec)(?:ober|ember)?"
)
_NUMBER = r"\d\d?(?:st|nd|rd|th)?"
# From the most exact to the least, so that "Friday the 15th of January" is read as the 15th.
_DAYS = (
    r"\d{4}-\d\d-\d\d|\d\d?/\d\d?(?:/\d{2,4})?",
    rf"(?:{_NUMBER} (?:of )?(?:{_MONTH})|(?:{_MONTH}) (?:the )?{_NUMBER})(?:,? \d{{4}})?",
    r"\d\d?(?:st|nd|rd|th)",
    rf"(?:next week,? (?:on )?|next )?(?:{_WEEKDAY})(?: next week)?",
    r"day after tomorrow|tomorrow|today|in (?:\d+|a|one|two|three|four|five|six) (?:day|week)s?",
)
_FILLERS = r"(?i)\b(?:(?:u+[hm]+|hm+|er|oh|well|yes|ok|just|please|thanks|thank you|bye)\b|no,)"
_NOT_NAMES = re.compile(
    r"h+m+|u+[hm]+|e+r+m*|a+h+|o+h+|m+h?m+|huh|eh|hi|hello|hey|well|so|sorry|pardon|thanks?|please"
    r"|i|i'\w+|you|your|me|my|we|it|it'?s|is|are|am|was|the|a|an|and|or|to|of|for|on|in|at|with"
    r"|that|that'?s|this|what|what'?s|why|who|how|when|where|which|can|could|do|does|have|just"
    r"|know|think|want|need|like|let|see|say|again|nothing|none|nobody|whatever|anything|help|one"
    r"|moment|second|name|day|date|service|book|booking|appointment|hair|here|calling|looking"
    r"|idk|lol|ha(?:ha)+|bla+h?|test|asd\w*|qwer\w*|skip|pass|repeat|anonymous|private|secret"
    rf"|[^aeiouy]{{3,}}|{_WEEKDAY}|today|tomorrow|next|week|morning|afternoon|evening",
    re.IGNORECASE,
)


def _wanted(pattern: str, text: str) -> list[str]:
    """The matches that the caller did not rule out, as in "not Friday"."""
    refused = r"\b(not|can't do|cannot do|don't want|instead of|rather than|from) (a |on |the )?$"
    found = re.finditer(rf"\b(?:{pattern})\b", text := text.lower())
    return [match[0] for match in found if not re.search(refused, text[: match.start()])]


def read_service(line: Line) -> str | None:
    """The service that a line names, if it names just one."""
    named = [service for service, words in _SERVICES.items() if _wanted(words, line.text)]
    return named[0] if len(named) == 1 else None


def read_day(line: Line) -> str | None:
    """The day that a line names, if it names just one."""
    found = next(filter(None, (_wanted(pattern, line.text) for pattern in _DAYS)), None)
    if not found or (len(found) > 1 and has("or", line.text)):
        return None
    return _parse_day(found[-1], line.today)


@lru_cache(maxsize=256)
def _parse_day(words: str, today: date) -> str | None:
    if "/" in words or re.fullmatch(rf"next (?:{_WEEKDAY})", words):
        # These can have two readings. Passed on as said, such a one is refused with the cause.
        return words
    if re.fullmatch(_NUMBER, words):
        days = (today + timedelta(ahead) for ahead in range(62))
        return next((str(day) for day in days if day.day == int(words[:-2])), None)
    after = today + timedelta(6 - today.weekday()) if "next week" in words else today
    moment = dateparser.parse(
        re.sub(r"next week,?( on)?", "", words),
        languages=["en"],
        settings={"PREFER_DATES_FROM": "future", "RELATIVE_BASE": datetime.combine(after, time())},
    )
    return str(moment.date()) if moment and moment.date() >= today else None


def read_name(line: Line) -> str | None:
    """The name that a line introduces, or that is all of an answer to the question."""
    if told := re.search(
        r"(?i)\b(?:name(?: is|'s| to)|call me|under|i said) ([^,.!?]+)", line.text
    ):
        return _leading_name(told[1].split())
    if told := re.search(r"(?i)\b(?:i'?m|i am|this is|it'?s|it is) ([^,.!?]+)", line.text):
        # Only a capital tells "I'm Dana" from "I'm free".
        return _leading_name(told[1].split()) if line.asked or told[1][0].isupper() else None
    if not line.asked or "?" in line.text:
        return None
    clauses = re.split(r"[,.!]", re.sub(_FILLERS, "", line.text))
    words = next(filter(None, map(str.split, clauses)), [])
    name = _leading_name(words)
    return name if name and len(name.split()) == len(words) else None


def _leading_name(words: list[str]) -> str | None:
    known = [PHRASES.yes, PHRASES.no, PHRASES.change, PHRASES.leave, PHRASES.bye]
    other = "|".join([*known, *_SERVICES.values()])
    name: list[str] = []
    for word in words[:3]:
        is_word = re.fullmatch(r"[^\W\d_]+(?:['-][^\W\d_]+)*", word)
        is_verb = re.fullmatch(r"[a-z]{4,}(?:ing|ed)", word)
        if (
            not is_word
            or is_verb
            or _NOT_NAMES.fullmatch(word)
            or has(other, " ".join([*name, word]))
        ):
            break
        name.append(word.title() if word.islower() else word)
    return None if not name or has(other, " ".join(words[:2])) else " ".join(name)


class StandIn(RuleModel):
    """Not a language model: it follows rules, so that the salon runs with no key."""

    language = "en"
    phrases = PHRASES
    closing_tool = "save_booking"
    done_line = "You're booked"
    slots = (
        Slot(
            "service",
            "choose_service",
            question="Would you like a haircut, a colour or a blow-dry?",
            proposal="You'd like a {}, is that right?",
            called="service|treatment",
            read=read_service,
        ),
        Slot(
            "day",
            "choose_day",
            question="Which day would suit you?",
            proposal="You'd like to come on {}, is that right?",
            called="day|date",
            read=read_day,
        ),
        Slot(
            "name",
            "take_name",
            question="What name shall I book it under?",
            proposal="And the name is {}, is that right?",
            called="name",
            read=read_name,
        ),
    )

    def outside_steps(self, request: ModelRequest, heard: Heard) -> str | ToolCall:
        """Greet, start a booking or say goodbye."""
        text = heard.text
        if "has just finished" in request.system:
            return "Your booking is made. Is there anything else?"
        if "has just left" in request.system or heard.problem:
            return "No problem. Is there anything else?"
        if not text:
            return "Hello, this is the salon. How can I help?"
        asks = has("book|booking|appointment|continue|carry on", text) and not has("cancel", text)
        accepts = self.agrees(text) and "Would you like one?" in heard.prompt
        if asks or accepts or heard.given & {"service", "day"}:
            return ToolCall("book")
        if has(f"{PHRASES.bye}|{PHRASES.no}|thanks|thank you", text):
            return "Thanks for calling. Goodbye."
        return "I can book appointments. Would you like one?"
