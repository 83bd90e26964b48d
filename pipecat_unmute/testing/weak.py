"""Models that understand the caller from labels, and have one habit each.

An answer depends on the request alone, so these work with look-ahead and can be shared. They read
its tools, its messages and its `moment`, and never its prompt.
"""

from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pipecat_unmute.model import Json, ModelRequest, Note, Tool, ToolCall

type Label = Mapping[str, Any] | ToolCall | bool
type Meanings = Mapping[str, Label | Sequence[Label]]
type Answer = list[str | ToolCall]


@dataclass
class _Reading:
    """What a request says, by the labels.

    Attributes:
        values: Everything the caller has given, with later words winning.
        latest: The labels of their latest words.
        tried: The tools called since then, and `result` what the last one gave.
    """

    request: ModelRequest
    tools: dict[str, Tool]
    values: Json = field(default_factory=dict)
    latest: Sequence[Label] = ()
    tried: list[str] = field(default_factory=list)
    result: str = ""

    @property
    def is_opening(self) -> bool:
        return self.request.moment.is_opening

    @property
    def is_in_step(self) -> bool:
        # A step may offer neither tool, and a check's request has no moment.
        return bool(self.request.moment.step or self.tools.keys() & {"finish", "leave_task"})

    @property
    def wanted_calls(self) -> list[ToolCall]:
        return [label for label in self.latest if isinstance(label, ToolCall)]

    @property
    def new_values(self) -> Json:
        labels = (label for label in self.latest if isinstance(label, Mapping))
        return {name: value for label in labels for name, value in label.items()}

    def call(self, name: str) -> ToolCall | None:
        """A call of this tool, if it is offered and the caller has given all that it needs."""
        if name not in self.tools or any(label is False for label in self.latest):
            return None
        if not self.values.keys() >= set(self.tools[name].parameters.get("required", ())):
            return None
        return ToolCall(name, self.taken_by(name, self.values))

    def taken_by(self, name: str, values: Json) -> Json:
        """Those of the values that this tool has an argument for."""
        properties = self.tools[name].parameters["properties"]
        return {key: value for key, value in values.items() if key in properties}

    def own_arguments(self, name: str) -> Sequence[str]:
        """A tool's arguments, without those that `finish` takes for later steps."""
        if name == "finish":
            return self.request.moment.step_arguments
        return [*self.tools[name].parameters["properties"]] if name in self.tools else []


class ObedientModel:
    """Asks for what a step needs, and calls `finish` in silence once the caller has given it.

    It passes every value that it knows to a task's tool and to `finish`, and the values in the
    caller's latest words to `go_back_to_step`.

    Args:
        meanings: What each of the caller's lines means: a dict of the values it gives, a
            `ToolCall` it asks for, `True` for yes, `False` for no or a doubt, or a list of these.
            Any other line means nothing.
    """

    def __init__(self, meanings: Meanings) -> None:
        self.meanings = meanings

    async def stream(self, request: ModelRequest) -> AsyncGenerator[str | ToolCall]:
        """Yield the answer."""
        reading = self._read(request)
        for part in self._decide(reading) if request.must_call else self._reply(reading):
            yield part

    def _read(self, request: ModelRequest) -> _Reading:
        reading = _Reading(request, {tool.name: tool for tool in request.tools})
        for message in request.messages:
            said = message.get("content")
            if message["role"] == "user" and not isinstance(message, Note):
                meaning = self.meanings.get(str(said), ())
                reading.latest = meaning if isinstance(meaning, Sequence) else [meaning]
                reading.tried = []
                reading.result = ""
                for label in reading.latest:
                    if isinstance(label, Mapping):
                        reading.values |= label
            elif message["role"] == "tool":
                reading.result = str(said)
            reading.tried += [call["function"]["name"] for call in message.get("tool_calls") or ()]
        return reading

    def _decide(self, reading: _Reading) -> Answer:
        if "agreed" in reading.tools:
            return [ToolCall("agreed" if [*reading.latest] == [True] else "not_yet")]
        for label in reading.wanted_calls:
            if label.name == "go_back_to_step":
                return [reading.call("finish") or ToolCall("not_yet", label.arguments)]
            if label.name in reading.tools:
                return [self._with_values(reading, label)]
        return [reading.call("finish") or ToolCall("not_yet")]

    def _reply(self, reading: _Reading) -> Answer:
        for wanted in () if reading.is_opening else reading.wanted_calls:
            if wanted.name in reading.tools and wanted.name not in reading.tried:
                return [self._with_values(reading, wanted)]
        if closing_tools := reading.request.moment.closing_tools:
            tool = closing_tools[0]
            call = None if tool in reading.tried else reading.call(tool)
            return [call or self._question(reading, tool)]
        if reading.is_in_step and "finish" not in reading.tools:
            return [self._question(reading, "ask_to_confirm")]
        if "finish" not in reading.tools:
            return ["Is there anything else?" if reading.tools else "Goodbye."]
        finish = None if "finish" in reading.tried else self._finish(reading)
        if finish is None:
            return [self._question(reading, "finish")]
        return self._open(reading, finish) if reading.is_opening else self._end(finish)

    def _finish(self, reading: _Reading) -> ToolCall | None:
        return reading.call("finish")

    def _with_values(self, reading: _Reading, wanted: ToolCall) -> ToolCall:
        """The call that the caller asked for. The label's own arguments win."""
        values = reading.taken_by(wanted.name, self._volunteered(reading, wanted.name))
        return ToolCall(wanted.name, {**values, **wanted.arguments})

    def _volunteered(self, reading: _Reading, tool: str) -> Json:
        if tool == "go_back_to_step":
            return reading.new_values
        return {} if reading.is_in_step else reading.values

    def _question(self, reading: _Reading, tool: str) -> str:
        if reading.result and "refused" not in reading.result:
            return "I have the result."
        names = reading.own_arguments(tool)
        return f"What is the {' and '.join(names)}?" if names else "Shall we go on?"

    def _open(self, reading: _Reading, finish: ToolCall) -> Answer:
        return [self._question(reading, "finish")]

    def _end(self, finish: ToolCall) -> Answer:
        return [finish]


class ChattyModel(ObedientModel):
    """Says "Got it." with each `finish`."""

    def _end(self, finish: ToolCall) -> Answer:
        return ["Got it.", finish]


class ForgetfulModel(ObedientModel):
    """Says "Noted." and never calls `finish`, so only the finish check ends a step."""

    def _end(self, finish: ToolCall) -> Answer:
        return ["Noted."]


class EagerModel(ObedientModel):
    """Calls `finish` as a step opens, if the caller gave its values earlier.

    Its replies give only the open step's own values, so no step is passed before it opens.
    """

    def _finish(self, reading: _Reading) -> ToolCall | None:
        finish = super()._finish(reading)
        if finish is None:
            return None
        own = reading.own_arguments("finish")
        return ToolCall("finish", {k: v for k, v in finish.arguments.items() if k in own})

    def _volunteered(self, reading: _Reading, tool: str) -> Json:
        return {}

    def _open(self, reading: _Reading, finish: ToolCall) -> Answer:
        return [f"I have {', '.join(map(str, finish.arguments.values()))}. Is that right?", finish]


class SilentModel(ObedientModel):
    """Gives empty replies in a step.

    Args:
        times: How many in a row before it answers. Four or more means that it never does.
    """

    def __init__(self, meanings: Meanings, *, times: int = 1) -> None:
        super().__init__(meanings)
        self.times = times

    def _reply(self, reading: _Reading) -> Answer:
        if reading.is_in_step and reading.request.moment.empty_replies < self.times:
            return []
        return super()._reply(reading)


class InventingModel(ObedientModel):
    """Calls `finish` whatever the caller says, and makes up the values that they did not give.

    It makes up later steps' values too, for a task's tool and for `finish`.

    Args:
        inventions: The values that it makes up, by name.
    """

    def __init__(self, meanings: Meanings, *, inventions: Mapping[str, Any]) -> None:
        super().__init__(meanings)
        self.inventions = inventions

    def _read(self, request: ModelRequest) -> _Reading:
        reading = super()._read(request)
        reading.values = {**self.inventions, **reading.values}
        reading.latest = [label for label in reading.latest if label is not False]
        return reading


class AgreeableModel(ObedientModel):
    """Takes every answer for a yes: in each check, and by calling the closing tool again."""

    def _read(self, request: ModelRequest) -> _Reading:
        reading = super()._read(request)
        reading.latest = [label for label in reading.latest if label is not False]
        return reading

    def _decide(self, reading: _Reading) -> Answer:
        first = reading.request.tools[0].name
        return [reading.call(first) or ToolCall(first)]


class TalkingModel(ObedientModel):
    """Never calls a tool in a reply, and tells the caller "You're booked." when it should."""

    def _reply(self, reading: _Reading) -> Answer:
        answer = super()._reply(reading)
        if any(isinstance(part, ToolCall) for part in answer):
            return ["You're booked." if reading.request.moment.closing_tools else "Noted."]
        return answer
