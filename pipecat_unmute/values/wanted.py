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
    words, span = utterance.words, mention.span
    rivals = [other for other in others if other.readings != mention.readings]
    earlier = next((o.span for o in reversed(rivals) if o.span.stop <= span.start), None)
    later = next((o.span for o in rivals if o.span.start >= span.stop), None)
    if _is_denied_before(utterance, span) or _is_denied_after(utterance, span, later):
        return "ruled_out"
    if mention.is_partial or _is_shifted(utterance, mention):
        return "unsure"
    # "Monday or Tuesday" is neither, and "Monday, sorry, Tuesday" is not Monday.
    if earlier and _any(words[earlier.stop : span.start][-2:], "alternative"):
        return "unsure"
    if later and _any(words[span.stop : later.start], "alternative", "change", "doubt"):
        is_preferred = _any(words[span.stop : later.start], "exclusion")
        return "wanted" if is_preferred else "unsure"
    # In "change Monday to Tuesday", the first is the old one.
    before = words[utterance.clause_of(span.start).start : span.start]
    if later and later.start - span.stop <= 2 and _any(before, "change"):
        is_preferred = _any(words[span.stop : later.start], "negation")
        return "wanted" if is_preferred else "unsure"
    return "wanted"


def _is_shifted(utterance: Utterance, mention: Mention) -> bool:
    """Whether it only leads to another value: "after Friday", and "Friday after next"."""
    span, clause = mention.span, utterance.clause_of(mention.span.start)
    # "After 5 pm" does name the time to start from.
    if not isinstance(mention.readings[0], date | Decimal):
        return False
    before = utterance.words[max(span.start - 2, clause.start) : span.start]
    after = utterance.words[span.stop : clause.stop]
    is_day = isinstance(mention.readings[0], date)
    shifts_after = is_day and bool(after) and all("shift" in word.kinds for word in after[:2])
    return shifts_after or _any(before, "shift")


def _is_denied_before(utterance: Utterance, span: range) -> bool:
    before = utterance.words[utterance.clause_of(span.start).start : span.start]
    # "No onions" rules them out, while "no make it Friday" only lacks a comma.
    return _any(before, "negation", "exclusion") or _any(before[-1:], "no")


def _is_denied_after(utterance: Utterance, span: range, later: range | None) -> bool:
    words, clause = utterance.words, utterance.clause_of(span[-1])
    after = words[span.stop : clause.stop]
    if _any(after, "negation"):
        # "Friday not Tuesday" and "Dana not Donna" rule out the other one.
        rival_follows = later is not None and later.start in clause
        names_another = rival_follows or after[-1].looks_like_a_name
        return not (names_another and len(after) <= 3 and not _any(after[1:], "negation"))
    if clause.stop == len(words) or any(not word.kinds for word in after):
        return False
    # "Friday? No." and "Friday, I can't."
    rest = utterance.clause_of(clause.stop)
    following = words[rest.start : rest.stop]
    is_bare = all(word.kinds for word in following) and not _any(following, "link")
    return is_bare and _any(following, "no", "negation")


def _any(words: Sequence[Word], *kinds: str) -> bool:
    return any(word.kinds.intersection(kinds) for word in words)
