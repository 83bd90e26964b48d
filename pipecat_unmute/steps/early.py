"""Values that the model gives for steps that are not open: which are taken, and which last."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from pipecat_unmute import limits
from pipecat_unmute.errors import InvalidValue
from pipecat_unmute.events import Dropped, Source
from pipecat_unmute.model import Json, ToolCall
from pipecat_unmute.steps import weighing
from pipecat_unmute.steps.decisions import (
    Decision,
    ForgetOffers,
    HoldEarly,
    PassOver,
    Reopen,
    StartTask,
)
from pipecat_unmute.steps.extras import Extra
from pipecat_unmute.steps.plan import Step, bounded
from pipecat_unmute.steps.scene import Scene
from pipecat_unmute.steps.visit import Correction
from pipecat_unmute.values import evidence
from pipecat_unmute.values.evidence import Exchange, Part
from pipecat_unmute.values.language import squash
from pipecat_unmute.values.spoken import is_absent, property_named
from pipecat_unmute.values.store import only


class Unreadable(NamedTuple):
    """A value that does not fit its field, and the reason in words for the model."""

    step: Step
    dropped: Dropped
    reason: str


def start_task(scene: Scene, call: ToolCall, source: Source) -> list[Decision]:
    """Start a task, with what the caller has told the main agent."""
    # Older words were about something else, such as the last order.
    exchanges = weighing.exchanges_for(scene, source)[-max(scene.visit.turns, 1) :]
    extras = scene.extras.at_start(call.name)
    return [*take(scene, call.arguments, extras, exchanges), StartTask(call.name)]


def from_finish(scene: Scene, call: ToolCall, source: Source) -> list[Decision]:
    """Take the other steps' values out of a `finish`, whatever becomes of its own."""
    return [*_corrections_in(scene, call, source), *later_values(scene, call, source)]


def later_values(scene: Scene, call: ToolCall, source: Source) -> list[Decision]:
    """Hold what a call gives for the steps after the open one."""
    extras = scene.extras.after(scene.step)
    given = _arguments_for(call.arguments, extras)
    if not given:
        return []
    taken = take(scene, call.arguments, extras, weighing.exchanges_for(scene, source))
    return [ForgetOffers(given.values()), *taken]


def take(
    scene: Scene,
    arguments: Mapping[str, Any],
    extras: Mapping[str, Extra],
    exchanges: list[Exchange],
) -> list[Decision]:
    """Hold the values that the caller said. For a step that is done, they are a correction."""
    given, unreadable = read(scene, arguments, extras)
    decisions: list[Decision] = [PassOver(failure.dropped) for failure in unreadable]
    others = _other_values(scene, arguments, extras)
    for step, values in given.items():
        is_done = scene.route.is_done(step)
        # A model repeats what it knows, which is no news.
        known = scene.route.answers(step) if is_done else scene.record.early.get(step.key, {})
        new = {name: value for name, value in values.items() if known.get(name) != value}
        if is_done and scene.route.acted_on(step):
            new = {}
        said = _said(scene, step, new, others, exchanges[-1:] if is_done else exchanges)
        if unsaid := only(new, new.keys() - said.keys()):
            decisions.append(PassOver(Dropped(step.name, unsaid, "no_evidence")))
            if not is_done:
                said |= _heard_instead(scene, unsaid, others | said)
        others |= said
        if said and (is_done or scene.route.is_rerun(step)):
            if not scene.route.repeats_old_answer(step, said):
                decisions.append(Reopen(step, Correction(said, by_model=True)))
        elif said:
            decisions.append(HoldEarly(step, said))
    return decisions


def read(
    scene: Scene, arguments: Mapping[str, Any], extras: Mapping[str, Extra]
) -> tuple[dict[Step, Json], list[Unreadable]]:
    """The clean values among a call's arguments, by step, and those that cannot be read."""
    given: dict[Step, Json] = {}
    unreadable = []
    for name, key in _arguments_for(arguments, extras).items():
        step = extras[name].step
        variable = extras[name].assign.variable
        value = None
        try:
            value = bounded(name, arguments[key])
            if step.choices and scene.route.saved_by(step):
                # "No, the first one" goes by the list that its step has read out.
                lines = [exchange.line for exchange in scene.hearing.exchanges()]
                value = scene.route.choices.resolved(step, {name: value}, lines)[name]
            value = scene.reader.read(name, value, scene.plan.fields[variable])
        except InvalidValue as error:
            dropped = Dropped(step.name, {variable: value}, "invalid")
            unreadable.append(Unreadable(step, dropped, str(error)))
            continue
        if not is_absent(value) and value not in ([], {}):
            given[step] = given.get(step, {}) | {variable: value}
    return given, unreadable


def can_pass(scene: Scene, step: Step) -> bool:
    """Whether a step that has its values need not run."""
    return scene.extras.is_shown(step) and not step.spec.announce


def is_taken_back(scene: Scene, values: Json) -> bool:
    """Whether the caller has since ruled out one of these values, or asked for another."""
    exchanges = scene.hearing.exchanges()
    known = scene.ledger.store.inputs() | _all_early(scene) | values
    explained = [part.value for part in _parts(scene, known)]
    for part in _parts(scene, values):
        relevant = [exchange for exchange in exchanges if _may_bear_on(scene, part, exchange)]
        finding = evidence.find(part, relevant, scene.reader, explained=explained)
        if finding in ("ruled_out", "replaced"):
            return True
    return False


def _corrections_in(scene: Scene, call: ToolCall, source: Source) -> list[Reopen]:
    """To "Dana, and make it Friday", a model may put the new day in the name's `finish`."""
    earlier = scene.route.earlier(scene.step)[-limits.NEARBY_STEPS :]
    if scene.step.loop and not scene.hearing.latest().utterance.has("change", "no", "negation"):
        # In "Yes, a salad too", the salad is the next item, and must not replace this one.
        earlier = [step for step in earlier if step.loop is not scene.step.loop]
    own = scene.step.finish.parameters["properties"]
    extras = scene.extras.of_steps(step for step in earlier if scene.route.saved_by(step))
    extras = {name: extra for name, extra in extras.items() if name not in own}
    if not _arguments_for(call.arguments, extras):
        return []
    taken = take(scene, call.arguments, extras, weighing.exchanges_for(scene, source))
    return [decision for decision in taken if isinstance(decision, Reopen)]


def _may_bear_on(scene: Scene, part: Part, exchange: Exchange) -> bool:
    """A number is often part of another answer, so it takes an objection to replace one."""
    said = exchange.answer
    if part.kind != "number" or said.utterance.has("no", "change", "negation"):
        return True
    return evidence.standing_of(part, said, scene.reader) is not None


def _said(scene: Scene, step: Step, values: Json, others: Json, exchanges: list[Exchange]) -> Json:
    """The values that are in the caller's words. Inferred ones only go along with those."""
    # "Yes, I'd like to book" is no yes to the "today" of "How can I help you today?".
    own_words = weighing.without_lines(scene, exchanges)
    said = {
        name: value
        for name, value in values.items()
        if name not in step.inferred
        and not _copies_another(scene, name, value, others)
        and weighing.backing_of(scene, name, others | values, own_words) in ("caller", "partly")
    }
    return said | only(values, step.inferred) if said else {}


def _heard_instead(scene: Scene, wrong: Json, others: Json) -> Json:
    """Small models get dates wrong, so the caller's own is taken if only this field could be it."""
    found = {}
    for name, value in wrong.items():
        heard = weighing.heard_instead(scene, name, value, is_wrong=True)
        if heard is not None and not _copies_another(scene, name, heard, others):
            found[name] = heard
    return {name: value for name, value in found.items() if not scene.plan.has_rival(name)}


def _copies_another(scene: Scene, name: str, value: Any, others: Json) -> bool:
    """A weak model fills every argument with what it has, so one "Friday" backs one field."""
    rest = [*_parts(scene, only(others, others.keys() - {name}))]
    return all(_is_among(scene, part, rest) for part in _parts(scene, {name: value}))


def _is_among(scene: Scene, part: Part, others: list[Part]) -> bool:
    """Whether a part is one of the others, or only words for them, as "Tuesday the 12th" is."""
    if any(squash(str(part.value)) == squash(str(other.value)) for other in others):
        return True
    if part.kind != "text":
        return False
    text = scene.hearing.understand(part.value)
    mentions = ((other, m) for other in others for m in evidence.mentions_like(other, text))
    theirs = {index for other, m in mentions if other.value in m.readings for index in m.span}
    words = enumerate(text.utterance.words)
    return bool(theirs) and all(index in theirs or word.kinds for index, word in words)


def _other_values(scene: Scene, arguments: Mapping[str, Any], extras: Mapping[str, Extra]) -> Json:
    """What the caller's words are already known to mean."""
    step = scene.visit.step
    if step is None:
        return {}
    answers: Json = {}
    for earlier in scene.route.earlier(step):
        answers |= only(scene.ledger.store.inputs(), scene.route.saved_by(earlier))
    own = scene.extras.of_steps([step])
    given, _ = read(scene, arguments, only(own, own.keys() - extras.keys()))
    return answers | _all_early(scene) | given.get(step, {})


def _all_early(scene: Scene) -> Json:
    return {name: v for values in scene.record.early.values() for name, v in values.items()}


def _parts(scene: Scene, values: Json) -> Iterator[Part]:
    for name, value in values.items():
        yield from weighing.parts_of(scene, name, value)


def _arguments_for(arguments: Mapping[str, Any], extras: Mapping[str, Extra]) -> dict[str, str]:
    """The key under which the model gave each extra, in the order of the steps."""
    schemas = {name: extra.schema for name, extra in extras.items()}
    keys = {
        property_named(str(key), schemas): key
        for key, value in arguments.items()
        if not is_absent(value)
    }
    return {name: keys[name] for name in extras if name in keys}
