"""The framework that the rule tests run on. `pytest --host livekit` chooses the second."""

from pipecat_unmute import testing

FOLDERS = {"steps", "runtime", "classic_flows", "example_apps", "generated_calls"}

chosen = "pipecat"


def call_class():
    if chosen == "pipecat":
        return testing.TextCall
    from hosts.livekit.as_text_call import AsTextCall

    return AsTextCall
