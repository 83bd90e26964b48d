"""Only the prompt crosses the wire, so a server reads from it what a kit model would be told."""

import re
from dataclasses import replace

from pipecat_unmute.model import Moment, Note
from pipecat_unmute.steps import wording


def _pattern(*templates):
    return "|".join(re.sub(r"\\\{\w+\\\}", "(.+?)", re.escape(text)) for text in templates)


# What the note after the history can begin with. Some providers get it as the user's words.
_TRAILING = _pattern(
    *(wording.IN_DOUBT, wording.MAY_REPEAT, wording.UNTOLD, wording.BEGUN, wording.HELD),
    *(wording.READ_BACK, wording.NOT_SAVED, wording.JUST_LEFT, wording.JUST_FINISHED),
    *(wording.NOTHING_TO_DO, *wording.EMPTY_NOTES, wording.OPEN.partition("{")[0]),
)
_TRAILING_NOTE = re.compile(f"^(?:{_TRAILING})", re.MULTILINE)
_OPENING = re.compile(_pattern(wording.BEGUN, wording.OPEN.partition("{")[0]))
_CLOSING = re.compile(_pattern(wording.END_BY_TOOL))


def as_the_kit_reads_it(request):
    history, note = history_and_note(request)
    closing = _CLOSING.search(request.system)
    retries = (count for count, retry in enumerate(wording.EMPTY_NOTES, 1) if retry in note)
    moment = Moment(
        is_opening=bool(_OPENING.search(note)),
        closing_tools=tuple(closing[1].split(" or ")) if closing else (),
        empty_replies=next(retries, 0),
        step_arguments=_step_arguments(request.tools),
    )
    messages = [Note(message) if _is_automatic(message) else message for message in history]
    if note:
        messages.append(Note(role=request.messages[-1]["role"], content=note))
    return replace(request, messages=messages, moment=moment)


def history_and_note(request):
    """The messages before the trailing note, and that note's text, which may be empty."""
    last = request.messages[-1] if request.messages else {}
    text = last.get("content")
    could_be_note = isinstance(text, str) and last["role"] not in ("assistant", "tool")
    found = _TRAILING_NOTE.search(text) if could_be_note else None
    if not found:
        return [*request.messages], ""
    history = [*request.messages[:-1]]
    # Where roles must alternate, the note is joined to the caller's words.
    if words := text[: found.start()].rstrip():
        history.append({**last, "content": words})
    return history, text[found.start() :]


def needed_to_finish(values):
    """A strict schema requires all. Later steps' values begin where a step's instructions do."""
    needed = []
    for name, schema in values["properties"].items():
        if name == "steps" or (needed and "description" in schema["anyOf"][0]):
            break
        needed.append(name)
    return needed


def _step_arguments(tools):
    """The step's own arguments. Beside later steps' values, only the required ones can be told."""
    finish = next((tool for tool in tools if tool.name == "finish"), None)
    if finish is None:
        return ()
    takes_later_values = wording.EXTRAS in finish.description
    return tuple(finish.parameters.get("required" if takes_later_values else "properties", ()))


def _is_automatic(message):
    return str(message.get("content")).startswith("(Automatic note:")
