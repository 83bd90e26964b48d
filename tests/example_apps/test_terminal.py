"""The examples' terminal ends a call and prints its outcome."""

import os
import signal
import sys

import pytest

from examples.llm import choose_llm
from examples.salon.agent import SALON
from examples.salon.stand_in import StandIn
from examples.salon.store import open_call
from examples.terminal import run_call
from pipecat_unmute import Saved


@pytest.mark.parametrize("ending", ["end of input", "ctrl-c"])
async def test_the_terminal_hangs_up_and_prints_the_call_end(store, ending, monkeypatch, capsys):
    call = open_call(store, "dana")
    if ending == "ctrl-c":
        call.on(Saved)(lambda _: signal.raise_signal(signal.SIGINT))
    reader, writer = map(os.fdopen, os.pipe(), "rw", strict=False)
    with reader, writer:
        monkeypatch.setattr(sys, "stdin", reader)
        print("Book, please.", "A haircut.", sep="\n", file=writer, flush=True)
        if ending == "end of input":
            writer.close()
        await run_call(SALON, call, choose_llm(StandIn()))
    output = capsys.readouterr().out
    assert "caller: A haircut.\n        [saved] service=haircut (by plain, confirmed)" in output
    assert output.endswith("hangs up)\n\nCallEnd: ended\n  service = haircut (confirmed)\n")
