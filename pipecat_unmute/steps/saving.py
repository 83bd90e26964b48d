"""The one way to a save. The model proposes values, and `rule_on` decides what becomes of them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pipecat_unmute.errors import InvalidValue
from pipecat_unmute.events import Dropped
from pipecat_unmute.model import Json
from pipecat_unmute.steps import weighing, wording
from pipecat_unmute.steps.decisions import Decision, HoldValues, NoteUnproven, Save
from pipecat_unmute.steps.scene import Scene
from pipecat_unmute.steps.visit import Proposal
from pipecat_unmute.steps.weighing import Backing
from pipecat_unmute.values.store import Change, only


@dataclass(frozen=True, repr=False)
class Ruling:
    """What becomes of a proposal.

    Attributes:
        outcome: `early` came before the caller spoke in the step, and `untold` before they heard
            a tool's result. `unproven` needs their yes. `refused` has a `reason` for the model.
        proposal: The proposal after code put right what it could. It vouches for all of its values
            but those that the caller must agree to.
        decisions: What to do with the values.
    """

    outcome: Literal["saved", "early", "untold", "unproven", "refused"]
    proposal: Proposal
    decisions: Sequence[Decision] = ()
    reason: str = ""


@dataclass(frozen=True, repr=False)
class _Weighed:
    """A proposal's values, sorted by how far they can be trusted.

    Attributes:
        unproven: Those that nobody was heard to give.
        disputed: Those that rest on the caller's words, and that they must still agree to.
        left_out: What the model gave, and code replaced or removed.
    """

    values: Json
    backings: dict[str, Backing]
    unproven: set[str]
    disputed: set[str]
    left_out: Json

    @property
    def doubtful(self) -> set[str]:
        return self.unproven | self.disputed


class _RuledOut(InvalidValue):
    """The caller has refused a value that the step cannot do without."""


def rule_on(scene: Scene, proposal: Proposal, *, ends_step: bool = True) -> Ruling:
    """Save, hold or refuse the current step's values."""
    try:
        change = scene.route.prepare(scene.step, proposal.values)
        if _is_early(scene, proposal) and not scene.step.tools:
            return Ruling("early", proposal, _hold_early(scene, proposal.values))
        weighed = _weigh(scene, proposal)
    except _RuledOut as error:
        return Ruling("refused", proposal, [NoteUnproven(proposal.values)], str(error))
    except InvalidValue as error:
        return Ruling("refused", proposal, reason=str(error))

    vouched = weighed.values.keys() - weighed.doubtful
    mended = replace(proposal, values=weighed.values, vouched=vouched)
    if ruling := _reason_to_wait(scene, mended, weighed):
        return replace(ruling, decisions=[*_report_left_out(scene, weighed), *ruling.decisions])
    return _accept(scene, mended, weighed, change, ends_step=ends_step)


def _is_live(scene: Scene, proposal: Proposal) -> bool:
    """Whether there is time to ask. There is none once the call has ended or a tool has acted."""
    return not scene.has_ended and proposal.source != "tool"


def _is_early(scene: Scene, proposal: Proposal) -> bool:
    """Whether the model has finished a step in which the caller has not spoken."""
    was_said_elsewhere = proposal.is_correction or proposal.source == "early"
    return _is_live(scene, proposal) and not (scene.visit.is_answered or was_said_elsewhere)


def _reason_to_wait(scene: Scene, proposal: Proposal, weighed: _Weighed) -> Ruling | None:
    visit = scene.visit
    # A step with tools can end before the caller speaks, on what those returned.
    is_all_from_tools = visit.successes and set(weighed.backings.values()) <= {"tool"}
    if _is_early(scene, proposal) and not is_all_from_tools:
        return Ruling("early", proposal)
    if _is_live(scene, proposal) and visit.has_untold_result and not scene.turn.offers_only_finish:
        return Ruling("untold", proposal, _set_aside(scene, weighed))
    if not _needs_the_caller(scene, proposal, weighed):
        return None
    if secrets := scene.plan.secrets_in(weighed.unproven):
        # A secret is never read back, so the caller has to say it again.
        reason = wording.SAY_AGAIN.format(name=secrets[0])
        return Ruling("refused", proposal, _set_aside(scene, weighed), reason)
    return Ruling("unproven", proposal, _set_aside(scene, weighed))


def _needs_the_caller(scene: Scene, proposal: Proposal, weighed: _Weighed) -> bool:
    """Whether the values cannot be saved, even unconfirmed, until the caller agrees to them."""
    step = scene.step
    if scene.has_ended:
        return not step.required.isdisjoint(weighed.unproven)
    # A check's guess is often wrong, and going on would skip the step's own question.
    if weighed.unproven and (proposal.source == "check" or weighing.is_aside(scene)):
        return True
    if scene.plan.secrets_in(weighed.doubtful):
        return True
    return not all(scene.route.will_read_back(step, name) for name in weighed.doubtful)


def _accept(
    scene: Scene, proposal: Proposal, weighed: _Weighed, change: Change, *, ends_step: bool
) -> Ruling:
    values = weighed.values
    source = proposal.source
    unproven: Json = {}
    confirmed: Collection[str] = ()
    if scene.has_ended:
        # No read-back will come, so an optional value with no evidence is left out.
        unproven = only(values, weighed.unproven)
        values = only(values, values.keys() - weighed.unproven)
        source = "call_end"
    elif scene.visit.is_answered or proposal.is_correction or source == "tool":
        confirmed = values.keys() - weighed.doubtful - scene.plan.inferred
    if weighed.left_out or unproven:
        try:
            change = scene.route.prepare(scene.step, values)
        except InvalidValue as error:
            decisions = [*_report_left_out(scene, weighed), NoteUnproven(unproven)]
            return Ruling("refused", proposal, decisions, str(error))
    from_tools = {name for name in values if weighed.backings.get(name) == "tool"}
    save = Save(
        scene.step,
        values,
        change,
        source,
        confirmed=confirmed,
        provisional=weighed.unproven,
        from_tools=from_tools,
        returned=from_tools & weighing.fields_returned(scene),
        left_out=weighed.left_out,
        ends_step=ends_step,
    )
    return Ruling("saved", proposal, [NoteUnproven(unproven), save])


def _set_aside(scene: Scene, weighed: _Weighed) -> list[Decision]:
    """A hang-up saves what is held, so values that lack evidence are only noted."""
    if weighed.unproven:
        return [NoteUnproven(weighed.values)]
    return [NoteUnproven({}), *_hold(scene, weighed.values)]


def _hold_early(scene: Scene, values: Json) -> list[Decision]:
    backings = weighing.weigh(scene, values, "finish")
    if not scene.caller_turns or "ruled_out" in backings.values():
        return []
    return _hold(scene, values)


def _hold(scene: Scene, values: Json) -> list[Decision]:
    if not values or scene.route.repeats_old_answer(scene.step, values):
        return []
    return [HoldValues(values)]


def _report_left_out(scene: Scene, weighed: _Weighed) -> list[Decision]:
    return [Dropped(scene.step.name, weighed.left_out, "no_evidence")] if weighed.left_out else []


def _weigh(scene: Scene, proposal: Proposal) -> _Weighed:
    """Put the caller's plain value in place of a wrong one, and leave out what they refused."""
    step = scene.step
    values = dict(proposal.values)
    unvouched = only(values, values.keys() - set(proposal.vouched))
    backings = weighing.weigh(scene, unvouched, proposal.source) if unvouched else {}
    left_out = {}
    for name, backing in list(backings.items()):
        if backing in ("caller", "tool"):
            continue
        heard = weighing.heard_instead(scene, name, values[name])
        is_unwanted = backing == "ruled_out" or {name: values[name]} in scene.visit.declined
        is_new = heard is not None and heard not in values.values()
        if is_new and scene.route.fits(step, {name: heard}):
            left_out[name] = values[name]
            values[name] = heard
            backings[name] = "caller"
        elif is_unwanted and name in step.required:
            raise _RuledOut(wording.RULED_OUT.format(name=name))
        elif is_unwanted:
            left_out[name] = values.pop(name)
            del backings[name]
    unproven = {name for name in backings if backings[name] == "missing"}
    disputed = {name for name in backings if backings[name] == "partly" or name in left_out}
    disputed |= (values.keys() & set(proposal.disputed)) - step.inferred
    return _Weighed(values, backings, unproven, disputed, left_out)
