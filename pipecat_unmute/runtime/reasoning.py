"""Tells a model's tagged reasoning from the rest of its text."""

from typing import NamedTuple

import regex

_OPENING = regex.compile(r"<(think|thinking|thought|reasoning)>", regex.IGNORECASE)


class Stretch(NamedTuple):
    """Some text outside the tags, or one whole piece of reasoning with its tags."""

    text: str
    is_reasoning: bool


class ReasoningSplitter:
    """Splits a streamed reply. Reasoning waits for its closing tag, as an app needs both."""

    def __init__(self) -> None:
        self._held = ""

    def feed(self, chunk: str) -> list[Stretch]:
        """The stretches that this chunk completed."""
        self._held += chunk
        stretches = []
        while self._held:
            opening = _OPENING.search(self._held, partial=True)
            start = opening.start() if opening else len(self._held)
            if start:
                stretches.append(self._take(start, is_reasoning=False))
            elif opening and not opening.partial and (end := self._end_of(opening[1])):
                stretches.append(self._take(end, is_reasoning=True))
            else:
                break
        return stretches

    def close(self) -> Stretch:
        """What was held back. Reasoning that never closed is still reasoning."""
        return self._take(len(self._held), is_reasoning=bool(_OPENING.match(self._held)))

    def _end_of(self, tag: str) -> int | None:
        closing = regex.search(f"</{tag}>", self._held, regex.IGNORECASE)
        return closing.end() if closing else None

    def _take(self, length: int, *, is_reasoning: bool) -> Stretch:
        text = self._held[:length]
        self._held = self._held[length:]
        return Stretch(text, is_reasoning)


def without_reasoning(text: str) -> str:
    """The part of a whole text that is outside the tags."""
    if "<" not in text:
        return text
    splitter = ReasoningSplitter()
    stretches = [*splitter.feed(text), splitter.close()]
    return "".join(stretch.text for stretch in stretches if not stretch.is_reasoning)
