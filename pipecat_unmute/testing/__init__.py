"""Run your own spec through a real pipeline, against weak models, with no key."""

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

if not TYPE_CHECKING:
    # `TextCall` imports Pipecat, which a test of another host should not have to load.
    def __getattr__(name: str) -> object:
        if name != "TextCall":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from pipecat_unmute.testing.call import TextCall

        return TextCall
