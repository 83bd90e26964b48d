"""Steps that need no model: code asks the question, and takes a plain answer."""

import re
from datetime import date

from pipecat_unmute import limits
from pipecat_unmute.model import Json
from pipecat_unmute.steps import read_back, weighing
from pipecat_unmute.steps.decisions import AskQuestion, Decision
from pipecat_unmute.steps.scene import Scene
from pipecat_unmute.steps.states import QuestionState
from pipecat_unmute.steps.visit import Proposal
from pipecat_unmute.values import choosing, evidence
from pipecat_unmute.values.evidence import Kind
from pipecat_unmute.values.mentions import Mentions
from pipecat_unmute.values.plain import Question, part_asked_for, plain_value

_DAYS_IN_A_WEEK = 7
_ONLY_ASKING = frozenset({"neutral", "question", "request"})


def question(scene: Scene) -> list[Decision]:
    """What code can ask in the open step: its `ask`, or whether what the caller gave is right."""
    step = scene.step
    if scene.route.is_done(step):
        return read_back.of_early_values(scene)
    if not step.spec.ask or (scene.visit.results and not step.spec.keypad):
        return []
    hold = scene.record.hold
    if hold and not hold.answered and not scene.plan.secrets_in(hold.values):
        return read_back.of_values(scene, Proposal(hold.values, "finish"))
    return [AskQuestion()]


def plain_answer(scene: Scene) -> Json | None:
    """The step's value, if that is all that the caller has said since the agent last spoke."""
    if not scene.visit.is_answered or scene.must_go_back:
        return None
    turns = min(scene.hearing.turns_since_agent_spoke(), scene.visit.turns)
    return plain_answer_in(scene, scene.hearing.latest(turns))


def plain_answer_in(scene: Scene, said: Mentions) -> Json | None:
    """The step's value, if these words are plainly that and it fits the state."""
    visit = scene.visit
    step = visit.step
    if not (step and step.spec.ask) or step.spec.instructions or step.tools:
        return None
    if len(step.assigns) != 1 or scene.route.is_done(step):
        return None
    (name,) = step.variables
    if visit.question is QuestionState.UNASKED:
        return None
    if step.choices:
        return _plain_choice(scene, name, said)
    schema = scene.plan.fields[name]
    part = part_asked_for(schema)
    if part is None:
        return None
    line = scene.hearing.understand(scene.fill_line(step.spec.ask))
    # After other words a yes may be a yes to those, even if they ask nothing.
    is_talked_over = visit.question is QuestionState.TALKED_OVER
    if is_talked_over and (part.kind == "yes_no" or _asks_something_else(scene, line)):
        return None
    others = _kinds_of_other_fields(scene, name)
    asked = Question(line, name, schema, other_kinds=frozenset().union(*others.values()))
    value = plain_value(asked, said)
    if value is None or {name: value} in visit.declined:
        return None
    rivals = {other for other, kinds in others.items() if part.kind in kinds}
    if part.kind == "date" and _may_mean_another_day(scene, said, value, rivals):
        return None
    return {name: value} if scene.route.fits(step, {name: value}) else None


def _plain_choice(scene: Scene, name: str, said: Mentions) -> Json | None:
    found = weighing.picked(scene, name, said)
    if not (found and choosing.is_all_of(found, said)) or "items" in scene.plan.fields[name]:
        return None
    values = {name: found.value}
    is_answer = scene.visit.question is QuestionState.STANDS and values not in scene.visit.declined
    return values if is_answer and scene.route.fits(scene.step, values) else None


def _asks_something_else(scene: Scene, ask: Mentions) -> bool:
    """Whether the agent's last words hold a question with a word that the step's does not have."""
    own_words = {word.text for word in ask.utterance.words}
    for sentence in re.split(r"(?<=[.!?])\s+", _last_line(scene)):
        utterance = scene.hearing.understand(sentence).utterance
        new_words = (word for word in utterance.words if word.text not in own_words)
        if utterance.asks and any(not word.kinds & _ONLY_ASKING for word in new_words):
            return True
    return False


def _last_line(scene: Scene) -> str:
    """What the agent last said. An apology leaves the question before it open."""
    speech = scene.transcript.latest_speech(limits.CHECK_MESSAGES)
    lines = (text for role, text in reversed(speech) if role == "assistant")
    return next((line for line in lines if line != scene.apologies.general), "")


def _kinds_of_other_fields(scene: Scene, name: str) -> dict[str, set[Kind]]:
    return {
        other: {part.kind for part in evidence.kinds_of(schema)}
        for other, schema in scene.plan.fields.items()
        if other != name
    }


def _may_mean_another_day(scene: Scene, said: Mentions, value: str, rivals: set[str]) -> bool:
    """Code reads "Friday" from today, which may be wrong after "next week" or a check-in."""
    day = date.fromisoformat(value)
    inputs = scene.ledger.store.inputs()
    others = [str(inputs[name]) for name in rivals if inputs.get(name)]
    # ISO dates sort as text.
    if any(other >= value for other in others):
        return True
    # A month's name places the day, whatever was said before.
    if said.names_a_period:
        return False
    today = scene.reader.today
    # Once days have been offered, "the second" may pick one of them.
    may_pick = not said.calendar_words()
    for exchange in scene.hearing.exchanges():
        for earlier in (exchange.line, exchange.answer):
            if earlier is said:
                continue
            days = {reading for mention in earlier.dates() for reading in mention.readings}
            unexplained = {other for other in days - {day} if other.isoformat() not in others}
            if any(may_pick or abs(other - today).days >= _DAYS_IN_A_WEEK for other in unexplained):
                return True
            if earlier.names_a_period and not days:
                return True
    return False
