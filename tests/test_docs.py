"""The docs' code runs, and their names, limits and links are the library's."""

import ast
import asyncio
import inspect
import re
from pathlib import Path

import pytest
from loguru import logger

import pipecat_unmute
from pipecat_unmute import limits

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def run(page):
    """A page's `python` blocks share one namespace. Its `py` blocks are fragments."""
    names = {"__name__": page.stem}
    for block in blocks(page, "python"):
        code = compile(block, page.name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        if inspect.iscoroutine(result := eval(code, names)):
            asyncio.run(result)
    logger.enable("pipecat")
    return names


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_a_pages_code_runs_and_prints_what_the_page_says(page, capsys):
    names = run(page)
    for test in (value for name, value in names.items() if name.startswith("test_")):
        for argument in next(m for m in test.pytestmark if m.name == "parametrize").args[1]:
            asyncio.run(test(argument))
    for line in capsys.readouterr().out.splitlines():
        assert line in page.read_text()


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
