"""The docs' code runs, and their names, limits and links are the library's."""

import ast
import asyncio
import inspect
import re

import pytest
from loguru import logger
from pages import PAGES, ROOT, TUTORIAL, blocks, shown_output
from salon import Booking, agent

import pipecat_unmute
from pipecat_unmute import limits


def run(page):
    """A page's `python` blocks share one namespace. Its `py` blocks are fragments."""
    names = {"__name__": page.stem}
    for block in blocks(page, "python"):
        code = compile(block, page.name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        if inspect.iscoroutine(result := eval(code, names)):
            asyncio.run(result)
    logger.enable("pipecat")
    return names


def check_output(page, capsys):
    """A page's code, with any tests in it, prints exactly the lines that the page shows."""
    names = run(page)
    for test in (value for name, value in names.items() if name.startswith("test_")):
        for argument in next(m for m in test.pytestmark if m.name == "parametrize").args[1]:
            asyncio.run(test(argument))
    printed = capsys.readouterr().out.splitlines()
    assert printed == shown_output(page), "The page shows other output than its code prints."
    calls_print = any(re.search(r"\bprint\(", block) for block in blocks(page, "python"))
    assert printed or not calls_print, "The page's code calls print and prints nothing."


# The tutorial's blocks are separate files, which test_tutorial.py runs.
PROGRAMS = [page for page in PAGES if blocks(page, "python") and page != TUTORIAL]


@pytest.mark.parametrize("page", PROGRAMS, ids=lambda page: page.name)
def test_a_pages_code_runs_and_prints_what_the_page_says(page, capsys):
    check_output(page, capsys)


def write_page(folder, code, output):
    page = folder / "page.md"
    shown = f"It prints:\n\n```text\n{output}\n```\n" if output else ""
    page.write_text(f"```python\n{code}\n```\n\n{shown}")
    return page


WRONG_PAGES = {
    "nothing": ("pass", "one"),
    "main is never called": ("def main():\n    print('one')", "one"),
    "nothing, and none is shown": ("def main():\n    print('one')", None),
    "nothing, and a comment shows it": ("if False:\n    print('one')  # one", None),
    "the first line": ("print('one')", "one\ntwo"),
    "the last line": ("print('two')", "one\ntwo"),
    "part of a line": ("print('one')", "one two"),
    "part of a comment": ("print('one')  # one two", None),
    "another order": ("print('two')\nprint('one')", "one\ntwo"),
    "a line more": ("print('one')\nprint('two')", "one"),
}


@pytest.mark.parametrize(("code", "output"), WRONG_PAGES.values(), ids=WRONG_PAGES)
def test_a_page_that_prints_other_than_it_shows_fails(code, output, tmp_path, capsys):
    with pytest.raises(AssertionError, match="The page"):
        check_output(write_page(tmp_path, code, output), capsys)


def test_a_page_may_show_output_in_a_comment_and_in_a_block(tmp_path, capsys):
    code = "print('one')  # one\nprint('two')\nprint('three')"
    check_output(write_page(tmp_path, code, "two\nthree"), capsys)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    for target, _, anchor in (
        link.partition("#") for link in re.findall(r"\]\((?!http)(.*?)\)", page.read_text())
    ):
        file = page.parent / target if target else page
        assert file.exists()
        headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
        assert not anchor or anchor in (re.sub(r"\W+", "-", h.lower()) for h in headings)


def test_the_reference_has_every_public_name_and_limit():
    reference = (ROOT / "docs" / "reference.md").read_text()
    assert [name for name in pipecat_unmute.__all__ if f"`{name}`" not in reference] == []
    for name, value in vars(limits).items():
        assert not name.isupper() or f"| `{name}` | {value:g} |" in reference


def public_classes():
    named = (getattr(pipecat_unmute, name) for name in pipecat_unmute.__all__)
    return [kind for kind in named if isinstance(kind, type)]


@pytest.mark.parametrize("kind", public_classes(), ids=lambda kind: kind.__name__)
def test_a_public_class_has_no_method_or_property_that_the_docs_leave_out(kind):
    pages = ("reference", "architecture", "models", "events", "values", "saving", "livekit")
    text = "".join(page.read_text() for page in PAGES if page.stem in pages)
    documented = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", text))))
    inherited = {name for base in kind.__bases__ for name in dir(base)}
    own = {name for name in vars(kind) if not name.startswith("_")} - inherited
    assert own - documented == set()


def test_a_calls_objects_have_no_attribute_that_the_reference_leaves_out():
    state = pipecat_unmute.CallState(Booking)
    hooks = pipecat_unmute.CallHooks(state)
    tasks = pipecat_unmute.UnmuteFlows(agent(), call=hooks).tasks
    names = (name for thing in (state, hooks, tasks) for name in vars(thing))
    assert [name for name in names if not name.startswith("_")] == ["state"]
