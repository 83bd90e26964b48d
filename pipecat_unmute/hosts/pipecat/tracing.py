"""Spans in Pipecat's own OpenTelemetry trace."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from pipecat.pipeline.worker import PipelineWorker

from pipecat_unmute.events import Event
from pipecat_unmute.runtime.reports import report
from pipecat_unmute.steps.actions import Verdict
from pipecat_unmute.values.store import as_content


class Tracing:
    """Does nothing unless the worker has `enable_tracing=True`."""

    def __init__(self, worker: PipelineWorker, *, values: bool) -> None:
        self._turns = worker.turn_trace_observer
        self._values = values
        self._turn = 1
        if self._turns and worker.turn_tracking_observer:
            # The turn's span is closed by the time the call ends, so its number is kept.
            worker.turn_tracking_observer.add_event_handler("on_turn_started", self._turn_started)

    def event(self, event: Event) -> None:
        """Record an event as a span with no length."""
        if self._turns:
            fields = report(event, values=self._values)
            self._start(fields.pop("event"), fields).end()

    @contextmanager
    def span(self, name: str, step: str | None) -> Iterator[Callable[[Verdict], None]]:
        """Time a check. What this yields records its verdict."""
        span = self._start(name, {"step": step}) if self._turns else None

        def record(verdict: Verdict) -> None:
            if span:
                name = verdict if isinstance(verdict, str) else verdict.name
                span.set_attribute("unmute.verdict", name)

        try:
            yield record
        finally:
            if span:
                span.end()

    def _turn_started(self, _: object, number: int) -> None:
        self._turn = number

    def _start(self, name: str, fields: dict[str, Any]) -> Any:
        from opentelemetry import trace

        assert self._turns
        turn = self._turns.get_turn_context(self._turn)
        parent = trace.set_span_in_context(trace.NonRecordingSpan(turn)) if turn else None
        attributes = {
            f"unmute.{key}": value if isinstance(value, str | bool) else as_content(value)
            for key, value in fields.items()
            if value is not None
        }
        tracer = trace.get_tracer("pipecat_unmute")
        return tracer.start_span(f"unmute.{name}", parent, attributes=attributes)
