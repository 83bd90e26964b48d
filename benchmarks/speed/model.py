"""What the simulated model answers. It reads the request alone, and cannot tell who sent it."""

from dataclasses import dataclass, field
from typing import Any

from benchmarks.speed import booking, script
from benchmarks.speed.turn import Meaning

_GO_BACK = "go_back_to_step"


@dataclass(frozen=True)
class Answer:
    """Words, a tool call, or both."""

    text: str = ""
    tool: str = ""
    arguments: dict[str, Any] = field(default_factory=dict)


class _Reading:
    """What a request says.

    Attributes:
        tools: The parameters of each tool.
        known: Every value that the caller has given and not taken back.
        latest: What their last line means, and `is_new` whether nothing has answered it yet.
    """

    def __init__(self, request: dict[str, Any]) -> None:
        functions = (tool["function"] for tool in request.get("tools", ()))
        self.tools = {function["name"]: function["parameters"] for function in functions}
        self.known: dict[str, Any] = {}
        self.latest, self.is_new = Meaning(), False
        for message in request["messages"]:
            if message["role"] == "assistant":
                self.is_new = False
            elif message["role"] == "user" and (meaning := _meaning(str(message["content"]))):
                self.latest, self.is_new = meaning, True
                self.known.pop(meaning.changes or "", None)
                self.known |= meaning.values

    def call(self, tool: str, text: str = "", **arguments: object) -> Answer:
        """A call with every known value that the tool has a parameter for."""
        names = self.tools[tool]["properties"]
        values = {name: value for name, value in self.known.items() if name in names}
        return Answer(text, tool, arguments | values)

    def open_step(self) -> tuple[str, str] | None:
        """The tool that saves the open step's value, and the name of that value."""
        for tool, parameters in self.tools.items():
            if (tool == "finish" or tool.startswith("save_")) and parameters.get("required"):
                return tool, parameters["required"][0]
        return None


def answer(request: dict[str, Any], habit: str) -> Answer:
    """The answer to a chat completions request."""
    reading = _Reading(request)
    latest, tools = reading.latest, reading.tools
    if latest.starts and latest.starts in tools:
        return reading.call(latest.starts)
    saver, name = reading.open_step() or ("", "")
    if request.get("tool_choice") == "required":
        return reading.call(saver if name in reading.known else "not_yet")
    if latest.changes not in (None, name) and reading.is_new and _GO_BACK in tools:
        return Answer(tool=_GO_BACK, arguments={"steps": [latest.changes], **latest.values})
    if booking.BOOK in tools:
        return reading.call(booking.BOOK)
    if booking.BOOK_ON_YES in tools and latest.agrees:
        return reading.call(booking.BOOK_ON_YES)
    if not saver:
        return Answer(script.OFFER)
    if name in reading.known:
        text = "" if habit == "obedient" else script.ACKNOWLEDGEMENT
        return Answer(text) if habit == "forgetful" else reading.call(saver, text)
    question = _question(name)
    return Answer(f"{script.ASIDE_REPLY} {question}" if latest.is_aside else question)


def _meaning(line: str) -> Meaning | None:
    return booking.MEANINGS.get(line) or script.meaning(line)


def _question(name: str) -> str:
    if name in booking.STEPS:
        return booking.STEPS[name].question
    return script.question(int(name.removeprefix("box_")))
