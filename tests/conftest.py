import os

import pytest
from hypothesis import HealthCheck, settings
from loguru import logger

from pipecat_unmute.testing import TextCall

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[*HealthCheck]
)
settings.load_profile("seeded")
logger.remove()
TextCall.patience_seconds = float(os.environ.get("TEST_PATIENCE_SECONDS", 30))


@pytest.fixture
def logs():
    """This library's log lines, at every level."""
    lines = []
    sink = logger.add(lines.append, level="TRACE", filter="pipecat_unmute", format="{message}")
    yield lines
    logger.remove(sink)
