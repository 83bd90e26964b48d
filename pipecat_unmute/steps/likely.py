"""What the caller's words look like, before a model has read them. It decides no value."""

from pipecat_unmute.steps import weighing
from pipecat_unmute.steps.plan import Step
from pipecat_unmute.steps.scene import Scene
from pipecat_unmute.values import evidence
from pipecat_unmute.values.mentions import Mentions, stem
from pipecat_unmute.values.utterance import split_words

# Nearly every task's `when` has these words, so they say nothing of its topic.
_NO_TOPIC = {"caller", "want"}
_KINDS_THAT_CODE_FINDS = ("date", "time", "number", "choice")


def is_answer(scene: Scene) -> bool:
    """Whether the words in the open step seem to give all that it requires."""
    step = scene.step
    if not step.required:
        said = scene.hearing.latest().utterance
        return not (said.only_asks or said.stance == "doubt")
    return all(_may_be_given(scene, name) for name in step.required)


def has_values_of(scene: Scene, step: Step) -> bool:
    """Whether the last words name a value for all that another step requires."""
    said = scene.hearing.latest()
    return bool(step.required) and all(_is_named(scene, name, said) for name in step.required)


def may_want_a_task(scene: Scene) -> bool:
    """Whether the words could ask for a first task. A weak model starts one on "Hello?"."""
    if scene.record.finished or not scene.task_tools or scene.visit.hand_back:
        return False
    said = scene.hearing.latest().utterance
    is_on_topic = bool(tasks_on_topic(scene))
    if said.stance == "doubt" or said.only_asks:
        return is_on_topic
    # A yes may accept the main agent's own offer.
    return is_on_topic or bool(said.unknown) or said.stance == "yes"


def tasks_on_topic(scene: Scene) -> list[str]:
    """The tasks whose name or `when` shares words with the caller's, those with most first."""
    said = {stem(word.text) for word in scene.hearing.latest().utterance.words}
    shared = {}
    for task in scene.task_tools:
        about = split_words(f"{task} {scene.plan.whens.get(task, '')}")
        shared[task] = len(({stem(word) for word in about if len(word) > 3} - _NO_TOPIC) & said)
    return sorted(filter(shared.get, shared), key=lambda task: -shared[task])


def _may_be_given(scene: Scene, name: str) -> bool:
    said = scene.hearing.latest(scene.visit.turns)
    if weighing.picked(scene, name, said):
        return True
    kinds = {part.kind for part in evidence.kinds_of(scene.plan.fields[name])}
    if "yes_no" in kinds and said.utterance.has("yes", "no"):
        return True
    takes_any_words = bool(kinds - {*_KINDS_THAT_CODE_FINDS, "yes_no"})
    return _is_named(scene, name, said) or (takes_any_words and not weighing.is_aside(scene))


def _is_named(scene: Scene, name: str, said: Mentions) -> bool:
    parts = evidence.kinds_of(scene.plan.fields[name])
    return any(evidence.wanted_like(part, said) for part in parts)
