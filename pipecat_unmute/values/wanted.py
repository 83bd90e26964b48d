"""Tells a value that is asked for from one that is only named: "Friday" from "not Friday"."""

from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from typing import Literal

from pipecat_unmute.values.mentions import Mention
from pipecat_unmute.values.utterance import Utterance, Word

Standing = Literal["wanted", "unsure", "ruled_out"]


def standing(utterance: Utterance, mention: Mention, others: Sequence[Mention] = ()) -> Standing:
    """What the speaker does with a mention. `others` are those of its kind, in order."""
    words = utterance.words
    span = mention.span
    rivals = [other.span for other in others if other.readings != mention.readings]
    earlier = next((rival for rival in reversed(rivals) if rival.stop <= span.start), None)
    later = next((rival for rival in rivals if rival.start >= span.stop), None)
    if _is_denied_before(utterance, span) or _is_denied_after(utterance, span, later):
        return "ruled_out"
    if mention.is_partial or _is_shifted(utterance, mention):
        return "unsure"
    # "Monday or Tuesday" does not ask for Tuesday.
    if earlier and _has_kind(words[earlier.stop : span.start][-2:], "alternative"):
        return "unsure"
    if later and _gives_way(utterance, span, later):
        return "unsure"
    return "wanted"


def _gives_way(utterance: Utterance, span: range, later: range) -> bool:
    """Whether a later value of the same kind puts this one in doubt."""
    between = utterance.words[span.stop : later.start]
    # Monday is in doubt in "Monday or Tuesday" and in "Monday, sorry, Tuesday". It is not in
    # "Monday instead of Tuesday".
    if _has_kind(between, "alternative", "change", "doubt"):
        return not _has_kind(between, "exclusion")
    # Monday is the old value in "change Monday to Tuesday", and the new one in "make it Monday,
    # not Tuesday".
    if len(between) <= 2 and _has_kind(_clause_before(utterance, span), "change"):
        return not _has_kind(between, "negation")
    return False


def _is_shifted(utterance: Utterance, mention: Mention) -> bool:
    """Whether it only leads to another value: "after Friday", and "Friday after next"."""
    reading = mention.readings[0]
    # A time is never shifted, as "after 5 pm" does name the time to start from.
    if not isinstance(reading, date | Decimal):
        return False
    span = mention.span
    if _has_kind(_clause_before(utterance, span)[-2:], "shift"):
        return True
    after = utterance.words[span.stop : utterance.clause_of(span.start).stop]
    if not isinstance(reading, date) or not after:
        return False
    return all("shift" in word.kinds for word in after[:2])


def _is_denied_before(utterance: Utterance, span: range) -> bool:
    before = _clause_before(utterance, span)
    # "No onions" rules them out, while "no make it Friday" only lacks a comma.
    return _has_kind(before, "negation", "exclusion") or _has_kind(before[-1:], "no")


def _is_denied_after(utterance: Utterance, span: range, later: range | None) -> bool:
    clause = utterance.clause_of(span[-1])
    after = utterance.words[span.stop : clause.stop]
    if _has_kind(after, "negation"):
        # "Friday doesn't work" rules out Friday. "Friday not Tuesday" and "Dana not Donna" rule
        # out the other one.
        rival_follows = later is not None and later.start in clause
        names_another = rival_follows or after[-1].looks_like_a_name
        negation_leads = not _has_kind(after[1:], "negation")
        denies_the_other = names_another and negation_leads and len(after) <= 3
        return not denies_the_other
    if any(not word.kinds for word in after):
        return False
    return _is_bare_refusal(utterance, clause.stop)


def _is_bare_refusal(utterance: Utterance, start: int) -> bool:
    """Whether the clause from here only refuses, as in "Friday? No." or "Friday, I can't"."""
    if start == len(utterance.words):
        return False
    words = utterance.words[start : utterance.clause_of(start).stop]
    is_bare = all(word.kinds for word in words) and not _has_kind(words, "link")
    return is_bare and _has_kind(words, "no", "negation")


def _clause_before(utterance: Utterance, span: range) -> Sequence[Word]:
    """The words of a span's clause that come before it."""
    return utterance.words[utterance.clause_of(span.start).start : span.start]


def _has_kind(words: Sequence[Word], *kinds: str) -> bool:
    return any(word.kinds.intersection(kinds) for word in words)
