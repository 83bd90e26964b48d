import ssl

import pytest


@pytest.fixture
async def serve(monkeypatch):
    """Starts servers, and fails the test if any request broke a provider's rule."""
    # The servers speak plain HTTP, and loading certificates is most of a client's start-up.
    monkeypatch.setattr(ssl.SSLContext, "load_verify_locations", lambda *_, **__: None)
    servers = []

    async def start(kind, model, **options):
        servers.append(server := kind(model, **options))
        await server.start()
        return server

    yield start
    for server in servers:
        await server.stop()
    assert [rule for server in servers for rule in server.broken] == []
