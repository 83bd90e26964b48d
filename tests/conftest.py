import os

import pytest
import rule_hosts
from hypothesis import HealthCheck, settings
from loguru import logger

from pipecat_unmute.testing.simulated import SimulatedCall

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[*HealthCheck]
)
settings.load_profile("seeded")
logger.remove()
SimulatedCall.patience_seconds = float(os.environ.get("TEST_PATIENCE_SECONDS", 30))


def pytest_addoption(parser):
    parser.addoption("--host", choices=["pipecat", "livekit"], default="pipecat")


def pytest_configure(config):
    rule_hosts.chosen = config.getoption("--host")


def pytest_ignore_collect(collection_path):
    """Another host runs only the tests that follow `--host`."""
    is_test = collection_path.name.startswith("test_")
    if is_test and rule_hosts.chosen != "pipecat":
        return collection_path.parent.name not in rule_hosts.FOLDERS or None
    return None


def pytest_runtest_setup(item):
    if rule_hosts.chosen != "pipecat" and item.get_closest_marker("pipecat_only"):
        pytest.skip("It drives Pipecat's own frames, context or services.")


@pytest.fixture
def logs():
    """This library's log lines, at every level."""
    lines = []
    sink = logger.add(lines.append, level="TRACE", filter="pipecat_unmute", format="{message}")
    yield lines
    logger.remove(sink)
