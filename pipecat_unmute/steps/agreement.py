"""Whether the caller said yes to a read-back. Their own words decide, and a model can only veto."""

import re

from pipecat_unmute import limits
from pipecat_unmute.steps.scene import Scene
from pipecat_unmute.steps.visit import ReadBack
from pipecat_unmute.values.evidence import kinds_of
from pipecat_unmute.values.mentions import Mentions
from pipecat_unmute.values.utterance import Stance


def stance_on(scene: Scene, pending: ReadBack) -> Stance:
    """What the caller's words since a read-back make of it."""
    words = scene.hearing.last_words(pending.answers)
    if len(words) > limits.MAX_TURN_CHARS:
        return "unclear"
    said = scene.hearing.understand(words)
    line = scene.hearing.understand(pending.line)
    stance = said.utterance.stance
    if stance in ("no", "change") and said.utterance.has("yes"):
        stance = _without_echo(scene, said, line)
    if stance in ("yes_and_more", "unclear") and _adds_a_value(scene, said, line):
        return "change"
    return stance


def _without_echo(scene: Scene, said: Mentions, line: Mentions) -> Stance:
    """To "Shall I cancel it?", the answer "Yes, cancel it" is no refusal."""
    question = re.split(r"[.!?]\s", line.utterance.text.strip())[-1]
    asked = {word.text for word in scene.hearing.understand(question).utterance.words}
    objections = [
        word
        for word in said.utterance.words
        if word.kinds & {"no", "negation", "change", "exclusion", "contrast", "doubt", "shift"}
    ]
    # Short words and negations are objections whatever the line holds.
    is_echo = all(
        w.text in asked and len(w.text) > 3 and "negation" not in w.kinds for w in objections
    )
    if is_echo and objections and not said.utterance.asks:
        return "yes_and_more"
    return said.utterance.stance


def _adds_a_value(scene: Scene, said: Mentions, line: Mentions) -> bool:
    """Whether the answer has a day, a time, a number, a choice or a name that the line lacks."""
    if not said.utterance.unknown:
        return False
    in_line = {word.text for word in line.utterance.words}
    kinds = (part for schema in scene.plan.fields.values() for part in kinds_of(schema))
    options = [option for part in kinds for option in part.options]
    pairs = (
        (said.dates(), line.dates()),
        (said.times, line.times + line.numbers),
        (said.numbers, line.numbers + line.times),
        (said.choices(options), line.choices(options)),
    )
    in_mentions = set[int]()
    for mentions, in_read_back in pairs:
        known = {reading for mention in in_read_back for reading in mention.readings}
        for mention in mentions:
            words = {said.utterance.words[index].text for index in mention.span}
            if known.isdisjoint(mention.readings) and not words <= in_line:
                return True
            in_mentions.update(mention.span)
    rest = (word for index, word in enumerate(said.utterance.words) if index not in in_mentions)
    new = [word for word in rest if not word.kinds and word.text not in in_line]
    # German gives every noun a capital.
    has_a_name = any(w.looks_like_a_name for w in new) and scene.reader.language.code != "de"
    return has_a_name or not said.calendar_words().isdisjoint(word.text for word in new)
