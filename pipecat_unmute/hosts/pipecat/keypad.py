"""Takes a step's digits before a `DTMFAggregator` can write them into the context."""

from collections.abc import Callable

from pipecat.frames.frames import Frame, InputDTMFFrame
from pipecat.processors.frame_processor import FrameDirection, FrameProcessor

from pipecat_unmute.hosts.pipecat.wiring import Wiring


class Keypad:
    """Wraps each aggregator's `process_frame`, as an event handler cannot hold a frame back.

    Args:
        press: Takes a key, and says whether the call wants it.
    """

    def __init__(self, wiring: Wiring, press: Callable[[str], bool]) -> None:
        self._press = press
        self._wrapped = list(wiring.dtmf_aggregators)
        for aggregator in self._wrapped:
            self._wrap(aggregator)

    def restore(self) -> None:
        """Leave the aggregators as they were."""
        while self._wrapped:
            vars(self._wrapped.pop()).pop("process_frame", None)

    def _wrap(self, aggregator: FrameProcessor) -> None:
        process = aggregator.process_frame

        async def process_frame(frame: Frame, direction: FrameDirection) -> None:
            if not (isinstance(frame, InputDTMFFrame) and self._press(frame.button.value)):
                await process(frame, direction)

        vars(aggregator)["process_frame"] = process_frame
