"""Stored snapshots, the agent that wrote them, and altered copies of the first."""

import json
from pathlib import Path

from salon import agent

from pipecat_unmute import Assign, TaskSpec

# Version 1 as the first release wrote it. Never write this file again: every release must open it.
VERSION_1 = (Path(__file__).parent / "fixtures" / "snapshot_v1.json").read_text()
# Version 2, in a second run of the task, with a day held. The same goes for this file.
VERSION_2 = (Path(__file__).parent / "fixtures" / "snapshot_v2.json").read_text()

DETAILS = TaskSpec("take_details", "Ask.", assign=[Assign("extras", append=True)])
INTAKE = agent(DETAILS, TaskSpec("check_day", "Ask.", assign=["day"]))


def changed(**parts):
    return json.dumps(json.loads(VERSION_1) | parts)
