"""What a provider's errors mean for this request and the next ones."""

import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakKeyDictionary

from pipecat_unmute.hosts.pipecat import private
from pipecat_unmute.hosts.pipecat.private import Service
from pipecat_unmute.hosts.pipecat.quirks import Quirk, learn
from pipecat_unmute.runtime.failures import is_one_off, status_of

_TOO_MANY_REQUESTS = 429
# The longest wait before an SDK's retry that is better than an apology.
_RETRY_WAIT_SECONDS = 2.0
# The least time after a rate limit in which the quota is kept for requests that are needed.
_REST_SECONDS = 20.0

_limited_until: WeakKeyDictionary[Service, float] = WeakKeyDictionary()


def is_rate_limited(llm: Service) -> bool:
    """Whether the provider has lately asked for fewer requests."""
    return llm in _limited_until and time.monotonic() < _limited_until[llm]


def note(llm: Service, error: BaseException, sent_with: Collection[Quirk]) -> bool:
    """Learn from an error. True if asking again at once is likely to work.

    Args:
        sent_with: The quirks that the request allowed for. One beside it may have shown more.
    """
    if status_of(error) == _TOO_MANY_REQUESTS:
        _rest(llm, _retry_after(getattr(error, "response", None)))
    return bool(learn(llm, error).difference(sent_with)) or is_one_off(error)


@contextmanager
def without_long_waits(llm: Service) -> Iterator[None]:
    """Have a request fail at once where the SDK would obey a long `Retry-After` in silence."""

    def may_retry(response: Any) -> bool:
        seconds = _retry_after(response)
        if response.status_code == _TOO_MANY_REQUESTS:
            _rest(llm, seconds)
        return seconds <= _RETRY_WAIT_SECONDS

    with private.retrying_only_if(llm, may_retry):
        yield


def _rest(llm: Service, seconds: float) -> None:
    until = time.monotonic() + max(seconds, _REST_SECONDS)
    _limited_until[llm] = max(until, _limited_until.get(llm, until))


def _retry_after(response: object) -> float:
    headers = getattr(response, "headers", None) or {}
    try:
        if milliseconds := headers.get("retry-after-ms"):
            return float(milliseconds) / 1000
        return float(headers.get("retry-after", 0))
    except ValueError:
        # The header may be a date, which no server gives for a moment's wait.
        return _REST_SECONDS
