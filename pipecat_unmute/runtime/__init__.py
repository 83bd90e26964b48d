"""What every host shares. Write a `Host`, and a `Driver` runs a call on it."""

from pipecat_unmute.runtime.driver import Driver
from pipecat_unmute.runtime.host import EarlyReply, Host
from pipecat_unmute.runtime.reply import ReplyReader

__all__ = ["Driver", "EarlyReply", "Host", "ReplyReader"]
