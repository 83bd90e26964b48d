"""Only the prompt crosses the wire, so a server reads from it what a kit model would be told."""

import re
from dataclasses import replace

from pipecat_unmute.model import Moment, Note
from pipecat_unmute.steps import wording

# Some providers get a developer message as the user's.
_NOTES = ("(Automatic note:", wording.OPEN.partition("{")[0])
_CLOSING = re.compile(re.escape(wording.END_BY_TOOL).replace(r"\{tools\}", "(.+?)"))


def as_the_kit_reads_it(request):
    system = request.system
    closing = _CLOSING.search(system)
    retries = (count for count, note in enumerate(wording.EMPTY_NOTES, 1) if note in system)
    moment = Moment(
        is_opening=wording.BEGUN in system,
        closing_tools=tuple(closing[1].split(" or ")) if closing else (),
        empty_replies=next(retries, 0),
    )
    messages = [Note(message) if _is_note(message) else message for message in request.messages]
    return replace(request, messages=messages, moment=moment)


def _is_note(message):
    return str(message.get("content")).startswith(_NOTES)
