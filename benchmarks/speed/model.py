"""What the simulated model answers. It reads the request alone, and cannot tell who sent it."""

import re
from dataclasses import dataclass, field
from typing import Any

from benchmarks.speed import script

_ANSWER = re.compile(r"Box (\d+) holds (\w+)\.")
_OTHER_LINES = (script.GREETING, script.REQUEST, script.ASIDE, script.CHANGE)


@dataclass(frozen=True)
class Answer:
    """Words, a tool call, or both."""

    text: str = ""
    tool: str = ""
    arguments: dict[str, Any] = field(default_factory=dict)


def answer(request: dict[str, Any], habit: str) -> Answer:
    """The answer to a chat completions request."""
    tools = {tool["function"]["name"]: tool["function"] for tool in request.get("tools", ())}
    line = _latest_line(request["messages"])
    saver, box = _step(tools)
    if not saver:
        starts = line == script.REQUEST and script.TASK in tools
        return Answer(tool=script.TASK) if starts else Answer(script.OFFER)

    given = _ANSWER.fullmatch(line)
    values = {script.field(box): given[2]} if given and int(given[1]) == box else {}
    if request.get("tool_choice") == "required":
        return Answer(tool=saver if values else "not_yet", arguments=values)
    if values:
        text = "" if habit == "obedient" else script.ACKNOWLEDGEMENT
        return Answer(text) if habit == "forgetful" else Answer(text, saver, values)
    if line == script.CHANGE and box != 1:
        return Answer(tool="go_back_to_step", arguments={"steps": [script.field(1)]})
    if line == script.ASIDE:
        return Answer(f"{script.ASIDE_REPLY} {script.question(box)}")
    return Answer(script.question(box))


def _latest_line(messages: list[dict[str, Any]]) -> str:
    said = (str(message["content"]) for message in reversed(messages) if message["role"] == "user")
    return next((line for line in said if line in _OTHER_LINES or _ANSWER.fullmatch(line)), "")


def _step(tools: dict[str, Any]) -> tuple[str, int]:
    """The tool that saves a box's contents, and that box's number."""
    for name, tool in tools.items():
        for parameter in tool["parameters"]["properties"]:
            if parameter.startswith("box_"):
                return name, int(parameter.removeprefix("box_"))
    return "", 0
