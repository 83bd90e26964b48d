"""Breaks the rules on purpose, one condition at a time, and checks that the tests notice.

Run `python -m benchmarks.mutations`. It needs `fork`, and changes no source file.
"""

import argparse
import ast
import importlib
import importlib.machinery
import multiprocessing
import os
import random
import signal
import sys
from collections.abc import Iterator
from pathlib import Path
from types import CodeType
from typing import Any, NamedTuple

import pytest
from tqdm import tqdm

ROOT = Path(__file__).parents[1]
RULES = ROOT / "pipecat_unmute" / "steps"
# The tests that reach the rules, with the likeliest to fail first.
TESTS = "steps runtime test_state.py test_snapshots.py values testing generated_calls hosts"


class Mutant(NamedTuple):
    path: Path
    line: int
    change: str
    source: str


def mutants(path: Path) -> Iterator[Mutant]:
    """Each `if` made never to hold, and each part of an `and` or an `or` left out."""
    tree = ast.parse(path.read_text())
    for node in ast.walk(tree):
        if isinstance(node, ast.If) and "TYPE_CHECKING" not in (test := ast.unparse(node.test)):
            real, node.test = node.test, ast.BoolOp(ast.And(), [node.test, ast.Constant(False)])
            yield Mutant(path, node.lineno, f"never {test}", ast.unparse(tree))
            node.test = real
        elif isinstance(node, ast.BoolOp):
            parts = node.values
            for part in parts:
                node.values = [other for other in parts if other is not part]
                yield Mutant(path, node.lineno, f"without {ast.unparse(part)}", ast.unparse(tree))
            node.values = parts


def run_tests(mutant: Mutant | None) -> None:
    """In a forked process: load the library with the mutant in place, and exit as pytest does."""
    loader: Any = importlib.machinery.SourceFileLoader
    get_code = loader.get_code

    def mutated(self: Any, name: str) -> CodeType:
        if mutant and Path(self.path) == mutant.path:
            return compile(mutant.source, self.path, "exec")
        code: CodeType = get_code(self, name)
        return code

    loader.get_code = mutated
    silent = os.open(os.devnull, os.O_WRONLY)
    os.dup2(silent, 1)
    os.dup2(silent, 2)
    signal.alarm(300)  # A mutant can loop for ever.
    os.environ["TEST_PATIENCE_SECONDS"] = "2"
    files = [str(ROOT / "tests" / name) for name in TESTS.split()]
    os._exit(pytest.main(["-x", "-q", "--tb=no", "-p", "no:cacheprovider", *files]))


def tests_pass(mutant: Mutant | None) -> bool:
    if (child := os.fork()) == 0:
        run_tests(mutant)
    return os.waitpid(child, 0)[1] == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, help="try a seeded sample of this size")
    parser.add_argument("--seed", type=int, default=0, help="chooses the sample")
    parser.add_argument("files", nargs="*", help="files of steps/ to break, such as saving.py")
    options = parser.parse_args()
    paths = [RULES / name for name in options.files] or sorted(RULES.glob("*.py"))
    every = [mutant for path in paths for mutant in mutants(path)]
    chosen = random.Random(options.seed).sample(every, min(options.count or len(every), len(every)))
    sys.dont_write_bytecode = False
    # Loaded once here, so that each fork starts warm.
    for name in ("pipeline.worker", "processors.aggregators.llm_response_universal"):
        importlib.import_module(f"pipecat.{name}")
    if not tests_pass(None):
        sys.exit("The tests fail with nothing broken.")
    with multiprocessing.get_context("fork").Pool() as pool:
        caught = 0
        for mutant, lives in zip(tqdm(chosen), pool.imap(tests_pass, chosen), strict=True):
            caught += not lives
            if lives:
                tqdm.write(f"Not noticed: {mutant.path.name}:{mutant.line}: {mutant.change}")
    print(f"The tests caught {caught} of {len(chosen)}. There are {len(every)} in all.")


if __name__ == "__main__":
    main()
