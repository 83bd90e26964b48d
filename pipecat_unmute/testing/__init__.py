"""Run your own spec through a real pipeline, against weak models, with no key."""

from importlib import import_module
from typing import TYPE_CHECKING

from pipecat_unmute.testing.scripted import ScriptedModel
from pipecat_unmute.testing.weak import (
    AgreeableModel,
    ChattyModel,
    EagerModel,
    ForgetfulModel,
    InventingModel,
    ObedientModel,
    SilentModel,
    TalkingModel,
)

if TYPE_CHECKING:
    from pipecat_unmute.testing.call import TextCall
    from pipecat_unmute.testing.livekit.call import LiveKitCall as LiveKitCall

__all__ = [
    "AgreeableModel",
    "ChattyModel",
    "EagerModel",
    "ForgetfulModel",
    "InventingModel",
    "ObedientModel",
    "ScriptedModel",
    "SilentModel",
    "TalkingModel",
    "TextCall",
]

# Each of these imports a framework, which a test on the other should not have to load.
_LAZY = {"LiveKitCall": "livekit.call", "TextCall": "call"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
