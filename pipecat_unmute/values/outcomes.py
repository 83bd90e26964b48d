"""Whether a tool's result is a success, a failure, or neither."""

import re
from collections.abc import Mapping
from typing import Any, Literal

from pipecat_unmute.values import template
from pipecat_unmute.values.language import fold, squash
from pipecat_unmute.values.results import leaves
from pipecat_unmute.values.store import plain

Reading = Literal["succeeded", "failed", "unclear"]


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_DONE = _words(
    """ok okay success successful successfully succeeded done complete completed confirmed
    approved accepted booked reserved scheduled paid charged captured created placed filed saved
    sent submitted registered updated processed exito correcto hecho reservado reservada
    confirmado confirmada pagado pagada"""
)
_REFUSED = _words(
    """declined denied rejected refused failed failure fail unsuccessful invalid insufficient
    unavailable full taken expired conflict unauthorized forbidden rechazado rechazada denegado
    denegada fallido fallida"""
)
# After any of these the tool may yet act, or may have acted before it broke.
_IN_PROGRESS = _words(
    """pending processing queued unknown timeout timed requires awaiting progress connection
    network gateway pendiente"""
)
# These take the certainty from a word of success.
_HEDGES = _words(
    "error exception retry sorry not no never cannot cant couldnt unable already if fully"
)
# How MCP servers and Pipecat's client report that a tool raised, or that its answer was lost.
_RAISED = re.compile(r"\W*(error (executing|calling)|sorry, could not call)", re.IGNORECASE)
_STATUS_KEYS = _words("status outcome")
_PROSE_KEYS = _words("status outcome state result message msg detail reason text")
_CODE_KEYS = _words("status code statuscode httpstatus")
_ERROR_KEYS = _words("error errors iserror errormessage errorcode")


def reports_an_error(data: Any) -> bool:
    """Whether any tool's result says that the tool itself did not work."""
    if isinstance(data, str):
        return bool(_RAISED.match(data) or re.match(r"\W*error\b", data, re.IGNORECASE))
    if not isinstance(data, Mapping):
        return False
    named = {squash(key): value for key, value in data.items()}
    return (
        any(named.get(key) for key in _ERROR_KEYS)
        or any(_is_false(named.get(key)) for key in ("success", "ok"))
        or str(named.get("status")).lower() == "error"
    )


def closing_outcome(data: Any, success: Mapping[str, object], tool: str) -> Reading:
    """How a closing tool's result reads, by its rule's `success` if that has any fields."""
    plain_reading = _plain_reading(data, tool)
    if not success:
        return plain_reading
    found = {path: template.dig(data, path.split(".")) for path in success}
    misses = [value for path, value in found.items() if not _is_one_of(value, success[path])]
    if not misses:
        return "succeeded"
    given = [value for value in misses if value is not None]
    if any(_IN_PROGRESS & _words_in(value) for value in given):
        return "unclear"
    return "failed" if given or plain_reading == "failed" else "unclear"


def _is_one_of(value: object, wanted: object) -> bool:
    allowed = wanted if isinstance(wanted, tuple | list | set | frozenset) else [wanted]
    return fold(str(value)) in (fold(str(plain(one))) for one in allowed)


def _plain_reading(data: Any, tool: str) -> Reading:
    if isinstance(data, bool):
        return "succeeded" if data else "failed"
    if isinstance(data, str):
        return _text_reading(data, tool) or "unclear"
    if not isinstance(data, dict | list):
        return "unclear"
    found = list(leaves(data))
    readings = {_leaf_reading(path, leaf, tool) for path, leaf in found}
    if reports_an_error(data):
        # {"error": "gateway timeout"} does not say that nothing happened.
        may_have_acted = any(_IN_PROGRESS & _words_in(leaf) for _, leaf in found)
        return "unclear" if may_have_acted else "failed"
    if "failed" in readings:
        # {"booked": true, "paid": false} could be either.
        return "unclear" if "succeeded" in readings else "failed"
    # Data with nothing against it, such as {"receipt": "R7"}, is what a success looks like.
    has_data = any(leaf is not False and leaf != "" for _, leaf in found)
    return "succeeded" if has_data and "unclear" not in readings else "unclear"


def _leaf_reading(path: tuple[str, ...], leaf: object, tool: str) -> Reading | None:
    keys = [squash(key) for key in path if not key.isdecimal()]
    key = keys[-1] if keys else "text"
    if leaf and not _ERROR_KEYS.isdisjoint(keys):
        return "failed"
    if (key in _DONE or _is_own_word(key, tool)) and (leaf is True or _is_false(leaf)):
        return "succeeded" if leaf is True else "failed"
    if key in _REFUSED and leaf is True:
        return "failed"
    if key in _CODE_KEYS and isinstance(leaf, int) and 400 <= leaf < 600:
        return "failed" if leaf < 500 else "unclear"
    if key in _PROSE_KEYS and isinstance(leaf, str):
        is_status = key in _STATUS_KEYS and len(keys) == 1
        return _text_reading(leaf, tool) or ("unclear" if is_status else None)
    return None


def _text_reading(text: str, tool: str) -> Reading | None:
    words = _words_in(text)
    says_done = any(word in _DONE or _is_own_word(word, tool) for word in words)
    if words & _IN_PROGRESS or _RAISED.match(text):
        return "unclear"
    if words & _REFUSED:
        # "Paid in full" has a word of each kind.
        return "unclear" if says_done else "failed"
    if words & _HEDGES:
        return "unclear"
    return "succeeded" if says_done else None


def _is_own_word(word: str, tool: str) -> bool:
    """Whether a word is the past of the tool's verb, as "cancelled" is for `cancel_order`."""
    stems = (verb.removesuffix("e") for verb in _words_in(tool) if len(verb) > 2)
    return word.endswith("ed") and any(map(word.startswith, stems))


def _is_false(value: object) -> bool:
    return value is False or value in (0, "false", "False")


def _words_in(value: object) -> set[str]:
    return set(re.findall(r"[^\W_]+", fold(str(value)[:2000]).replace("'", "")))
