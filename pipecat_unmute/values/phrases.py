"""The words by which code understands a caller, and the few lines that it says by itself."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Phrases:
    """One language's words. Case, accents and apostrophes do not matter, and the longest wins.

    Attributes:
        yes: Agree, as "yes" and "that's right" do.
        okay: Agree only in a reply with no unknown word, as "okay" and "go ahead" do.
        no: Refuse, as "no" and "cancel" do.
        doubt: Ask for time or hedge, as "hold on" and "maybe" do.
        question: Open a question, for transcripts with no question mark.
        request: Ask for something, as "can I" and "how about" do.
        change: Correct an answer, as "actually" and "make it" do.
        contrast: Add a condition or something more, as "but" and "also" do.
        negation: Rule out the values in their clause, as "not" and "busy" do.
        exclusion: Rule out the values after them, as "instead of" does.
        shift: Turn a day or a time into another, as "after" does.
        alternative: Leave a choice open, as "or" does.
        link: Begin a new clause, as "because" does.
        farewell: End the call, as "bye" does.
        neutral: Carry no meaning of their own, as "please" and "that is" do.
        claim: Tell the caller that something is done, as "you're booked" does.
        decline: Refuse to give a value, as "I'd rather not say" does.
        yes_or_no_line: Spoken when the answer to a read-back is unclear.
        check_line: Puts `{{values}}` with no evidence to the caller.
        go_ahead_line: Reads back `{{values}}` for a closing tool with no `confirm`.
        not_done_line: Spoken in place of a reply that was only a false claim.
        changed_line: Tells the caller that their correction to `{{values}}` was taken.
        noted_line: Does that before a read-back, which says the values itself.
        try_again_line: Spoken when an entry on the keypad is refused.
        empty_list_line: What a line says for a list with nothing in it.
    """

    yes: Sequence[str] = ()
    okay: Sequence[str] = ()
    no: Sequence[str] = ()
    doubt: Sequence[str] = ()
    question: Sequence[str] = ()
    request: Sequence[str] = ()
    change: Sequence[str] = ()
    contrast: Sequence[str] = ()
    negation: Sequence[str] = ()
    exclusion: Sequence[str] = ()
    shift: Sequence[str] = ()
    alternative: Sequence[str] = ()
    link: Sequence[str] = ()
    farewell: Sequence[str] = ()
    neutral: Sequence[str] = ()
    claim: Sequence[str] = ()
    decline: Sequence[str] = ()
    yes_or_no_line: str = ""
    check_line: str = ""
    go_ahead_line: str = ""
    not_done_line: str = ""
    changed_line: str = ""
    noted_line: str = ""
    try_again_line: str = ""
    empty_list_line: str = ""

    def __post_init__(self) -> None:
        for kind in WORD_KINDS:
            words = getattr(self, kind)
            if isinstance(words, str) or not all(isinstance(word, str) for word in words):
                raise TypeError(f'Phrases: {kind} must be a list of text. Write {kind}=["..."].')
            object.__setattr__(self, kind, tuple(words))
        for name in ("check_line", "go_ahead_line"):
            if (line := getattr(self, name)) and "{{values}}" not in line:
                raise ValueError(f"Phrases: {name} must say {{{{values}}}}, as the caller agrees.")


def combined(base: Phrases, extra: Phrases) -> Phrases:
    """The words of both. A line of `extra` takes the place of the one in `base`."""
    words: dict[str, Any] = {
        kind: (*getattr(base, kind), *getattr(extra, kind)) for kind in WORD_KINDS
    }
    lines = {name: getattr(extra, name) or getattr(base, name) for name in _LINES}
    return Phrases(**(words | lines))


_LINES = tuple(field.name for field in fields(Phrases) if field.name.endswith("_line"))
WORD_KINDS = tuple(field.name for field in fields(Phrases) if field.name not in _LINES)
