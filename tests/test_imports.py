"""Importing the library loads no more than it needs."""

import subprocess
import sys


def test_the_driver_and_the_kits_models_load_no_pipecat():
    code = "import sys, pipecat_unmute.runtime, pipecat_unmute.testing as kit; kit.ObedientModel"
    code += "; sys.exit('pipecat' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_neither_host_loads_the_others_framework():
    for name, other in [("UnmuteFlows", "livekit"), ("UnmuteAgent", "pipecat")]:
        code = f"import sys; from pipecat_unmute import {name}; sys.exit({other!r} in sys.modules)"
        assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_without_livekit_the_agent_names_the_extra():
    code = "import sys; sys.modules['livekit'] = None; from pipecat_unmute import UnmuteAgent"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert 'Install "pipecat-unmute[livekit]"' in run.stderr


def test_importing_the_library_loads_no_language_library():
    heavy = {"babel", "dateparser", "phonenumbers", "email_validator", "num2words"}
    code = f"import sys, pipecat_unmute; print(sorted({heavy} & sys.modules.keys()))"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert run.stdout == "[]\n"
