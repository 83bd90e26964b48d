"""What the stand-in models share: a few rules in place of a language model.

The library asks the questions, reads values as they were said, and reads them back. That leaves a
stand-in one job: to turn the caller's latest words into a tool call, or else into a fixed line.
"""

import re
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pipecat_unmute import ModelRequest, ToolCall

Reader = Callable[[str], object]
Schemas = Mapping[str, Mapping[str, Any]]  # The parameters of each tool on offer.


def find(pattern: str, text: str) -> list[str]:
    """Each match of whole words, or the part of it that the pattern's one group marks."""
    return re.findall(rf"(?<!\w)(?:{pattern})(?!\w)", text, re.IGNORECASE)


def words(pattern: str) -> Reader:
    """Reads the words that match, if they match just once."""
    return lambda text: found[0] if len(found := find(pattern, text)) == 1 else None


def choice(patterns: Mapping[str, str]) -> Reader:
    """Reads the choice whose pattern matches, if just one does."""

    def read(text: str) -> str | None:
        named = [name for name, pattern in patterns.items() if find(pattern, text)]
        return named[0] if len(named) == 1 else None

    return read


@dataclass(frozen=True)
class Slot:
    """A value that `step` saves. `called` is a pattern for its name, as in "change the day"."""

    step: str
    called: str
    anywhere: Reader | None = None
    when_asked: Reader | None = None


class RuleModel:
    """A `ModelCall` that follows rules. A subclass gives the words."""

    # By tool name, the pattern that asks for each task. A yes to `offer` starts the first.
    tasks: Mapping[str, str]
    # By argument name.
    slots: Mapping[str, Slot]
    # Patterns for what the caller says. `ruled_out` is the "not Friday" of "not Friday, Monday".
    yes: str
    no: str
    leave: str
    bye: str
    ruled_out: str
    # Lines to say. After one that asks nothing, the library asks the open question again.
    greeting: str
    offer: str
    left: str
    pardon: str
    what_to_change: str
    cut_off: str
    goodbye: str
    # A line for each pattern in a refusal or a tool's error. Any other gets `pardon`.
    problems: Mapping[str, str]

    async def stream(self, request: ModelRequest) -> AsyncGenerator[str | ToolCall]:
        """Yield the answer."""
        tools = {tool.name: tool.parameters for tool in request.tools}
        asked, said, replied, problem = _latest_turn(request)
        if problem:
            lines = (line for cause, line in self.problems.items() if find(cause, problem))
            yield next(lines, self.pardon)
        elif "agreed" in tools:
            doubts = find(self.no, said) or "?" in said or self._news(asked, said)
            yield ToolCall("agreed" if find(self.yes, said) and not doubts else "not_yet")
        elif request.must_call:
            # A reply would have called `finish` itself, so only unanswered words are news.
            yield (not replied and self._finish(tools, said)) or ToolCall("not_yet")
        elif request.moment.step is None:
            yield self._between_tasks(tools, asked, said)
        elif request.moment.is_opening:
            # Code opens a step, unless a side question came first or a crash cut its tool off.
            yield self.pardon if said else self.cut_off
        else:
            finish, go_back = self._finish(tools, said), self._go_back(tools, asked, said)
            if finish and go_back and find(self.no, said):
                yield go_back  # "Dana, and make it Monday" both answers and corrects.
            closing = request.moment.closing_tools
            yield finish or go_back or self._without_a_value(closing, asked, said)

    def _between_tasks(self, tools: Schemas, asked: str, said: str) -> str | ToolCall:
        wish = re.sub(self.leave, "", said, flags=re.IGNORECASE)
        accepts = asked.endswith(self.offer) and find(self.yes, said) and not find(self.no, said)
        for task, pattern in self.tasks.items():
            if task in tools and (accepts or find(pattern, wish)):
                return ToolCall(task, _taken_by(tools[task], self._values(said)))
        if find(self.leave, said):
            return self.left
        if not tools or find(f"{self.bye}|{self.no}", said):
            return self.goodbye
        return self.offer if said else self.greeting

    def _finish(self, tools: Schemas, said: str) -> ToolCall | None:
        if not (finish := tools.get("finish")) or find(self.leave, said):
            return None
        # The step's own value comes first, and then those of later steps.
        own = next(iter(finish["properties"]), None)
        values = _taken_by(finish, self._values(said, asked_for=own))
        if own in finish.get("required", ()):
            # With only later values the call is refused, and the library keeps them.
            return ToolCall("finish", values) if values else None
        declines = find(self.no, said) and not self._values(said)
        return ToolCall("finish", values) if own in values or declines else None

    def _go_back(self, tools: Schemas, asked: str, said: str) -> ToolCall | None:
        if not (go_back := tools.get("go_back_to_step")):
            return None
        values = _taken_by(go_back, self._news(asked, said))
        named = [name for name, slot in self.slots.items() if find(slot.called, said)]
        earlier = go_back["properties"]["steps"]["items"]["enum"]
        steps = [step for name in values or named if (step := self.slots[name].step) in earlier]
        return ToolCall("go_back_to_step", {"steps": steps, **values}) if steps else None

    def _without_a_value(self, closing: Sequence[str], asked: str, said: str) -> str | ToolCall:
        if find(self.leave, said):
            return ToolCall("leave_task", {"request": said})
        if find(self.bye, said):
            return self.goodbye
        if closing and find(self.no, said) and not asked.endswith(self.what_to_change):
            return self.what_to_change
        if closing and find(f"{self.yes}|{self.no}", said):
            # The library fills in the arguments from the state, and reads them back.
            return ToolCall(closing[0])
        return self.pardon

    def _values(self, said: str, asked_for: str | None = None) -> dict[str, object]:
        said = re.sub(self.ruled_out, "", said, flags=re.IGNORECASE)
        values = {}
        for name, slot in self.slots.items():
            readers = [slot.anywhere, slot.when_asked if name == asked_for else None]
            if value := next(filter(None, (read(said) for read in readers if read)), None):
                values[name] = value
        return values

    def _news(self, asked: str, said: str) -> dict[str, object]:
        """The caller's values, less those that only repeat the agent's line."""
        values = self._values(said)
        return {name: v for name, v in values.items() if not find(re.escape(str(v)), asked)}


def _taken_by(tool: Mapping[str, Any], values: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in values.items() if name in tool["properties"]}


def _latest_turn(request: ModelRequest) -> tuple[str, str, str, str]:
    """The agent's line, the caller's answer, and the agent's reply and any error since."""
    line = asked = said = problem = ""
    for message in request.messages:
        role, text = message["role"], str(message.get("content") or "").replace("\u2019", "'")
        if role == "assistant" and text:
            line = text
        # What the library writes in the caller's place is in brackets.
        elif role == "user" and not text.startswith("("):
            asked, said, problem, line = line, text, "", ""
        elif role == "tool":
            problem = text if find('"refused"|"error"', text) else ""
    return asked, said, line, problem
