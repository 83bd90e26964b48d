"""The framework that the rule tests run on. `pytest --host livekit` chooses the second."""

from functools import cache

from pipecat_unmute import testing

chosen = "pipecat"


@cache
def call_class():
    if chosen == "pipecat":
        return testing.TextCall

    class Call(testing.LiveKitCall):
        flows = property(lambda self: self.agent)

    return Call
