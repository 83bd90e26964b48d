"""One adapter for each framework. An adapter reports what happens, and holds no rules.

Importing this package loads no framework.
"""

from typing import Any

from pipecat_unmute.runtime.side_models import SERVICE_ADAPTERS, SideModel


def _ask_pipecat_service(service: Any, at_end: bool) -> SideModel | None:
    from pipecat_unmute.hosts.pipecat.side import as_side_model

    return as_side_model(service, at_end=at_end)


# A spec's summarizer can be a Pipecat service on any host, or on none.
SERVICE_ADAPTERS.append(_ask_pipecat_service)
