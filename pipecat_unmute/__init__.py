"""Step-by-step tasks for Pipecat voice agents that end correctly with weak models."""

from importlib import import_module
from typing import TYPE_CHECKING

from pipecat_unmute import hosts  # noqa: F401  It tells the runtime how to ask a service.
from pipecat_unmute.errors import InvalidValue, SnapshotError, SpecError
from pipecat_unmute.events import (
    CallEnd,
    Changed,
    Checked,
    CheckSkipped,
    ClosingToolEnded,
    ClosingToolStarted,
    Declined,
    Doubt,
    Dropped,
    Event,
    Explanation,
    FinishedRun,
    Gated,
    Held,
    Refused,
    Requested,
    Saved,
    Settled,
    StepEnded,
    StepStarted,
)
from pipecat_unmute.limits import EMPTY_REPLY_ATTEMPTS
from pipecat_unmute.model import ModelCall, ModelRequest, Tool, ToolCall
from pipecat_unmute.record import Origin
from pipecat_unmute.runtime.hooks import CallHooks
from pipecat_unmute.runtime.shutdown import end_all_calls, end_calls_on_shutdown
from pipecat_unmute.runtime.tasks import CallTasks
from pipecat_unmute.runtime.tool_runs import action_key
from pipecat_unmute.spec import AgentSpec, Assign, FinishRule, Repeat, TaskGroupSpec, TaskSpec
from pipecat_unmute.state import CallState
from pipecat_unmute.values.phrases import Phrases
from pipecat_unmute.values.schema import Email, Phone

if TYPE_CHECKING:
    from pipecat_unmute.hosts.livekit.agent import UnmuteAgent as UnmuteAgent
    from pipecat_unmute.hosts.livekit.model_call import ModelCallLLM as ModelCallLLM
    from pipecat_unmute.hosts.pipecat.flows import UnmuteFlows
    from pipecat_unmute.hosts.pipecat.service import ModelCallLLMService

__all__ = [
    "EMPTY_REPLY_ATTEMPTS",
    "AgentSpec",
    "Assign",
    "CallEnd",
    "CallHooks",
    "CallState",
    "CallTasks",
    "Changed",
    "CheckSkipped",
    "Checked",
    "ClosingToolEnded",
    "ClosingToolStarted",
    "Declined",
    "Doubt",
    "Dropped",
    "Email",
    "Event",
    "Explanation",
    "FinishRule",
    "FinishedRun",
    "Gated",
    "Held",
    "InvalidValue",
    "ModelCall",
    "ModelCallLLMService",
    "ModelRequest",
    "Origin",
    "Phone",
    "Phrases",
    "Refused",
    "Repeat",
    "Requested",
    "Saved",
    "Settled",
    "SnapshotError",
    "SpecError",
    "StepEnded",
    "StepStarted",
    "TaskGroupSpec",
    "TaskSpec",
    "Tool",
    "ToolCall",
    "UnmuteFlows",
    "action_key",
    "end_all_calls",
    "end_calls_on_shutdown",
]

# Each of these imports a framework, which users of the other should not have to load. LiveKit's
# are not in `__all__`, since `import *` must work without that extra.
_LAZY = {
    "ModelCallLLM": "hosts.livekit.model_call",
    "ModelCallLLMService": "hosts.pipecat.service",
    "UnmuteAgent": "hosts.livekit.agent",
    "UnmuteFlows": "hosts.pipecat.flows",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
