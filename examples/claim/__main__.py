"""Type a call, in Spanish, to an insurer's claim line."""

import argparse
import asyncio

from examples.claim.agent import CLAIMS, Claim, Desk
from examples.claim.stand_in import StandIn
from examples.llm import choose_llm
from examples.terminal import run_call
from pipecat_unmute import CallHooks, CallState, InvalidValue


def main() -> None:
    """Take one call."""
    parser = argparse.ArgumentParser(prog="python -m examples.claim", description=__doc__)
    parser.add_argument("--db", default="claims.db", help="the SQLite file (default: %(default)s)")
    parser.add_argument("--policy", default="P-2041", help="the policy (default: %(default)s)")
    options = parser.parse_args()
    try:
        # A real line would look the policy up by the caller's number.
        state = CallState(Claim, {"policy": options.policy})
    except InvalidValue:
        parser.error("--policy cannot be blank")
    llm = choose_llm(StandIn())
    asyncio.run(run_call(CLAIMS, CallHooks(state), llm, Desk(state, options.db)))


if __name__ == "__main__":
    main()
