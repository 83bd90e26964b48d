"""Type a call to the salon. A caller who hangs up half way continues there on the next run."""

import argparse
import asyncio
import sqlite3

from examples.llm import choose_llm
from examples.salon.agent import SALON
from examples.salon.stand_in import StandIn
from examples.salon.store import Caller, Store, open_call
from examples.terminal import run_call


def main() -> None:
    """Take one call."""
    parser = argparse.ArgumentParser(prog="python -m examples.salon", description=__doc__)
    parser.add_argument("--db", default="salon.db", help="the SQLite file (default: %(default)s)")
    parser.add_argument("--caller", default="terminal", help="the caller id (default: %(default)s)")
    options = parser.parse_args()
    try:
        store = Store(options.db)
    except sqlite3.Error as error:
        parser.error(f"cannot use {options.db}: {error}")
    llm = choose_llm(StandIn())
    call = open_call(store, options.caller)
    if call.state.unfinished:
        print(f"Continuing the unfinished call of {options.caller!r}. Use --caller for a new one.")
    asyncio.run(run_call(SALON, call, llm, Caller(store, options.caller)))


if __name__ == "__main__":
    main()
