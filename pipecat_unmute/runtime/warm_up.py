"""Loads the slow libraries that a spec needs as its first call starts, off the event loop."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from weakref import WeakSet

from pipecat_unmute.errors import InvalidValue
from pipecat_unmute.model import Json
from pipecat_unmute.steps.plan import Plan
from pipecat_unmute.values.evidence import kinds_of
from pipecat_unmute.values.mentions import Mentions
from pipecat_unmute.values.schema import inner_schemas
from pipecat_unmute.values.spoken import Reader
from pipecat_unmute.values.utterance import Utterance

_warm_plans: WeakSet[Plan] = WeakSet()


async def warm_up(plan: Plan, reader: Reader) -> None:
    """Read and speak a sample of each kind of value, so that no reply waits for an import."""
    if plan not in _warm_plans:
        _warm_plans.add(plan)
        await asyncio.to_thread(_load, plan, reader)


def _load(plan: Plan, reader: Reader) -> None:
    _read_samples(plan.fields.values(), reader)
    steps = [step for steps in plan.steps.values() for step in steps]
    if any(step.spec.announce or step.spec.ask or step.rules for step in steps):
        reader.language.speak(reader.today)
    said = Mentions(Utterance("13 May at 3 pm, for two", reader.language.phrases), reader)
    said.spans_of("two")
    kinds = {part.kind for schema in plan.fields.values() for part in kinds_of(schema)}
    if plan.closing_names or kinds & {"date", "time", "number"}:
        said.dates()
        said.numbers  # noqa: B018


def _read_samples(schemas: Iterable[Json], reader: Reader) -> None:
    for schema in schemas:
        _read_samples(inner_schemas(schema), reader)
        if schema.keys() & {"format", "enum"} or schema.get("type") in ("integer", "number"):
            with suppress(InvalidValue):
                reader.read("", "13 May at 3 pm", schema)
