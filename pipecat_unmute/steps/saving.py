"""The one way to a save. The model proposes values, and `submit` decides what becomes of them."""

from dataclasses import dataclass, replace
from typing import Literal

from pipecat_unmute.errors import InvalidValue
from pipecat_unmute.events import Dropped, Source
from pipecat_unmute.model import Json
from pipecat_unmute.steps import weighing, wording
from pipecat_unmute.steps.plan import Step
from pipecat_unmute.steps.scene import Scene
from pipecat_unmute.steps.visit import Proposal
from pipecat_unmute.steps.weighing import Backing
from pipecat_unmute.values.schema import is_secret

Outcome = Literal["saved", "early", "untold", "unproven"]


@dataclass(frozen=True, repr=False)
class _Weighed:
    """A proposal's values, sorted by how far they can be trusted.

    Attributes:
        unproven: Those that nobody was heard to give.
        disputed: Those that rest on the caller's words, and that they must still agree to.
    """

    values: Json
    backings: dict[str, Backing]
    unproven: set[str]
    disputed: set[str]

    @property
    def doubtful(self) -> set[str]:
        return self.unproven | self.disputed


def submit(scene: Scene, proposal: Proposal, *, ends_step: bool = True) -> tuple[Outcome, Proposal]:
    """Save, hold or set aside the current step's values. Only this function confirms one.

    Returns:
        What happened, and the proposal as it stands after code put right what it could.
        `early` and `untold` values are held. `unproven` ones are for the caller to agree to:
        they are those that the returned proposal does not vouch for.

    Raises:
        InvalidValue: The values are refused, and none is saved.
    """
    visit, step = scene.visit, scene.visit.step
    assert step
    scene.route.check(step, proposal.values)
    is_live = not scene.ended and proposal.source != "tool"
    is_early = is_live and not visit.spoke and not proposal.is_correction
    if is_early and not step.tools:
        _hold_early(scene, step, proposal.values)
        return "early", proposal

    weighed = _weighed(scene, step, proposal)
    vouched = weighed.values.keys() - weighed.doubtful
    proposal = replace(proposal, values=weighed.values, vouched=vouched)
    # A step with tools can end before the caller speaks, on what those returned.
    if is_early and not (visit.results and {*weighed.backings.values()} <= {"tool"}):
        return "early", proposal
    if is_live and visit.told < visit.returned and not scene.turn.finish_only:
        _set_aside(scene, step, weighed)
        return "untold", proposal
    if _needs_the_caller(scene, step, weighed, proposal.source):
        _set_aside(scene, step, weighed)
        if secret := [name for name in weighed.unproven if is_secret(scene.plan.fields[name])]:
            raise InvalidValue(wording.SAY_AGAIN.format(name=secret[0]))
        return "unproven", proposal
    _save(scene, step, weighed, proposal.source, ends_step=ends_step)
    return "saved", proposal


def _save(scene: Scene, step: Step, weighed: _Weighed, source: Source, *, ends_step: bool) -> None:
    values, confirmed = weighed.values, set[str]()
    scene.visit.unproven = {}
    if scene.ended:
        # No read-back will come, so an optional value with no evidence is left out.
        scene.visit.unproven = _pick(values, weighed.unproven)
        values = _pick(values, values.keys() - weighed.unproven)
        source = "call_end"
    elif scene.visit.spoke or source == "tool":
        confirmed = values.keys() - weighed.doubtful - scene.plan.inferred
    scene.route.save(
        step, values, source, confirmed=confirmed, provisional=weighed.unproven, ends_step=ends_step
    )
    for name, value in values.items():
        scene.hearing.note_saved(name, value, by_a_tool=weighed.backings.get(name) == "tool")


def _set_aside(scene: Scene, step: Step, weighed: _Weighed) -> None:
    """A hang-up saves what is held, so values that lack evidence are only noted."""
    scene.visit.unproven = weighed.values if weighed.unproven else {}
    if not weighed.unproven:
        scene.route.hold(step, weighed.values)


def _hold_early(scene: Scene, step: Step, values: Json) -> None:
    backings = weighing.weigh(scene, step, values, "finish")
    if scene.caller.has_spoken and "ruled_out" not in backings.values():
        scene.route.hold(step, values)


def _needs_the_caller(scene: Scene, step: Step, weighed: _Weighed, source: Source) -> bool:
    """Whether the values cannot be saved, even unconfirmed, until the caller agrees to them."""
    if scene.ended:
        return not _required(step).isdisjoint(weighed.unproven)
    # A check's guess is often wrong, and going on would skip the step's own question.
    if weighed.unproven and (source == "check" or weighing.is_aside(scene)):
        return True
    return any(
        is_secret(scene.plan.fields[name]) or not scene.route.will_read_back(step, name)
        for name in weighed.doubtful
    )


def _weighed(scene: Scene, step: Step, proposal: Proposal) -> _Weighed:
    """Put the caller's plain value in place of a wrong one, and leave out what they refused."""
    values = dict(proposal.values)
    unvouched = _pick(values, values.keys() - {*proposal.vouched})
    backings = weighing.weigh(scene, step, unvouched, proposal.source) if unvouched else {}
    left_out = {}
    for name, backing in [*backings.items()]:
        if backing in ("caller", "tool"):
            continue
        heard = weighing.heard_instead(scene, name, values[name])
        is_unwanted = backing == "ruled_out" or {name: values[name]} in scene.visit.declined
        is_new = heard is not None and heard not in values.values()
        if is_new and scene.route.fits(step, {name: heard}):
            left_out[name] = values[name]
            values[name] = heard
            backings[name] = "caller"
        elif is_unwanted and name in _required(step):
            scene.visit.unproven = proposal.values
            raise InvalidValue(wording.RULED_OUT.format(name=name))
        elif is_unwanted:
            left_out[name] = values.pop(name)
            del backings[name]
    if left_out:
        scene.state.emit(Dropped(step.name, left_out, "no_evidence"))
    unproven = {name for name in backings if backings[name] == "missing"}
    disputed = {name for name in backings if backings[name] == "partly" or name in left_out}
    if proposal.is_correction:
        disputed = values.keys() - step.inferred
    return _Weighed(values, backings, unproven, disputed)


def _required(step: Step) -> set[str]:
    return {assign.variable for assign in step.spec.assigns if not assign.optional}


def _pick(values: Json, names: set[str]) -> Json:
    return {name: value for name, value in values.items() if name in names}
