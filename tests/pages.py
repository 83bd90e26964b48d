"""Reads the README and the docs."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIAL = ROOT / "docs" / "tutorial.md"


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


def follow(folder):
    """Writes the tutorial's files in order, and yields each command with the output shown."""
    for kind, text in fenced(TUTORIAL):
        if kind == "python":
            (folder / re.match(r"# (\w+\.py)\n", text)[1]).write_text(text)
        elif kind == "console":
            command, _, output = text.partition("\n")
            yield command.removeprefix("$ "), output


def as_shown(output):
    """The tutorial shows only the count from pytest's output."""
    passed = re.search(r"^(\d+ passed)(, \d+ warnings?)? in .*\n\Z", output, re.MULTILINE)
    return f"{passed[1]}\n" if passed else output
