"""Notices that the caller took back an earlier answer. Only their own words can show that."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from pipecat_unmute.model import Json
from pipecat_unmute.steps import weighing
from pipecat_unmute.steps.actions import Verdict
from pipecat_unmute.steps.decisions import Continue, Decision, Reopen
from pipecat_unmute.steps.plan import Step
from pipecat_unmute.steps.scene import Scene
from pipecat_unmute.steps.visit import Correction
from pipecat_unmute.values import evidence
from pipecat_unmute.values.evidence import Part
from pipecat_unmute.values.mentions import Mention, Mentions
from pipecat_unmute.values.utterance import Utterance


def on_words(scene: Scene, turns: int) -> Sequence[Decision]:
    """What the caller's last turns do to their earlier answers."""
    if not turns:
        return []
    return _taken_back(scene, turns) or ([Continue(turns)] if _goes_on(scene, turns) else [])


def _taken_back(scene: Scene, turns: int) -> list[Reopen]:
    """Reopen the steps whose answers the caller's last turns plainly take back."""
    step = scene.visit.step
    # A look-up that is running makes nothing final, so the caller can still change its input.
    if step is None or (scene.closing_call and step.acts) or not scene.route.earlier(step):
        return []
    said = _last_words(scene, turns)
    if not _may_object(scene, said.utterance):
        return []
    reopened = []
    for earlier, name, value in _earlier_answers(scene, step):
        parts = weighing.parts_of(scene, name, value)
        if any(_is_plainly_taken_back(scene, name, part, said) for part in parts):
            new = _new_value(scene, name, value, said)
            reopened.append(Reopen(earlier, Correction({} if new is None else {name: new})))
    return reopened


def may_be_missed(scene: Scene) -> bool:
    """Whether the last words could take back an answer that code has not put its finger on."""
    return not scene.must_go_back and is_possible(scene)


def is_possible(scene: Scene) -> bool:
    """Whether the last words could take back an answer, so that a check may name its step."""
    step = scene.visit.step
    if step is None or not scene.visit.turns:
        return False
    answers = {name: value for _, name, value in _earlier_answers(scene, step)}
    return bool(answers) and (_is_vague_change(scene, step) or _is_hinted(scene, answers))


def named_by_check(scene: Scene, verdict: Verdict) -> list[Reopen]:
    """Reopen the steps that a `not_yet` named, as far as the caller's words bear it out."""
    step = scene.visit.step
    if step is None or isinstance(verdict, str) or verdict.name != "not_yet":
        return []
    chosen = scene.route.steps_named(step, verdict.arguments.get("steps"))
    if isinstance(chosen, str):
        return []
    backed = [earlier for earlier in chosen if _is_hinted(scene, scene.route.answers(earlier))]
    if not backed and not scene.must_go_back and _is_vague_change(scene, step):
        # A model that names several steps is guessing. Code would have seen a new day or number.
        backed = [s for s in chosen if len(chosen) == 1 or _takes(scene, s.variables, "text")]
    return [Reopen(earlier, Correction({})) for earlier in backed]


def _goes_on(scene: Scene, turns: int) -> bool:
    """Whether the words may be the rest of the last step's answer, as "dot uk" is of an address.

    The caller began them before anything else played, so they answer no later question.
    """
    last = scene.just_saved.step if scene.just_saved else None
    said = _last_words(scene, turns)
    words = said.utterance
    if last is None or scene.visit.is_answered or words.has("farewell"):
        return False
    if _mentions_for(scene, last, said):
        return True
    is_next_answer = scene.visit.step and _mentions_for(scene, scene.visit.step, said)
    if is_next_answer or not words.unknown:
        return False
    kinds = {part.kind for part in _samples(scene, last.variables)}
    if kinds & {"date", "time", "number"} and (said.numbers or said.calendar_words()):
        return True
    return not kinds <= {"date", "time", "number", "choice", "yes_no"}


def _last_words(scene: Scene, turns: int = 1) -> Mentions:
    """A side question takes nothing back, and must not hide a correction beside it."""
    return scene.hearing.without_questions(scene.hearing.latest(turns))


def _earlier_answers(scene: Scene, step: Step) -> Iterator[tuple[Step, str, Any]]:
    inputs = scene.ledger.store.inputs()
    for earlier in scene.route.earlier(step):
        if not scene.route.acted_on(earlier):
            for name in sorted((earlier.variables & inputs.keys()) - scene.hearing.from_tools):
                yield earlier, name, inputs[name]


def _is_at_read_back(scene: Scene) -> bool:
    """Whether the caller's words are about their earlier answers, having heard those back."""
    if _found_nothing(scene):
        # After "Seven is full, but eight is free", the words "8 pm, then" change the time.
        return True
    pending = scene.visit.read_back
    return pending is not None and (pending.proposal is None or pending.is_of_early_values)


def _found_nothing(scene: Scene) -> bool:
    return scene.step.is_look_up and scene.visit.last_tool_failed


def _may_object(scene: Scene, said: Utterance) -> bool:
    if _is_at_read_back(scene):
        return said.stance != "yes"
    return said.has("change", "no", "negation", "exclusion")


def _is_plainly_taken_back(scene: Scene, name: str, part: Part, said: Mentions) -> bool:
    standing = evidence.standing_of(part, said, scene.reader)
    if standing == "wanted":
        return False
    if standing == "ruled_out" and _is_withdrawn(scene, name, part, said):
        return True
    return _is_called_wrong(scene, name, said) or _is_replaced(scene, name, part, said)


def _is_withdrawn(scene: Scene, name: str, part: Part, said: Mentions) -> bool:
    """Whether words that rule a value out are about the earlier answer: "I never said Tuesday"."""
    if part.kind not in ("date", "time"):
        return _objects(scene, said) and not _takes_free_text(scene)
    # "I can't do Friday morning" keeps Friday.
    parts_of_day = scene.reader.language.words.time_words
    if part.kind == "date" and any(word.text in parts_of_day for word in said.utterance.unknown):
        return False
    is_short = _other_words(said.utterance, evidence.mentions_like(part, said)) <= 1
    return _objects(scene, said) or (is_short and _is_only_one_of_its_kind(scene, name, part))


def _is_called_wrong(scene: Scene, name: str, said: Mentions) -> bool:
    """Whether the words name the field to change: "Wrong day", or "The day" at a read-back."""
    words = said.utterance
    spans = _names_of(name, said)
    beside_name = (words.words[index] for span in spans for index in words.clause_of(span[0]))
    is_changed = any("change" in word.kinds for word in beside_name)
    if _is_at_read_back(scene):
        return is_changed or (bool(spans) and not words.has("yes", "okay"))
    return is_changed and name not in scene.step.variables


def _is_replaced(scene: Scene, name: str, part: Part, said: Mentions) -> bool:
    """Whether the words give another value that only this field could take."""
    rivals = evidence.wanted_like(part, said)
    if not (rivals and _objects(scene, said) and _is_only_one_of_its_kind(scene, name, part)):
        return False
    if part.kind == "date" and all(scene.reader.today in m.readings for m in rivals):
        # "No, that's all I need today" asks for no day.
        is_alone = not (_other_words(said.utterance, rivals) or said.utterance.has("farewell"))
        return is_alone or said.utterance.has("change")
    if part.kind == "time" and not said.clock_times:
        # In "No, make it 4" the number is an hour only if nothing else could take it.
        return not (_takes_free_text(scene) or _takes(scene, _variables(scene), "number"))
    if part.kind == "number" and said.times and _found_nothing(scene):
        # "Eight, then" is more likely an hour that was just offered than a larger party.
        return False
    # A number can be part of anything: "No, it's 12 Oak Street".
    is_in_a_text = _takes_free_text(scene) or _other_words(said.utterance, rivals) > 1
    return not (part.kind == "number" and is_in_a_text)


def _objects(scene: Scene, said: Mentions) -> bool:
    return _is_at_read_back(scene) or said.utterance.has("change", "no")


def _takes_free_text(scene: Scene) -> bool:
    """Whether the open step takes any words as its answer.

    To "What is wrong?", the words "Sorry, my phone won't charge" take nothing back.
    """
    return not _is_at_read_back(scene) and _takes(scene, scene.step.variables, "text")


def _new_value(scene: Scene, name: str, old: Any, said: Mentions) -> Any:
    """The value that the words put in an old one's place, if there is no doubt about it."""
    parts = weighing.parts_of(scene, name, old)
    if len(parts) != 1 or isinstance(old, list | dict):
        return None
    readings = [r for mention in evidence.wanted_like(parts[0], said) for r in mention.readings]
    if len(readings) != 1 or not _is_only_one_of_its_kind(scene, name, parts[0]):
        return None
    return evidence.as_json(readings[0])


def _is_hinted(scene: Scene, answers: Json) -> bool:
    """Whether the last words speak of an earlier answer in a way that could take it back."""
    step = scene.step
    said = _last_words(scene)
    objects = _may_object(scene, said.utterance)
    for name, value in answers.items():
        if objects and _names_of(name, said):
            return True
        for part in weighing.parts_of(scene, name, value):
            if part.kind == "text" and not said.utterance.has("no", "negation", "exclusion"):
                # A text has no rivals, and is slow to look for.
                continue
            standing = evidence.standing_of(part, said, scene.reader)
            may_answer_open_step = not step.rules and _takes(scene, step.variables, part.kind)
            has_rival = standing != "wanted" and evidence.wanted_like(part, said)
            if standing == "ruled_out" or (has_rival and (objects or not may_answer_open_step)):
                return True
    return False


def _is_vague_change(scene: Scene, step: Step) -> bool:
    """Whether the last words correct something, and it is not just the open step's answer."""
    said = _last_words(scene)
    words = said.utterance
    own = [] if step.rules else _mentions_for(scene, step, said)
    if own and not _other_words(words, own):
        return False
    says_no_and_more = words.has("no") and words.unknown and not words.has("negation", "doubt")
    # "Sorry" is neutral too: it corrects something only when more follows.
    changes = (word for word in words.words if "change" in word.kinds)
    says_change = any(words.unknown or "neutral" not in word.kinds for word in changes)
    return says_change or bool(says_no_and_more)


def _mentions_for(scene: Scene, step: Step, said: Mentions) -> list[Mention]:
    samples = _samples(scene, step.variables)
    return [mention for part in samples for mention in evidence.mentions_like(part, said)]


def _is_only_one_of_its_kind(scene: Scene, name: str, part: Part) -> bool:
    """Whether a new day, say, could only be meant for this field."""
    step = scene.step
    fields = scene.plan.fields
    others = _variables(scene) - {name}
    if part.kind == "choice":
        samples = _samples(scene, others)
        return all(set(sample.options).isdisjoint(part.options) for sample in samples)
    # A parameter that is no field could be of any kind.
    has_unknown = any(p.keys() - fields.keys() for p in step.parameters.values())
    return not (has_unknown and part.kind == "number") and not _takes(scene, others, part.kind)


def _variables(scene: Scene) -> set[str]:
    """The fields that the current task collects."""
    return {name for other in scene.plan.steps[scene.step.task] for name in other.variables}


def _names_of(name: str, said: Mentions) -> list[range]:
    """Where the words name a field. One called "at" or "to" is never named."""
    words = said.utterance.words
    return [span for span in said.spans_of(name) if not all(words[index].kinds for index in span)]


def _takes(scene: Scene, names: Iterable[str], kind: str) -> bool:
    return any(part.kind == kind for part in _samples(scene, names))


def _samples(scene: Scene, names: Iterable[str]) -> Iterator[Part]:
    """A part of each kind that these fields can hold."""
    for name in names:
        yield from evidence.kinds_of(scene.plan.fields[name])


def _other_words(said: Utterance, mentions: list[Mention]) -> int:
    """How many unknown words are outside some mentions."""
    inside = {index for mention in mentions for index in mention.span}
    return sum(not word.kinds for index, word in enumerate(said.words) if index not in inside)
