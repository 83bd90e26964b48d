"""Keeps tool calls that a model writes as text out of its speech, and recovers them."""

import ast
import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import Any

from pipecat_unmute.model import ToolCall

_MAX_CHARS, _MAX_CALLS = 20_000, 32

# How a call begins. Every repeat is bounded, so only a short tail is ever in doubt.
_GAP = r"\s{0,64}"
_OPENERS = (
    r"</?(?:tool|function|invoke|start_function|\||\uff5c)|\[tool_|```",
    rf"(?:\[{_GAP})?\{{{{1,2}}{_GAP}(?:[\"'][^\"'{{}}\n]{{1,64}}[\"']{_GAP}:|\w{{1,64}}: ?[\"'])",
    r"(?<=\n) ?(?:\{\}|commentary to=|to=functions\.)",
)
_BEFORE_NAME = r"[\[`]?(?<!\w)(?:functions\.|default_api\.)?"
# "book(s)" and "finish (soon)" are speech.
_AFTER_NAME = rf"\([a-z]{{0,3}}+[^)]|\(\)| \(\w{{1,64}}=|\[args\]|:?{_GAP}\{{{_GAP}[\"'}}]"
_ATOM = r"(\(\?<[!=]\\.\)|\(\?:|[()|?])|(?:\\u\w{4}|\\.|\[(?:\\.|[^]])+\]|.)(?:\{\d+,\d+\}\+?)?"

_WRAPPING = r"""(?:[\s:">]|<[|\uff5c][^<>]{1,40}>|\[args\]|json|```)*+"""
_XML_ARGUMENT = r"""\s*<parameter(?:=| name=")(\w+)"?>([^<]*)</parameter>"""
_TOKEN = re.compile(r""""(?:\\.|[^"\\])*+"?|'(?:\\.|[^'\\])*+'?|[][(){}]|\w+""", re.DOTALL)
_CONSTANTS = {"true": "True", "false": "False", "null": "None"}
_NAME_KEYS = ("tool", "tool_name", "function", "action", "name")
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input", "action_input")


@lru_cache(maxsize=256)
def _patterns(names: frozenset[str]) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """One pattern for how a call begins, and one that also matches a beginning cut short."""
    tools = "|".join(map(re.escape, sorted(names | {"finish"})))
    whole = "|".join([*_OPENERS, f"{_BEFORE_NAME}(?:{tools})(?:{_AFTER_NAME})"])
    cut_short = re.sub(_ATOM, lambda atom: atom[1] or rf"(?:{atom[0]}|\Z)", whole)
    return re.compile(whole, re.IGNORECASE), re.compile(cut_short, re.IGNORECASE)


class LeakFilter:
    """Passes speech straight through, and speaks nothing from where a call begins.

    Only a tail that the next chunk could turn into a call waits, such as `<` or `fini`. What
    follows a call is dropped, as it cannot be told from the call or from an invented result.
    """

    def __init__(self, tool_names: Collection[str]) -> None:
        self._names = frozenset(tool_names)
        self._whole, self._cut_short = _patterns(self._names)
        # The patterns look one character back, so the last one spoken stays in front.
        self._text = "\n"
        self._leaking = False

    def feed(self, chunk: str) -> str:
        """The part of the reply that can be spoken now."""
        if self._leaking:
            self._text += chunk[: max(0, _MAX_CHARS - len(self._text))]
            return ""
        text = self._text + chunk
        doubt = self._cut_short.search(text, 1)
        assert doubt, "it matches at the end of any text"
        self._leaking = bool(self._whole.match(text, doubt.start()))
        self._text = text[doubt.start() - 1 :][:_MAX_CHARS]
        return text[1 : doubt.start()]

    def close(self) -> tuple[str, list[ToolCall]]:
        """The speech that was held back, and the calls that were written as text."""
        text = self._text[1:]
        if self._leaking:
            return "", [*islice(_written_calls(text, self._names), _MAX_CALLS)]
        # A reply can break off inside the opening of a call.
        return re.sub(r"(?s)(\[?\s*\{+\s*[\"']|<\w\w|[\w-]+\().*", "", text), []


def _written_calls(text: str, names: frozenset[str]) -> Iterator[ToolCall]:
    """The calls up to the first broken one, whose arguments could pass for other calls."""
    known = {name.lower(): name for name in names}
    tools = "|".join(map(re.escape, names)) or "(?!)"
    start = re.compile(rf"(?<![\w-])({tools}){_WRAPPING}(?=[{{(<])|(?=\{{(?!\{{))", re.IGNORECASE)
    end = 0
    while found := start.search(text, end):
        try:
            value, end = _read_value(text, found.end())
        except Exception:  # Python's parser has many ways to refuse text.
            return
        named = {known.get(found[1].lower()): value} if found[1] else value
        yield from _calls_in(named, names)


def _read_value(text: str, start: int) -> tuple[Any, int]:
    """The JSON, Python or XML value that starts here, and where it ends."""
    if text[start] == "<":
        if not (xml := re.compile(rf"((?:{_XML_ARGUMENT})*+)\s*</").match(text, start)):
            raise ValueError
        return {key: value.strip() for key, value in re.findall(_XML_ARGUMENT, xml[1])}, xml.end()
    depth = 0
    for token in _TOKEN.finditer(text, start):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if depth == 0:
            return _parse(text[start : token.end()]), token.end()
    raise ValueError


def _parse(source: str) -> Any:
    with suppress(ValueError):
        return json.loads(source, strict=False)
    source = _TOKEN.sub(lambda token: _CONSTANTS.get(token[0], token[0]), source)
    call: Any = ast.parse(f"f{source}" if source[0] == "(" else f"f({source})", mode="eval").body
    value = {word.arg: ast.literal_eval(word.value) for word in call.keywords}
    if call.args:
        (only,) = call.args
        value = ast.literal_eval(only) | value
    return json.loads(json.dumps(value))


def _calls_in(value: Any, names: frozenset[str], depth: int = 0) -> Iterator[ToolCall]:
    if depth > 4 or not isinstance(value, dict | list):
        return
    parts = value if isinstance(value, dict) else dict(enumerate(value))
    if key := next((key for key in _NAME_KEYS if isinstance(parts.get(key), str)), None):
        flat = {k: v for k, v in parts.items() if k not in (key, "type", "id")}
        arguments = next((parts[k] for k in _ARGUMENT_KEYS if k in parts), flat) or {}
        if isinstance(arguments, str):
            with suppress(ValueError, RecursionError):
                arguments = json.loads(arguments)
        parts, depth = {parts[key].removeprefix("functions."): arguments}, 4
    for name, inner in parts.items():
        if name in names and isinstance(inner, dict):
            yield ToolCall(name, inner)
        else:
            yield from _calls_in(inner, names, depth + 1)
