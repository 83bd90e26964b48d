"""Breaks the rules on purpose, one condition at a time, and checks that the tests notice.

Run `python -m benchmarks.mutations`. It needs `fork`, and changes no source file.

A condition is the test of an `if`, or one part of an `and` or an `or`. Its mutant never decides
anything: the `if` never holds, and the part is as good as left out. One run of the tests notes in
which of them each condition decides something. Each mutant then faces only those.
"""

import argparse
import ast
import builtins
import importlib.machinery
import multiprocessing
import os
import random
import signal
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from types import CodeType
from typing import Any, NamedTuple

import pytest
from _pytest.runner import runtestprotocol
from tqdm import tqdm

ROOT = Path(__file__).parents[1]
RULES = ROOT / "pipecat_unmute" / "steps"
TESTS = "steps runtime test_state.py test_snapshots.py values testing hosts generated_calls"
SECONDS_FOR_A_TEST = 30


class Condition(NamedTuple):
    """It decides something when its truth is `decisive`."""

    file: str
    line: int
    change: str
    decisive: bool


CONDITIONS: list[Condition] = []
TEST_ITEMS: list[pytest.Item] = []


class Probe:
    """Every condition's value passes through this."""

    def __init__(self) -> None:
        self.broken: int | None = None
        self.decided: set[int] = set()

    def __call__(self, number: int, value: Any) -> Any:
        decisive = CONDITIONS[number].decisive
        if bool(value) != decisive:
            return value
        self.decided.add(number)
        return not decisive if number == self.broken else value


PROBE = Probe()


def probed(path: Path) -> CodeType:
    """A file's code, with a probe on each condition."""

    def probe(node: ast.expr, verb: str, *, decisive: bool) -> ast.expr:
        if ast.unparse(node) in ("None", "()", "{}", "[]", "''"):
            return node  # An empty default, as in `x or {}`, decides nothing anyway.
        change = f"{verb} {ast.unparse(node)}"
        CONDITIONS.append(Condition(path.name, node.lineno, change, decisive))
        name = ast.Name("mutation_probe", ast.Load())
        return ast.copy_location(
            ast.Call(name, [ast.Constant(len(CONDITIONS) - 1), node], []), node
        )

    tree = ast.parse(path.read_text())
    for node in list(ast.walk(tree)):
        if isinstance(node, ast.If):
            node.test = probe(node.test, "never", decisive=True)
        elif isinstance(node, ast.BoolOp):
            decisive = isinstance(node.op, ast.Or)
            node.values = [probe(part, "without", decisive=decisive) for part in node.values]
    return compile(ast.fix_missing_locations(tree), path, "exec")


def load_rules_with_probes() -> None:
    code = {str(path): probed(path) for path in sorted(RULES.glob("*.py"))}
    loader: Any = importlib.machinery.SourceFileLoader
    get_code = loader.get_code
    loader.get_code = lambda self, name: code.get(self.path) or get_code(self, name)
    vars(builtins)["mutation_probe"] = PROBE


def clear_caches() -> None:
    """Otherwise only the first test to fill a cache would reach the conditions behind it."""
    for path in RULES.glob("*.py"):
        module = sys.modules.get(f"pipecat_unmute.steps.{path.stem}")
        for value in vars(module).values() if module else ():
            getattr(value, "cache_clear", lambda: None)()


def passes(test: int) -> bool:
    clear_caches()
    signal.alarm(SECONDS_FOR_A_TEST)  # A mutant can loop for ever.
    return not any(report.failed for report in runtestprotocol(TEST_ITEMS[test], log=False))


def decided_in(tests: Sequence[int]) -> list[tuple[float, int, set[int]]]:
    """For each test: how long it takes, and the conditions that decide something in it."""
    found = []
    for test in tests:
        PROBE.decided = set()
        began = time.monotonic()
        if not passes(test):
            raise RuntimeError(f"{TEST_ITEMS[test].nodeid} fails with nothing broken.")
        found.append((time.monotonic() - began, test, PROBE.decided))
    return found


def survives(mutant: tuple[int, list[int]]) -> bool:
    """Whether every test passes with this condition broken. It is tried in a fork."""
    condition, tests = mutant
    if (child := os.fork()) == 0:
        PROBE.broken = condition
        try:
            os._exit(not all(map(passes, tests)))
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


class Mutations:
    """A pytest plugin that takes over once the tests are collected."""

    def __init__(self, chosen: Sequence[int], total: int) -> None:
        self._chosen = chosen
        self._total = total

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        if session.testsfailed:
            raise session.Interrupted("The tests cannot be collected.")
        TEST_ITEMS.extend(session.items)
        fork = multiprocessing.get_context("fork")
        count = len(TEST_ITEMS)
        with fork.Pool() as pool:
            halves = pool.map(decided_in, [range(0, count, 2), range(1, count, 2)])
        tests_of = defaultdict(list)
        for _, test, conditions in sorted(halves[0] + halves[1]):
            for condition in conditions:
                tests_of[condition].append(test)
        caught = 0
        with fork.Pool() as pool:
            results = pool.imap(survives, [(number, tests_of[number]) for number in self._chosen])
            for number, lives in zip(tqdm(self._chosen, disable=None), results, strict=True):
                if lives:
                    file, line, change, _ = CONDITIONS[number]
                    note = "" if tests_of[number] else " (it decides nothing in any test)"
                    tqdm.write(f"Not noticed: {file}:{line}: {change}{note}")
                else:
                    caught += 1
        print(f"The tests caught {caught} of {len(self._chosen)}. There are {self._total} in all.")
        return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("places", nargs="*", help="what to break, as saving.py or saving.py:80")
    parser.add_argument("--count", type=int, help="try a sample of this size")
    parser.add_argument("--seed", type=int, default=0, help="chooses the sample")
    parser.add_argument("--tests", default=TESTS, help="files and folders of tests/, with spaces")
    options = parser.parse_args()
    load_rules_with_probes()
    every = [
        number
        for number, (file, line, _, _) in enumerate(CONDITIONS)
        if not options.places or {file, f"{file}:{line}"} & set(options.places)
    ]
    count = min(options.count or len(every), len(every))
    chosen = sorted(random.Random(options.seed).sample(every, count))
    os.environ["TEST_PATIENCE_SECONDS"] = "5"
    tests = [str(ROOT / "tests" / name) for name in options.tests.split()]
    quiet = [
        "-n0",
        "-qq",
        "--tb=no",
        "--capture=no",
        "-p",
        "no:cacheprovider",
        "--disable-warnings",
    ]
    sys.exit(pytest.main([*quiet, *tests], [Mutations(chosen, len(every))]))


if __name__ == "__main__":
    main()
