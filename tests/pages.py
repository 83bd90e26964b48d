"""Reads the README and the docs."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def fenced(page):
    """Each fenced block's language and text, in order."""
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def blocks(page, language):
    return [text for kind, text in fenced(page) if kind == language]


def shown_output(page):
    """The lines of a page's `text` blocks and the comments after its `print` calls, in order."""
    lines = []
    for kind, text in fenced(page):
        if kind == "text":
            lines += text.splitlines()
        elif kind == "python":
            lines += re.findall(r"\bprint\(.*\)  # (.*)", text)
    return lines
