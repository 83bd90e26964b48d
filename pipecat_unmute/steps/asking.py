"""Steps that need no model: code asks the question, and takes a plain answer."""

from datetime import date

from pipecat_unmute.model import Json
from pipecat_unmute.steps import read_back
from pipecat_unmute.steps.decisions import AskQuestion, Decision
from pipecat_unmute.steps.scene import Scene
from pipecat_unmute.steps.states import QuestionState
from pipecat_unmute.steps.visit import Proposal
from pipecat_unmute.values import evidence
from pipecat_unmute.values.evidence import Part
from pipecat_unmute.values.mentions import Mentions
from pipecat_unmute.values.plain import Question, part_asked_for, plain_value

_DAYS_IN_A_WEEK = 7


def question(scene: Scene) -> list[Decision]:
    """What code can ask in the open step: its `ask`, or whether what the caller gave is right."""
    step = scene.step
    if scene.route.is_done(step):
        return read_back.of_early_values(scene)
    if not step.spec.ask or scene.visit.results:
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
    schema = scene.plan.fields[name]
    part = part_asked_for(schema)
    if part is None or visit.question is QuestionState.UNASKED:
        return None
    if part.kind == "yes_no" and visit.question is not QuestionState.STANDS:
        return None
    line = scene.hearing.understand(scene.fill_line(step.spec.ask))
    rivals = _rivals(scene, name, part)
    value = plain_value(Question(line, name, schema, has_rival=bool(rivals)), said)
    if value is None or {name: value} in visit.declined:
        return None
    if part.kind == "date" and _may_mean_another_day(scene, said, value, rivals):
        return None
    return {name: value} if scene.route.fits(step, {name: value}) else None


def _rivals(scene: Scene, name: str, part: Part) -> set[str]:
    """The task's other fields of the same kind."""
    fields = scene.plan.fields
    others = {other for step in scene.plan.steps[scene.step.task] for other in step.variables}
    kinds = {other: {p.kind for p in evidence.kinds_of(fields[other])} for other in others - {name}}
    return {other for other in kinds if part.kind in kinds[other]}


def _may_mean_another_day(scene: Scene, said: Mentions, value: str, rivals: set[str]) -> bool:
    """Code reads "Friday" from today, which may be wrong after "next week" or a check-in."""
    day = date.fromisoformat(value)
    inputs = scene.ledger.store.inputs()
    others = [str(inputs[name]) for name in rivals if name in inputs]
    # A month's name places the day, whatever was said before.
    if said.names_a_period:
        return False
    # ISO dates sort as text.
    if any(other >= value for other in others):
        return True
    today = scene.reader.today
    for exchange in scene.hearing.exchanges():
        for earlier in (exchange.line, exchange.answer):
            if earlier is said:
                continue
            days = {reading for mention in earlier.dates() for reading in mention.readings}
            unexplained = {other for other in days - {day} if other.isoformat() not in others}
            if any(abs(other - today).days >= _DAYS_IN_A_WEEK for other in unexplained):
                return True
            if earlier.names_a_period and not days:
                return True
    return False
