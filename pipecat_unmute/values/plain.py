"""Reads a reply that is plainly one value, such as "Friday, please."

What this takes is confirmed with no model, so it gives up at the first word that it cannot place.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import Any

from pipecat_unmute.errors import InvalidValue
from pipecat_unmute.model import Json
from pipecat_unmute.values import evidence
from pipecat_unmute.values.contacts import may_hold_filler
from pipecat_unmute.values.evidence import Kind, Part
from pipecat_unmute.values.mentions import Mention, Mentions, stem
from pipecat_unmute.values.utterance import HARMLESS_KINDS, Utterance, Word, split_words
from pipecat_unmute.values.vocabulary import AnswerWords

_MAX_CHARS = 200
_ASKS_OR_TRAILS_OFF = re.compile(r"[?¿؟？]|([,…—-]|\.\.)\s*$")  # noqa: RUF001
# A sign can change a number, and the words of an utterance leave it out: "-5", "5%", "€5", ".5".
_SIGN = re.compile(r"[^\w\s.,;:!¡'\u2019$-]|(?<!\w)(-|[.,]\d)")
# "9-10 am" and "12-14" may be ranges, while "2027-01-08" is not.
_RANGE = re.compile(r"(?<![\d-])\d+ ?- ?\d+(?![\d-])")


@dataclass(frozen=True, repr=False)
class Question:
    """What a reply answers.

    Attributes:
        name: The field that it asks for, and `schema` that field's schema.
        other_kinds: The kinds of value in the other fields, which a reply could be about.
    """

    line: Mentions
    name: str
    schema: Json
    other_kinds: frozenset[Kind] = frozenset()

    @cached_property
    def last_sentence(self) -> Utterance:
        """The part of the line that asks."""
        text = re.split(r"(?<=[.!?])\s+", self.line.utterance.text.strip())[-1]
        return Utterance(text, self.line.reader.language.phrases)


def part_asked_for(schema: Json) -> Part | None:
    """The kind of value that a field holds, if a plain reply can give it."""
    parts = list(evidence.kinds_of(schema))
    is_single = len(parts) == 1 or schema.get("format") == "phone"
    if not is_single or schema.get("type") in ("array", "object") or parts[0].kind == "text":
        return None
    return parts[0]


def plain_value(question: Question, said: Mentions) -> Any:
    """The value that is all of a reply, in clean form, or None."""
    part = part_asked_for(question.schema)
    text = said.utterance.text
    if part is None or len(text) > _MAX_CHARS or _ASKS_OR_TRAILS_OFF.search(text):
        return None
    if part.kind in ("phone", "email"):
        return _contact(question, said, part)
    if not said.utterance.words or said.utterance.asks or _SIGN.search(text):
        return None
    if part.kind == "yes_no":
        return _yes_or_no(question, said)
    mentions = evidence.mentions_like(part, said)
    if len(mentions) != 1 or len(mentions[0].readings) != 1 or mentions[0].is_partial:
        return None
    reply = _Reply(question, said, part, mentions[0])
    if not (_IS_CLEAR[part.kind](reply) and _adds_nothing(reply)):
        return None
    return evidence.as_json(reply.mention.readings[0])


def _contact(question: Question, said: Mentions, part: Part) -> Any:
    language = said.reader.language
    answers = language.words.answers
    pattern = rf"(?is)(?P<lead>{answers.lead_in})(?P<value>.*?){answers.lead_out}[.!]*"
    found = re.fullmatch(pattern, " ".join(said.utterance.text.split()).replace("\u2019", "'"))
    assert found
    # "My number is" may correct the caller's own, when the question is about another.
    if part.kind in question.other_kinds and Utterance(found["lead"], language.phrases).unknown:
        return None
    if part.kind == "email" and may_hold_filler(found["value"], language):
        return None
    return _read(question, said, found["value"])


def _yes_or_no(question: Question, said: Mentions) -> Any:
    answers = said.reader.language.words.answers
    line = question.line.utterance
    words = said.utterance.words
    if line.has("negation", "no", "alternative") or re.search(answers.minding, _text(line.words)):
        return None
    if _is_a_yes(question, said):
        return True
    # The reader also takes "1" and "n" from a model, which are no words of a caller's.
    return None if said.utterance.unknown else _read(question, said, _text(words))


def _is_a_yes(question: Question, said: Mentions) -> bool:
    """Whether a whole sentence agrees, as "Yes, a receipt would be great" does."""
    answers = said.reader.language.words.answers
    words = said.utterance.words
    text = _text(words)
    echoes = _echoes(question)
    if not all(_is_known(word, echoes) for word in words) or _is_not_plain(text, answers):
        return False
    if not _can_end(words[-1], answers, echoes) and not _ends_on_its_object(words, answers):
        return False
    if said.utterance.has("yes"):
        return True
    if not said.utterance.has("okay"):
        return False
    asked = _text(question.last_sentence.words)
    if re.search(answers.asks_approval, asked):
        return True
    # To "Would you like a receipt?", "That's fine" may mean no, and "A receipt is fine" cannot.
    offered = {_root(word.text) for word in question.last_sentence.unknown}
    names_the_offer = bool(offered) and offered <= {_root(word.text) for word in words}
    accepts = names_the_offer or re.search(answers.accepts, text)
    return bool(accepts and re.search(answers.offers, asked))


def _ends_on_its_object(words: Sequence[Word], answers: AnswerWords) -> bool:
    """Whether a reply ends as "I'd like that" and "I'm fine with that" do."""
    if len(words) < 2 or words[-1].text not in answers.objects:
        return False
    return words[-2].clause == words[-1].clause and bool(words[-2].kinds & {"okay", "request"})


def _read(question: Question, said: Mentions, text: str) -> Any:
    try:
        return said.reader.read(question.name, text, question.schema)
    except InvalidValue:
        return None


class _Reply:
    """A reply with one mention of the kind that was asked for, and the words on each side of it."""

    def __init__(self, question: Question, said: Mentions, part: Part, mention: Mention) -> None:
        self.question = question
        self.said = said
        self.part = part
        self.mention = mention
        self.language = said.reader.language
        self.answers = self.language.words.answers
        self.has_rival = part.kind in question.other_kinds
        words = said.utterance.words
        self.before = words[: mention.span.start]
        self.value = words[mention.span.start : mention.span.stop]
        self.after = words[mention.span.stop :]

    def pattern(self, after: Iterable[Word]) -> str:
        """The words up to the value's place, and then these: "we are <number> please"."""
        return f"{_text(self.before)} <{self.part.kind}> {_text(after)}".strip()


def _is_a_clear_date(reply: _Reply) -> bool:
    said, answers = reply.said, reply.answers
    # After "Monday or Tuesday?", "the second" is no date. "Friday morning" also gives a time.
    if reply.question.line.dates() or said.has_part_of_day(reply.mention.span):
        return False
    # "March 26, 27" may be two days, and "the first" the first that is free.
    digits = re.sub(r"(?<=\d)[a-z]+", "", reply.language.with_digits(_text(reply.value)))
    is_the_first = digits.split()[-1] == "1" and not said.calendar_words()
    if is_the_first or re.search(r"(^| )\d\d? \d\d?$", digits) or _RANGE.search(digits):
        return False
    # A check-out "in three days" may be counted from the check-in.
    if reply.has_rival and any(word.text in answers.counting_days for word in reply.value):
        return False
    # Code fills in the year and the week, on the side of today that the field's type gives.
    asked = f"{_text(reply.question.last_sentence.words)} {_text_of_name(reply.question)}"
    is_past = re.search(answers.past, f"{asked} {_text(reply.before)} {_text(reply.after)}")
    if re.search(answers.birth, asked) or (is_past and not reply.part.past):
        return said.dates(past=True) == said.dates(past=False)
    return True


def _is_a_clear_time(reply: _Reply) -> bool:
    said = reply.said
    if reply.question.line.times or _RANGE.search(said.utterance.text):
        return False
    # "9, 10 am" may be two times.
    if reply.value[0].clause != reply.value[-1].clause:
        return False
    # "8 tonight" also gives a day.
    if said.clock_times:
        return not said.dates()
    # "For fourteen" may count people, and "twenty" may go on as "twenty past".
    return _text(reply.before[-1:]) in reply.language.words.before_an_hour


def _is_a_clear_choice(reply: _Reply) -> bool:
    # "The second" may be a place in the list, whatever the options are called.
    has_ordinal = any(reply.language.is_ordinal(word.text) for word in reply.value)
    option = " ".join(split_words(reply.mention.readings[0]))
    if has_ordinal and (_text(reply.value) != option or reply.before):
        return False
    # "Haircuts" are more than one.
    return option.endswith("s") or not reply.value[-1].text.endswith("s")


def _is_a_clear_number(reply: _Reply) -> bool:
    """To "How many rooms for your guests?", neither "four guests" nor "four of us" is plain."""
    answers = reply.answers
    units = _units_asked_for(reply.question)
    if any(word.text in set(answers.people) - units for word in (*reply.before, *reply.after)):
        return False
    if currency := _currency(reply):
        return currency <= units or (currency <= set(answers.dollars) and _takes_dollars(reply))
    if noun := _noun_at_start(reply.after):
        return noun[-1] in units
    # "We are four" and "a room for four" count people, whatever was asked.
    is_a_head_count = any(
        re.search(answers.head_count, reply.pattern(after)) for after in ((), reply.after)
    )
    return not is_a_head_count or not units.isdisjoint(answers.anyone)


def _currency(reply: _Reply) -> set[str]:
    money_words = reply.language.words.money_words
    named = {word.text for word in reply.value if word.text in money_words and not word.kinds}
    return named | {"dollars"} if "$" in reply.said.utterance.text else named


def _takes_dollars(reply: _Reply) -> bool:
    """Whether a question with no unit of its own is asked where prices are in dollars."""
    words = reply.question.last_sentence.words
    is_a_count = any(word.text in reply.answers.how_many for word in words)
    return reply.language.region == "US" and not (is_a_count or _units_asked_for(reply.question))


def _units_asked_for(question: Question) -> set[str]:
    """The words that may follow the number, in the singular and the plural."""
    answers = question.line.reader.language.words.answers
    name = takewhile(lambda word: word not in answers.per, _text_of_name(question).split())
    things = _things_counted(question, answers) or _plurals(name, answers)
    singulars = {word.removesuffix(ending) for word in things for ending in ("s", "es")}
    units = singulars | {word if word.endswith("s") else f"{word}s" for word in things}
    # "Four people" may count the caller, whom "How many are you bringing?" does not.
    leaves_out_the_caller = re.search(answers.companions, _text(question.last_sentence.words))
    if leaves_out_the_caller:
        return units.difference(answers.anyone)
    return units if units.isdisjoint(answers.people) else units.union(answers.anyone)


def _things_counted(question: Question, answers: AnswerWords) -> list[str]:
    """The "slices" of "How many pizza slices?", or the "kilos" of "Your weight in kilos?"."""
    words = question.last_sentence.words
    nouns = [(word.text, _noun_at_start(words[index + 1 :])) for index, word in enumerate(words)]
    for word, noun in nouns:
        if word in answers.how_many and noun:
            return (_plurals(noun, answers) or noun)[:1]
    for word, noun in nouns:
        if word in answers.before_a_unit and (plurals := _plurals(noun, answers)):
            return plurals[:1]
    return []


def _noun_at_start(words: Iterable[Word]) -> list[str]:
    """The words before the first that a list holds: the "hotel rooms" of "hotel rooms, please"."""
    return [word.text for word in takewhile(lambda word: not word.kinds, words)]


def _plurals(words: Iterable[str], answers: AnswerWords) -> list[str]:
    return [word for word in words if word.endswith("s") or word in answers.people]


_IS_CLEAR = {
    "date": _is_a_clear_date,
    "time": _is_a_clear_time,
    "choice": _is_a_clear_choice,
    "number": _is_a_clear_number,
}


def _adds_nothing(reply: _Reply) -> bool:
    """Whether the words around the value say no more, and the sentence is over."""
    answers, kind, after = reply.answers, reply.part.kind, reply.after
    if kind == "choice" and after and after[0].text in answers.stand_ins:
        after = after[1:]
    # With another field of its kind, the question's words may be about that one.
    echoes = set() if reply.has_rival else _echoes(reply.question)
    if kind == "number":
        echoes |= set(map(_root, _units_asked_for(reply.question)))
    if not all(_is_filler(word, reply, echoes) for word in (*reply.before, *after)):
        return False
    if _is_not_plain(reply.pattern(after), answers):
        return False
    if after:
        return _can_end(after[-1], answers, echoes)
    return kind == "choice" or reply.value[-1].text not in answers.unfinished


def _is_filler(word: Word, reply: _Reply, echoes: set[str]) -> bool:
    if word.kinds == {"change"}:
        # "Make it four" may correct another number, or an hour.
        could_be_an_hour = reply.part.kind == "number" and "time" in reply.question.other_kinds
        return word.text in reply.answers.setting and not (reply.has_rival or could_be_an_hour)
    is_framing = word.text in reply.answers.framing and word.kinds <= {"contrast"}
    return is_framing or _is_known(word, echoes)


def _is_known(word: Word, echoes: set[str]) -> bool:
    return word.kinds <= HARMLESS_KINDS if word.kinds else _root(word.text) in echoes


def _is_not_plain(pattern: str, answers: AnswerWords) -> bool:
    return any(re.search(unclear, pattern) for unclear in answers.not_plain)


def _can_end(word: Word, answers: AnswerWords, echoes: set[str]) -> bool:
    """Whether a sentence can end on a word. The caller who says "Friday at" has more to say."""
    if word.text in answers.unfinished:
        return False
    is_an_echo = not word.kinds and _root(word.text) in echoes
    return is_an_echo or word.text in answers.endings or bool(word.kinds & {"yes", "okay"})


def _echoes(question: Question) -> set[str]:
    """The question's own words. "I leave on Friday" is plain after "When do you leave?"."""
    answers = question.line.reader.language.words.answers
    # In a language with no lists, one of them could be "or", "before" or "at".
    if not answers.framing or question.line.utterance.has("negation", "exclusion"):
        return set()
    words = [word.text for word in question.last_sentence.words]
    # A question about two things has the words for a second value.
    if question.last_sentence.has("alternative") or not set(words[1:]).isdisjoint(answers.joining):
        words = []
    return set(map(_root, [*words, *_text_of_name(question).split()]))


def _root(word: str) -> str:
    """What "share", "shared" and "sharing" have in common."""
    return re.sub(r"(?<=\w{4})e$", "", stem(word))


def _text(words: Iterable[Word]) -> str:
    return " ".join(word.text for word in words)


def _text_of_name(question: Question) -> str:
    return " ".join(split_words(question.name))
