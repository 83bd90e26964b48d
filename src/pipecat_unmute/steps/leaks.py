"""Keeps tool calls that a model writes as text out of its speech, and recovers them."""

import ast
import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from pipecat_unmute.models.protocol import ToolCall

_TAGS = ("<tool_call", "<function", "<|", "<invoke", "[tool_call", "```")
_CLOSING_NOISE = re.compile(r"</?[\w|][^<>]{0,80}>|```\w*|\[/?tool_calls?\]|[][{}]", re.IGNORECASE)
_XML_CALL = re.compile(r"<(?:function=|(?:function|invoke) name=\")([\w-]+)\"?>", re.IGNORECASE)
_XML_ARGUMENT = re.compile(r"\s*<parameter(?:=| name=\")(\w+)\"?>([^<]*)</parameter>")
_MAX_CHARS = 20_000


@lru_cache(maxsize=256)
def _openers(names: frozenset[str]) -> re.Pattern[str]:
    tags = "|".join(map(re.escape, _TAGS))
    tools = "|".join(map(re.escape, names)) or "(?!)"
    named = rf"(?<![\w.])(?:functions\.)?(?P<name>{tools})(?:\(|\s*(?=\{{))"
    return re.compile(rf"(?i:{tags})|(?:\[\s*)?\{{\s*[\"'}}]|\[?{named}")


class LeakFilter:
    """Passes speech straight through. From where a call begins, it holds the reply's rest."""

    def __init__(self, tool_names: Collection[str]) -> None:
        self._names = frozenset(tool_names)
        self._opener = _openers(self._names)
        self._held: list[str] = []
        self._leaking = False
        self._last_spoken = "."

    def feed(self, chunk: str) -> str:
        """The part of the reply that can be spoken now."""
        self._held.append(chunk)
        if self._leaking:
            return ""
        text = "".join(self._held)
        found = self._opener.search(text)
        self._leaking = found is not None
        cut = found.start() if found else self._doubt(text)
        self._held = [text[cut:]]
        self._last_spoken = text[:cut].rstrip(" ")[-1:] or self._last_spoken
        return text[:cut]

    def close(self) -> tuple[str, list[ToolCall]]:
        """The speech that was held back, and the calls that were written as text."""
        text = "".join(self._held)[:_MAX_CHARS]
        if not self._leaking:
            return text if text.strip("{[ \n") else "", []
        calls: list[ToolCall] = []
        prose = []
        while found := self._opener.search(text):
            prose.append(text[: found.start()])
            # What follows a broken call cannot be told from the call, so none of it is spoken.
            text = self._close_after(text, found, calls) or ""
        speech = " ".join(_CLOSING_NOISE.sub(" ", " ".join([*prose, text])).split())
        offered = [call for call in calls if call.name in self._names]
        return f" {speech}" if re.search(r"\w", speech) else "", offered

    def _close_after(self, text: str, found: re.Match[str], calls: list[ToolCall]) -> str | None:
        """Read the call that starts here. Return what follows it, or None if it is broken."""
        rest = text[found.start() :]
        if xml := _XML_CALL.match(rest):
            return _read_named(xml[1], rest[xml.end() :], calls)
        if found["name"]:
            return _read_named(found["name"], text[found.end("name") :], calls)
        if not found[0].endswith(("'", '"', "}")):
            wrapper = _CLOSING_NOISE.match(rest)
            return rest[wrapper.end() :] if wrapper else None
        value, after = _read_literal(rest)
        calls.extend(_calls_in(value, self._names))
        return after

    def _doubt(self, text: str) -> int:
        """Where a tail begins that the next chunk could turn into a call."""
        if brace := re.search(r"(\[\s*\{?|\{)\s*\Z", text[-40:]):
            return len(text) - len(brace[0])
        for size in range(min(len(text), 10), 0, -1):
            if any(tag.startswith(text[-size:].lower()) for tag in _TAGS):
                return len(text) - size
        # A sentence opens with a capital, and a tool's name seldom does.
        if word := re.search(r"(?<![\w.])\[?([\w.-]+)\s*\Z", text[-90:]):
            start = len(text) - len(word[0])
            opens = (text[:start].rstrip(" ")[-1:] or self._last_spoken) in ".!?:\n"
            names = (prefix + name for name in self._names for prefix in ("", "functions."))
            if (opens or "_" in word[1]) and any(name.startswith(word[1]) for name in names):
                return start
        return len(text)


def _read_named(name: str, text: str, calls: list[ToolCall]) -> str | None:
    arguments: Any = {}
    after: str | None = text.lstrip()
    if text.lstrip("( \n").startswith("{"):
        arguments, after = _read_literal(text.lstrip("( \n"))
        after = after and after.lstrip(") ")
    elif text.startswith("("):
        arguments, after = _read_keywords(text)
    else:
        while after and (found := _XML_ARGUMENT.match(after)):
            arguments[found[1]], after = found[2].strip(), after[found.end() :]
        if after is not None and not after.lstrip().startswith("</"):
            return None
    if after is not None and isinstance(arguments, dict):
        calls.append(ToolCall(name, arguments))
    return after


def _read_literal(text: str) -> tuple[Any, str | None]:
    with suppress(ValueError, RecursionError):
        value, end = json.JSONDecoder().raw_decode(text)
        return value, text[end:]
    end = text.rfind("]" if text.startswith("[") else "}") + 1
    with suppress(Exception):
        return json.loads(json.dumps(ast.literal_eval(text[:end]))), text[end:]
    return None, None


def _read_keywords(text: str) -> tuple[Any, str | None]:
    for closer in [*re.finditer(r"\)", text)][:20]:
        with suppress(Exception):
            call = ast.parse(f"f{text[: closer.end()]}", mode="eval").body
            assert isinstance(call, ast.Call) and not call.args
            arguments = {word.arg: ast.literal_eval(word.value) for word in call.keywords}
            return json.loads(json.dumps(arguments)), text[closer.end() :]
    return None, None


def _calls_in(value: Any, names: Collection[str], depth: int = 0) -> Iterator[ToolCall]:
    if isinstance(value, list) and depth < 4:
        for item in value:
            yield from _calls_in(item, names, depth + 1)
    elif isinstance(value, dict) and depth < 4:
        name = next(
            (v for k in ("name", "tool", "function") if isinstance(v := value.get(k), str)), ""
        )
        if name:
            keys = ("arguments", "parameters", "args", "input")
            arguments: Any = next((value[key] for key in keys if key in value), {})
            if isinstance(arguments, str):
                arguments = _read_literal(arguments)[0]
            if isinstance(arguments, dict):
                yield ToolCall(name.removeprefix("functions."), arguments)
            return
        for key, inner in value.items():
            if key in names and isinstance(inner, dict):
                yield ToolCall(key, inner)
            else:
                yield from _calls_in(inner, names, depth + 1)
