"""Keeps tool calls that a model writes as text out of its speech, and recovers them."""

import ast
import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import Any

import regex

from pipecat_unmute.model import ToolCall

_MAX_CHARS = 20_000
_MAX_CALLS = 32
_MAX_DEPTH = 4

# These are `\w` and `\s` as `re` reads them. The `regex` package draws both a little differently.
_WORD_CHAR = r"[\p{L}\p{N}_]"
_SPACE = r"[\s\x1c-\x1f]"

# The ways in which a call begins, each beside an example. Every repeat has a limit, so only a
# short tail of the reply is ever held back.
_GAP = _SPACE + "{0,64}"
_WORD = _WORD_CHAR + "{1,64}"
_MARKUP = r"""
    </? (?: tool | function | invoke | start_function )  # <tool_call>
  | </? [|\uff5c]                                        # <|python_tag|>, or with a wide bar
  | \[tool_                                              # [TOOL_CALLS]
  | ```                                                  # ```json
"""
_OBJECT = rf"""
    (?: \[ {_GAP} )? \{{ \{{? {_GAP}                     # One or two braces, perhaps in a list.
    (?: ["'] [^"'{{}}\n]{{1,64}} ["'] {_GAP} :           # {{"name":
      | {_WORD} : [ ]? ["']                              # {{name: "
    )
"""
_AT_LINE_START = r"""
    (?<=\n) [ ]?
    (?: \{\}                                             # {}
      | commentary[ ]to=                                 # commentary to=functions.book
      | to=functions\.                                   # to=functions.book
    )
"""
_BEFORE_TOOL_NAME = rf"""
    [\[`]? (?<!{_WORD_CHAR})                             # [book or `book, but not rebook
    (?: functions\. | default_api\. )?                   # functions.book
"""
# A short ending in brackets is speech. U+0131 is the dotless i of Turkish endings.
_AFTER_TOOL_NAME = rf"""
    \( [a-z\u0131]{{0,3}}+ [^)]                          # book(day=, but not book(s)
  | \(\)                                                 # book()
  | [ ] \( {_WORD} =                                     # book (day=, but not book (soon)
  | \[args\]                                             # book[ARGS]
  | :? {_GAP} \{{ {_GAP} ["'}}]                          # book: {{"day"
"""

# What is left of a call when the reply ends before the call can be recognised.
_BROKEN_OFF_CALL = re.compile(
    r"""
    (?: \[? \s* \{+ \s* ["']  # {"na
      | <\w\w                 # <too
      | [\w-]+ \(             # book(
    ) .*
    """,
    re.VERBOSE | re.DOTALL,
)

# What can stand between a tool's name and its arguments, such as `[ARGS]` or `<|message|>`.
_BEFORE_ARGUMENTS = r"""(?:[\s:">]|<[|\uff5c][^<>]{1,40}>|\[args\]|json|```)*+"""
# This matches `<parameter=day>Friday</parameter>` and `<parameter name="day">Friday</parameter>`.
_XML_ARGUMENT = re.compile(r"""\s*<parameter(?:=| name=")(\w+)"?>([^<]*)</parameter>""")
_XML_ARGUMENTS = re.compile(rf"(?P<arguments>(?:{_XML_ARGUMENT.pattern})*+)\s*</")
# A string is one token, so that a bracket or a `true` inside it is left alone.
_TOKEN = re.compile(
    r"""
    " (?: \\. | [^"\\] )*+ "?  # "Friday", where the closing quote may be missing
  | ' (?: \\. | [^'\\] )*+ '?  # 'Friday'
  | [][(){}]                   # One bracket.
  | \w+                        # true
    """,
    re.VERBOSE | re.DOTALL,
)
_JSON_TO_PYTHON = {"true": "True", "false": "False", "null": "None"}
_NAME_KEYS = ("tool", "tool_name", "function", "action", "name")
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input", "action_input")


@lru_cache(maxsize=256)
def _call_opening(tool_names: frozenset[str]) -> regex.Pattern[str]:
    """The pattern for the first characters of a written call."""
    any_name = "|".join(map(regex.escape, sorted(tool_names | {"finish"})))
    named_call = f"{_BEFORE_TOOL_NAME} (?:{any_name}) (?:{_AFTER_TOOL_NAME})"
    openings = [_MARKUP, _OBJECT, _AT_LINE_START, named_call]
    return regex.compile("|".join(openings), regex.VERBOSE | regex.IGNORECASE)


class LeakFilter:
    """Passes speech straight through, and speaks nothing from where a call begins.

    Only a tail that the next chunk could turn into a call waits, such as `<` or `fini`. What
    follows a call is dropped, as it cannot be told from the call or from an invented result.
    """

    def __init__(self, tool_names: Collection[str]) -> None:
        self._tool_names = frozenset(tool_names)
        self._opening = _call_opening(self._tool_names)
        # This is the last character spoken and then the text that is held back. That character
        # is kept because the pattern looks one character back. A reply begins on a new line.
        self._text = "\n"
        self._leaking = False

    def feed(self, chunk: str) -> str:
        """The part of the reply that can be spoken now."""
        if self._leaking:
            room = max(0, _MAX_CHARS - len(self._text))
            self._text += chunk[:room]
            return ""
        text = self._text + chunk
        held_from = len(text)
        if opening := self._first_opening(text):
            held_from = opening.start()
            self._leaking = not opening.partial
        self._text = text[held_from - 1 :][:_MAX_CHARS]
        return text[1:held_from]

    def close(self) -> tuple[str, list[ToolCall]]:
        """The speech that was held back, and the calls that were written as text."""
        held = self._text[1:]
        if self._leaking:
            calls = _written_calls(held, self._tool_names)
            return "", list(islice(calls, _MAX_CALLS))
        return _BROKEN_OFF_CALL.sub("", held), []

    def _first_opening(self, text: str) -> regex.Match[str] | None:
        """The first opening of a call. It is `partial` if the text ends part of the way in."""
        found = self._opening.search(text, pos=1, partial=True)
        if found and not found.partial:
            # A search prefers a whole match to an earlier partial one. In `{"book()` it finds
            # `book()`, and the `{"` before it must not be spoken.
            for start in range(1, found.start()):
                if earlier := self._opening.match(text, pos=start, partial=True):
                    return earlier
        return found


def _written_calls(text: str, tool_names: frozenset[str]) -> Iterator[ToolCall]:
    """The calls up to the first broken one, whose arguments could pass for other calls."""
    names_by_lower_case = {name.lower(): name for name in tool_names}
    # With no tools, `(?!)` matches nothing, where an empty pattern would match everywhere.
    any_name = "|".join(map(re.escape, tool_names)) or "(?!)"
    # A value either follows a tool's name, as in `book(day=1)`, or is an object by itself.
    after_name = rf"(?<![\w-])(?P<name>{any_name}){_BEFORE_ARGUMENTS}(?=[{{(<])"
    innermost_brace = r"(?=\{(?!\{))"
    before_value = re.compile(f"{after_name}|{innermost_brace}", re.IGNORECASE)
    position = 0
    while found := before_value.search(text, position):
        try:
            value, position = _read_value(text, found.end())
        except Exception:  # Python's parser has many ways to refuse text.
            return
        if found["name"]:
            value = {names_by_lower_case.get(found["name"].lower()): value}
        yield from _calls_in(value, tool_names)


def _read_value(text: str, start: int) -> tuple[Any, int]:
    """The JSON, Python or XML value that starts here, and where it ends."""
    if text[start] == "<":
        return _read_xml_arguments(text, start)
    open_brackets = 0
    for token in _TOKEN.finditer(text, start):
        if token[0] in "([{":
            open_brackets += 1
        elif token[0] in ")]}":
            open_brackets -= 1
        if open_brackets == 0:
            return _parse(text[start : token.end()]), token.end()
    raise ValueError("a bracket is never closed")


def _read_xml_arguments(text: str, start: int) -> tuple[dict[str, str], int]:
    found = _XML_ARGUMENTS.match(text, start)
    if not found:
        raise ValueError("no closing tag follows the arguments")
    pairs = _XML_ARGUMENT.findall(found["arguments"])
    return {name: value.strip() for name, value in pairs}, found.end()


def _parse(source: str) -> Any:
    """The data in JSON, in a Python dict such as `{'day': 1}`, or in arguments: `(day=1)`."""
    with suppress(ValueError):
        return json.loads(source, strict=False)
    source = _TOKEN.sub(lambda token: _JSON_TO_PYTHON.get(token[0], token[0]), source)
    # Both Python forms are parsed as a call to a made-up function. Nothing is run.
    if not source.startswith("("):
        source = f"({source})"
    call: Any = ast.parse(f"f{source}", mode="eval").body
    arguments = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}
    if call.args:
        (only_dict,) = call.args
        arguments = ast.literal_eval(only_dict) | arguments
    # The round trip turns tuples into lists, and refuses what JSON lacks, such as a set.
    return json.loads(json.dumps(arguments))


def _calls_in(value: Any, tool_names: frozenset[str], depth: int = 0) -> Iterator[ToolCall]:
    """The calls in parsed data, as `{"book": {...}}` or `{"name": "book", "args": {...}}`."""
    if depth > _MAX_DEPTH:
        return
    if isinstance(value, list):
        for item in value:
            yield from _calls_in(item, tool_names, depth + 1)
    elif isinstance(value, dict):
        if named := _name_and_arguments(value):
            # The arguments are not searched, as they could pass for other calls.
            name, arguments = named
            if name in tool_names and isinstance(arguments, dict):
                yield ToolCall(name, arguments)
            return
        for key, inner in value.items():
            if key in tool_names and isinstance(inner, dict):
                yield ToolCall(key, inner)
            else:
                yield from _calls_in(inner, tool_names, depth + 1)


def _name_and_arguments(call: dict[Any, Any]) -> tuple[str, Any] | None:
    """The tool that an object names and the arguments that it gives, if it names one."""
    name_key = next((key for key in _NAME_KEYS if isinstance(call.get(key), str)), None)
    if name_key is None:
        return None
    arguments_key = next((key for key in _ARGUMENT_KEYS if key in call), None)
    arguments: Any
    if arguments_key:
        arguments = call[arguments_key] or {}
    else:
        # The arguments stand beside the name, as in `{"tool": "book", "day": 1}`.
        arguments = {key: call[key] for key in call if key not in (name_key, "type", "id")}
    if isinstance(arguments, str):
        with suppress(ValueError, RecursionError):
            arguments = json.loads(arguments)
    return call[name_key].removeprefix("functions."), arguments
