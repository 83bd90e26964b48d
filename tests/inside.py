"""Every reach into the library's inside, for what no public behaviour shows."""

from pipecat_unmute.hosts.pipecat import wiring
from pipecat_unmute.runtime.tasks import inside_of
from pipecat_unmute.state import ledger_of
from pipecat_unmute.values.language import Language
from pipecat_unmute.values.schema import field_schemas
from pipecat_unmute.values.spoken import Reader


def turns_in_step(call):
    """How many caller turns the rules have counted in the open step."""
    return inside_of(call.flows.tasks).scene.visit.turns


def has_ended(call):
    """Whether the rules know that the call has ended. Settling may still be under way."""
    return inside_of(call.flows.tasks).scene.has_ended


def waits_for_quiet(call):
    """Whether a closing tool is ready to run once the caller has been quiet."""
    return bool(inside_of(call.flows.tasks).scene.turn.agenda)


def is_quiet_timer(callback):
    """Whether this callback of the event loop ends the wait for quiet."""
    return getattr(callback, "__name__", "") == "_is_quiet"


def pretend_pipelines_have(processor, monkeypatch):
    """Have the library find a processor at the head of any pipeline."""
    flattened = wiring._flattened
    monkeypatch.setattr(wiring, "_flattened", lambda pipeline: [processor, *flattened(pipeline)])


def read_as(state, language, today):
    """Have a state that is in no call read values in this language and on this day."""
    ledger_of(state).reader = Reader(Language.of(language), today)


def as_a_model_gives(state, said):
    """The clean form of a model's value for `field`. The app's own text would stay as it is."""
    schema = field_schemas(type(state.values))["field"]
    is_free_text = schema.get("type") == "string" and schema.keys().isdisjoint({"format", "enum"})
    if isinstance(said, list) or (is_free_text and isinstance(said, str)):
        return ledger_of(state).reader.read("field", said, schema)
    return said


def kept_text(leaks):
    """The text that a `LeakFilter` searches again with each chunk."""
    return leaks._text


def is_in_a_call(leaks):
    """Whether a `LeakFilter` is part of the way through a written call."""
    return leaks._leaking
