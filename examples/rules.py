"""What the stand-in models share: a few rules in place of a language model.

A stand-in lets an example run with no key. Like a weak model, it never calls `finish` in a live
reply, so the finish check ends each step. Its answer depends on the request alone.
"""

import json
import re
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from babel.dates import format_date
from babel.lists import format_list
from babel.numbers import format_decimal

from pipecat_unmute import ModelRequest, Tool, ToolCall


@dataclass(frozen=True)
class Line:
    """One thing that the caller said. `asked` is whether it answers the slot's own question."""

    text: str
    asked: bool
    today: date


@dataclass(frozen=True)
class Slot:
    """One value that a stand-in listens for.

    Attributes:
        name: The argument of `finish`, and `step` the step that saves it.
        question: Asks for the value.
        proposal: Asks whether a value that was given earlier, `{}`, is right.
        called: A pattern for what callers call it, as in "change the day".
        read: Finds the value in a line, or returns None.
    """

    name: str
    step: str
    question: str
    proposal: str
    called: str
    read: Callable[[Line], object]


@dataclass(frozen=True)
class Phrases:
    """Patterns for what the caller says, one for the main agent's offers, then lines to say."""

    yes: str
    no: str
    doubt: str
    change: str
    leave: str
    bye: str
    offer: str
    noted: str
    pardon: str
    what_to_change: str
    go_ahead: str
    goodbye: str


@dataclass
class Heard:
    """What a conversation has established.

    Attributes:
        values: The caller's latest value for each slot.
        text: Their latest words, and `prompt` what the agent had just said.
        given: The slots that those words gave or agreed to.
        changed: The slots that they gave a new value, or asked to change.
        problem: The refusal or the error that a tool has returned since.
    """

    values: dict[str, Any] = field(default_factory=dict)
    text: str = ""
    prompt: str = ""
    given: set[str] = field(default_factory=set)
    changed: set[str] = field(default_factory=set)
    problem: str | None = None


def has(pattern: str, text: str) -> bool:
    """Whether the text has these whole words."""
    return re.search(rf"\b(?:{pattern})\b", text, re.IGNORECASE) is not None


class RuleModel:
    """A `ModelCall` for one group of steps. A subclass gives the words."""

    language: str
    slots: Sequence[Slot]
    phrases: Phrases
    closing_tool: str
    done_line: str
    """Words of the closing tool's `say`, after which earlier answers no longer apply."""

    async def stream(self, request: ModelRequest) -> AsyncGenerator[str | ToolCall, None]:
        """Yield the one answer."""
        tools = {tool.name: tool for tool in request.tools}
        wanted = tools["finish"].parameters["properties"] if "finish" in tools else ()
        slot = next((slot for slot in self.slots if slot.name in wanted), None)
        opening = "This step has just begun" in request.system
        heard = self._listen(request, None if opening else slot)
        # Words that resume a task may also change what it had saved.
        resumes = has(self.phrases.offer, heard.prompt)
        if request.must_call:
            yield self._decide(heard, slot, tools)
        elif "leave_task" not in tools:
            yield self.outside_steps(request, heard)
        elif (not opening or resumes) and (move := self._move(heard, tools)):
            yield move
        elif slot:
            yield self._ask(heard, slot, tools["finish"], opening)
        else:
            yield self._close(heard, tools[self.closing_tool], request.system, opening)

    def outside_steps(self, request: ModelRequest, heard: Heard) -> str | ToolCall:
        """The main agent's answer."""
        raise NotImplementedError

    def show(self, value: object) -> str:
        """A value as it is said."""
        if isinstance(value, list):
            return format_list(value, locale=self.language)
        if isinstance(value, float):
            return format_decimal(value, locale=self.language)
        with suppress(ValueError):
            return format_date(date.fromisoformat(str(value)), "full", self.language)
        return str(value)

    def agrees(self, text: str) -> bool:
        """Whether the words are a plain yes."""
        words = self.phrases
        return has(words.yes, text) and not has(f"{words.no}|{words.doubt}|{words.change}", text)

    def _listen(self, request: ModelRequest, current: Slot | None) -> Heard:
        stated = re.search(r"Today is \w+ ([\d-]{10})", request.system)
        today = date.fromisoformat(stated[1]) if stated else date.today()
        messages = [m for m in request.messages if isinstance(m.get("content"), str)]
        messages = [m for m in messages if not m["content"].startswith("(Automatic note")]
        latest = next((m for m in reversed(messages) if m["role"] == "user"), None)
        heard, prompt = Heard(), ""
        for message in messages:
            role, text = message["role"], message["content"].replace("\u2019", "'")
            if role == "assistant":
                prompt = text
                if self.done_line in text:
                    heard.values.clear()
            elif role == "tool":
                with suppress(ValueError, AttributeError):
                    result = json.loads(text)
                    heard.problem = result.get("refused") or result.get("error")
            elif role == "user":
                heard = Heard(heard.values, text, prompt)
                for slot in self.slots:
                    # A barge-in can cut the question short, so the open step counts as asking.
                    self._take(heard, slot, today, message is latest and slot is current)
                # A line that was cut short never reaches the history, so an offer is answered once.
                prompt = "" if has(self.phrases.offer, prompt) else prompt
        return heard

    def _take(self, heard: Heard, slot: Slot, today: date, is_open: bool) -> None:
        words, text, name = self.phrases, heard.text, slot.name
        proposed = slot.proposal.partition("{}")[0] in heard.prompt
        asked = is_open or proposed or slot.question in heard.prompt
        value = None if has(words.doubt, text) else slot.read(Line(text, asked, today))
        named = has(slot.called, text) and (
            has(f"{words.change}|{words.no}", text) or words.what_to_change in heard.prompt
        )
        if value is not None:
            heard.given.add(name)
            if heard.values.get(name) != value:
                heard.changed.add(name)
            heard.values[name] = value
        elif proposed and name in heard.values and self.agrees(text):
            heard.given.add(name)
        elif named or (asked and has(words.no, text)):
            heard.values.pop(name, None)
            heard.changed.add(name)

    def _decide(self, heard: Heard, slot: Slot | None, tools: dict[str, Tool]) -> ToolCall:
        if "agreed" in tools:
            agreed = self.agrees(heard.text) and not heard.changed and "?" not in heard.text
            return ToolCall("agreed" if agreed else "not_yet")
        if slot and slot.name in heard.given:
            return ToolCall("finish", {slot.name: heard.values[slot.name]})
        declined = slot and self._declines(heard, slot, tools["finish"])
        return ToolCall("finish" if declined else "not_yet")

    def _declines(self, heard: Heard, slot: Slot, finish: Tool) -> bool:
        is_optional = slot.name not in finish.parameters["required"]
        return is_optional and slot.question in heard.prompt and has(self.phrases.no, heard.text)

    def _move(self, heard: Heard, tools: dict[str, Tool]) -> ToolCall | None:
        if heard.problem:
            return None
        back = tools.get("go_back_to_step")
        earlier = back.parameters["properties"]["steps"]["items"]["enum"] if back else ()
        if steps := [s.step for s in self.slots if s.name in heard.changed and s.step in earlier]:
            return ToolCall("go_back_to_step", {"steps": steps})
        if has(self.phrases.leave, heard.text) and not heard.given:
            return ToolCall("leave_task", {"request": heard.text})
        return None

    def _ask(self, heard: Heard, slot: Slot, finish: Tool, opening: bool) -> str:
        words, value = self.phrases, heard.values.get(slot.name)
        if heard.problem:
            return f"{self.explain(heard.problem)} {slot.question}"
        if not opening:
            if slot.name in heard.given or self._declines(heard, slot, finish):
                return words.noted
            if has(words.bye, heard.text):
                return words.goodbye
        question = slot.question if value is None else slot.proposal.format(self.show(value))
        understood = opening or heard.changed or has(words.doubt, heard.text)
        return question if understood else f"{words.pardon} {question}"

    def _close(self, heard: Heard, tool: Tool, system: str, opening: bool) -> str | ToolCall:
        if heard.problem:
            return f"{self.explain(heard.problem)} {self.phrases.what_to_change}"
        if "may already have run" in system and not heard.text:
            return self.phrases.go_ahead
        if not (opening or self.agrees(heard.text)):
            if has(self.phrases.bye, heard.text):
                return self.phrases.goodbye
            says_no = has(f"{self.phrases.no}|{self.phrases.change}", heard.text)
            if says_no and self.phrases.what_to_change not in heard.prompt:
                return self.phrases.what_to_change
        # The step's instructions hold the saved values as name=JSON, even in a resumed call.
        arguments = {}
        for name in tool.parameters["properties"]:
            with suppress(ValueError):
                arguments[name] = json.JSONDecoder().raw_decode(system.partition(f" {name}=")[2])[0]
        return ToolCall(tool.name, arguments)

    def explain(self, problem: str) -> str:
        """A refusal or an error, as it is told to the caller."""
        cause = problem.split(": ", 1)[-1].split(". ")[0].rstrip(".")
        return f"Sorry, {cause[:1].lower()}{cause[1:]}."
