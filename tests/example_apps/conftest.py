"""Each example runs with no provider and an empty store."""

import pytest

from examples.salon.store import Store

PROVIDER_VARIABLES = [
    *("OPENAI_API_KEY", "OPENAI_BASE_URL", "OPENAI_MODEL"),
    *("GOOGLE_API_KEY", "GEMINI_API_KEY", "GOOGLE_MODEL"),
]


@pytest.fixture(autouse=True)
def no_provider(monkeypatch):
    for name in [*PROVIDER_VARIABLES, "LOGURU_LEVEL"]:
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "salon.db")
