"""Type a call to the clinic. The PIN is 1234: type "press 1234" to key it in."""

import argparse
import asyncio

from examples.clinic.agent import CLINIC, Call
from examples.clinic.records import Records
from examples.clinic.stand_in import StandIn
from examples.llm import choose_llm
from examples.terminal import run_call
from pipecat_unmute import CallHooks, CallState


def main() -> None:
    """Take one call."""
    argparse.ArgumentParser(prog="python -m examples.clinic", description=__doc__).parse_args()
    llm = choose_llm(StandIn())
    print('The PIN is 1234. Type "press 1234" to key it in.')
    asyncio.run(run_call(CLINIC, CallHooks(CallState(Call)), llm, Records()))


if __name__ == "__main__":
    main()
