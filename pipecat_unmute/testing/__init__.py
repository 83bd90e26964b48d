"""Run your own spec through a real pipeline, against weak models, with no key."""

from pipecat_unmute.testing.call import TextCall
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
