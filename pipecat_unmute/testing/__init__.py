"""Run your own spec through a real pipeline, against weak models, with no key."""

from pipecat_unmute.testing.call import TextCall
from pipecat_unmute.testing.scripted import ScriptedModel
from pipecat_unmute.testing.weak import (
    ChattyModel,
    EagerModel,
    ForgetfulModel,
    ObedientModel,
    SilentModel,
)

__all__ = [
    "ChattyModel",
    "EagerModel",
    "ForgetfulModel",
    "ObedientModel",
    "ScriptedModel",
    "SilentModel",
    "TextCall",
]
