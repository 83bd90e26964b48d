"""The one early request that may be in flight."""

from collections.abc import Callable
from typing import NamedTuple

from pipecat_unmute.runtime.background import Background
from pipecat_unmute.runtime.host import EarlyReply, Host
from pipecat_unmute.steps.actions import Ask


class _Sent(NamedTuple):
    ask: Ask
    reply: EarlyReply

    def answers(self, ask: Ask) -> bool:
        return self.reply.is_current() and self.ask == ask


class Early:
    """Sends a guessed request, and hands it over only if the guess was exact."""

    def __init__(self, host: Host, background: Background, on_send: Callable[[Ask], None]) -> None:
        self._on_send = on_send
        self._host = host
        self._background = background
        self._sent: _Sent | None = None

    def want(self, ask: Ask | None) -> None:
        """Have this request in flight, and no other."""
        if ask and self._sent and self._sent.answers(ask):
            return
        self.discard()
        if ask and (reply := self._host.ask_early(ask)):
            self._sent = _Sent(ask, reply)
            self._background.track(reply.task)
            self._on_send(ask)

    def take(self, ask: Ask) -> EarlyReply | None:
        """The early request, if it is this very one."""
        if not (self._sent and self._sent.answers(ask)):
            return None
        reply = self._sent.reply
        self._sent = None
        return reply

    def discard(self) -> None:
        """Cancel the early request."""
        if self._sent:
            self._sent.reply.task.cancel()
        self._sent = None
