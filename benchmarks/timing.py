"""What the feature timings share."""

import time
from collections.abc import Callable
from statistics import median

# A feature, its input and its time in seconds.
Row = tuple[str, str, float]


def median_seconds(work: Callable[[], object], budget: float) -> float:
    """The median time of `work`. One untimed run pays for lazy imports."""
    work()
    samples: list[float] = []
    while len(samples) < 3 or sum(samples) < budget:
        began = time.perf_counter()
        work()
        samples.append(time.perf_counter() - began)
    return median(samples)
