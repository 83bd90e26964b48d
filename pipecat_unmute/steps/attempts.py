"""When the asking ends with no answer: the attempts run out, or the caller declines.

An attempt is counted as it is made, so that no barge-in, hang-up or restart can undo it.
"""

from collections.abc import Sequence

from pipecat_unmute.model import Json, ToolCall
from pipecat_unmute.steps import likely
from pipecat_unmute.steps.decisions import CountTry, Decision, Decline, EndStep
from pipecat_unmute.steps.scene import Scene
from pipecat_unmute.values.mentions import Mentions
from pipecat_unmute.values.utterance import split_words

# A shorter phrase, such as "rather not", declines only when it is all that was said.
_WORDS_OF_A_CLEAR_REFUSAL = 3


def on_words(scene: Scene, turns: int) -> list[Decision]:
    """Count the caller's new words, if they try to answer the open step."""
    visit = scene.visit
    if not (turns and visit.step and visit.step.max_attempts and visit.is_answered):
        return []
    if scene.must_go_back or scene.closing_call or visit.read_back:
        return []
    goes_on = visit.tries and scene.hearing.turns_since_agent_spoke() > turns
    return [] if goes_on or not _is_a_try(scene) else one_more(scene)


def on_tools(scene: Scene, calls: Sequence[ToolCall]) -> list[Decision]:
    """An answer pays for one run of each tool. A model that tries again by itself uses another."""
    visit = scene.visit
    if not (visit.step and visit.step.max_attempts):
        return []
    decisions: list[Decision] = []
    for name in visit.step.tools:
        runs = visit.runs[name] + sum(call.name == name for call in calls)
        unpaid = runs - visit.tries - len(decisions)
        decisions += [CountTry()] * unpaid
    is_too_many = scene.route.tries(visit.step) + len(decisions) > visit.step.max_attempts
    if decisions and is_too_many:
        left = visit.step.max_attempts - scene.route.tries(visit.step)
        return [*decisions[:left], EndStep("failed")]
    return decisions


def one_more(scene: Scene) -> list[Decision]:
    """Count an attempt, or fail the step if there is none left."""
    if scene.step.max_attempts is None:
        return []
    return [EndStep("failed") if scene.route.has_no_tries_left(scene.step) else CountTry()]


def after_miss(scene: Scene) -> list[Decision]:
    """The turn has not ended the step. The asking stops on a refusal, or with no try left."""
    visit = scene.visit
    if visit.step is None or scene.turn.held_finish:
        return []
    if names := declined(scene):
        is_only_an_extra = visit.step.required and visit.step.required.isdisjoint(names)
        return [Decline(names)] if is_only_an_extra else [Decline(names), EndStep("declined")]
    return when_used_up(scene)


def when_used_up(scene: Scene) -> list[Decision]:
    """Fail the step if the attempt that has just missed was the last."""
    is_last = scene.visit.tries and scene.route.has_no_tries_left(scene.step)
    return [EndStep("failed")] if is_last else []


def may_end_the_asking(scene: Scene) -> bool:
    """Whether a question in the next reply may turn out to be one too many."""
    return scene.visit.read_back is None and any(isinstance(d, EndStep) for d in after_miss(scene))


def on_save(scene: Scene, values: Json) -> list[Decision]:
    """Record the optional values that the step ends without, if the caller said no to them."""
    left_out = [a.variable for a in scene.step.assigns if a.variable not in values]
    if not (left_out and scene.visit.is_answered and scene.visit.turns):
        return []
    said = scene.hearing.latest()
    return [Decline(left_out)] if said.utterance.stance == "no" or _refuses(scene, said) else []


def declined(scene: Scene) -> list[str]:
    """The values that the caller's last words refuse to give: those they name, or else all."""
    visit = scene.visit
    step = scene.step
    if not (visit.is_answered and visit.turns) or scene.route.is_done(step):
        return []
    if visit.read_back and not visit.read_back.proposal:
        return []
    said = scene.hearing.latest()
    if not _refuses(scene, said) or likely.has_values_of(scene, step):
        return []
    if step.required and said.utterance.asks:
        # "Can I skip it?" wants an answer, and the caller may yet give the value.
        return []
    asked = [a.variable for a in step.assigns if not step.tools or step.is_tool_input(a.variable)]
    return [name for name in asked if said.spans_of(name)] or asked


def _is_a_try(scene: Scene) -> bool:
    """A side question is not, nor "hold on" or "um". "I don't know" is."""
    said = scene.hearing.without_questions(scene.hearing.latest()).utterance
    asks_for_time = said.has("doubt") and not said.has("negation") and not said.unknown
    return not asks_for_time and any(word.kinds != {"neutral"} for word in said.words)


def _refuses(scene: Scene, said: Mentions) -> bool:
    if said.utterance.has("doubt"):
        return False
    text = f" {' '.join(word.text for word in said.utterance.words)} "
    unknown = {word.text for word in said.utterance.unknown}
    for words in map(split_words, scene.phrases.decline):
        is_clear = len(words) >= _WORDS_OF_A_CLEAR_REFUSAL or unknown <= set(words)
        if is_clear and f" {' '.join(words)} " in text:
            return True
    return False
