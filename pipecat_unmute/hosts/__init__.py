"""One adapter for each framework. An adapter reports what happens, and holds no rules.

Importing this package loads no framework.
"""

from typing import Any

from pipecat_unmute.runtime.side_models import SERVICE_ADAPTERS, SideModel


def _ask_pipecat_service(service: Any, at_end: bool) -> SideModel | None:
    if not hasattr(service, "run_inference"):
        return None
    from pipecat_unmute.hosts.pipecat.side import as_side_model

    return as_side_model(service, at_end=at_end)


def _ask_livekit_llm(llm: Any, at_end: bool) -> SideModel | None:
    if not hasattr(llm, "chat"):
        return None
    from pipecat_unmute.hosts.livekit.chat import SideCall

    return SideModel(SideCall(llm), can_force=True)


# A spec's summarizer can be either framework's model, on any host or on none.
SERVICE_ADAPTERS.extend([_ask_pipecat_service, _ask_livekit_llm])
