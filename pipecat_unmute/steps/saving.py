"""The one way to a save. The model proposes values, and `submit` decides what becomes of them."""

from dataclasses import replace
from typing import Literal

from pipecat_unmute.events import Dropped
from pipecat_unmute.models.protocol import Json
from pipecat_unmute.steps import weighing, wording
from pipecat_unmute.steps.plan import Step
from pipecat_unmute.steps.scene import Scene
from pipecat_unmute.steps.visit import Proposal
from pipecat_unmute.steps.weighing import Backing
from pipecat_unmute.values.schema import is_secret
from pipecat_unmute.values.spoken import InvalidValue

Outcome = Literal["saved", "early", "untold", "unproven"]


def submit(scene: Scene, proposal: Proposal, *, ends_step: bool = True) -> tuple[Outcome, Proposal]:
    """Save, hold or set aside the current step's values. Only this function confirms one.

    Returns:
        What happened, and the proposal as it stands after code put right what it could.
        `early` and `untold` values are held. `unproven` ones are for the caller to agree to:
        they are those that the returned proposal does not vouch for.

    Raises:
        InvalidValue: The values are refused, and nothing has changed.
    """
    visit, route, step = scene.visit, scene.route, scene.visit.step
    assert step
    route.check(step, proposal.values)
    is_live = not scene.ended and proposal.source != "tool"
    if is_live and not visit.spoke and not step.tools and not proposal.is_correction:
        if scene.caller.has_spoken:
            route.hold(step, _not_ruled_out(scene, step, proposal.values))
        return "early", proposal

    values, backings = _weighed(scene, step, proposal)
    unproven = {name for name in backings if backings[name] == "missing"}
    # What code heard in place of the model's value is the caller's, but the two disagree.
    disputed = {name for name in values if values[name] != proposal.values[name]}
    disputed |= {name for name in backings if backings[name] == "partly"}
    if proposal.is_correction:
        disputed = values.keys() - step.inferred
    proposal = replace(proposal, values=values, vouched=values.keys() - unproven - disputed)

    is_the_tools = visit.results and all(backing == "tool" for backing in backings.values())
    if is_live and not visit.spoke and step.tools and not is_the_tools:
        return "early", proposal
    if is_live and visit.told < visit.returned and not scene.turn.finish_only:
        visit.unproven = _pick(values, unproven)
        route.hold(step, {} if unproven else values)
        return "untold", proposal
    if scene.ended:
        if not _required(step).isdisjoint(unproven):
            visit.unproven = values
            return "unproven", proposal
        visit.unproven = _pick(values, unproven)
        values = _pick(values, values.keys() - unproven)
    elif (unproven or disputed) and not _can_go_on(scene, step, proposal, backings):
        if secret := [name for name in unproven if is_secret(scene.plan.fields[name])]:
            raise InvalidValue(wording.SAY_AGAIN.format(name=secret[0]))
        visit.unproven = values if unproven else {}
        route.hold(step, {} if unproven else values)
        return "unproven", proposal
    else:
        visit.unproven = {}

    can_confirm = not scene.ended and (visit.spoke or proposal.source == "tool")
    confirmed = {*proposal.vouched} - scene.plan.inferred if can_confirm else set()
    source = "call_end" if scene.ended else proposal.source
    route.save(step, values, source, confirmed=confirmed, provisional=unproven, ends_step=ends_step)
    scene.hearing.from_tools -= values.keys()
    scene.hearing.from_tools |= {
        name for name in values if backings.get(name) == "tool" and _is_a_figure(values[name])
    }
    return "saved", proposal


def _weighed(scene: Scene, step: Step, proposal: Proposal) -> tuple[Json, dict[str, Backing]]:
    """The values that are left to save, and what backs those that nothing vouches for."""
    values = dict(proposal.values)
    unvouched = _pick(values, values.keys() - {*proposal.vouched})
    backings = weighing.weigh(scene, step, unvouched, proposal.source) if unvouched else {}
    left_out = {}
    for name, backing in [*backings.items()]:
        if backing in ("caller", "tool"):
            continue
        heard = weighing.heard_instead(scene, name, values[name])
        is_unwanted = backing == "ruled_out" or {name: values[name]} in scene.visit.declined
        if heard is not None and heard not in values.values() and _fits(scene, step, name, heard):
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
    return values, backings


def _can_go_on(scene: Scene, step: Step, proposal: Proposal, backings: dict[str, Backing]) -> bool:
    """Whether the call can go on unconfirmed, as a read-back will put the values to the caller."""
    # A check's guess is wrong more often than right, and the caller would never be asked.
    is_a_guess = proposal.source == "check" or weighing.is_aside(scene)
    if is_a_guess and "missing" in backings.values():
        return False
    doubtful = proposal.values.keys() - {*proposal.vouched}
    return all(
        scene.route.will_read_back(step, name) and not is_secret(scene.plan.fields[name])
        for name in doubtful
    )


def _not_ruled_out(scene: Scene, step: Step, values: Json) -> Json:
    backings = weighing.weigh(scene, step, values, "finish")
    return {} if "ruled_out" in backings.values() else values


def _fits(scene: Scene, step: Step, name: str, value: object) -> bool:
    try:
        scene.route.check(step, {name: value})
    except InvalidValue:
        return False
    return True


def _is_a_figure(value: object) -> bool:
    """A slot that a tool offered is the caller's to change, while a price or a verdict is not."""
    return isinstance(value, int | float) or str(value).replace(".", "", 1).isdecimal()


def _required(step: Step) -> set[str]:
    return {assign.variable for assign in step.spec.assigns if not assign.optional}


def _pick(values: Json, names: set[str]) -> Json:
    return {name: value for name, value in values.items() if name in names}
