"""Markdown tables, and their places in docs/performance.md."""

import os
import platform
import re
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "docs"
PAGE = DOCS / "performance.md"


def table(header: Sequence[str], rows: Iterable[Sequence[object]], *, labels: int = 1) -> str:
    """A table whose first `labels` columns are words. The others are figures, set to the right."""
    rule = ["---" if column < labels else "---:" for column in range(len(header))]
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (header, rule, *rows))


def publish(name: str, text: str, *, write: bool, page: Path = PAGE) -> None:
    """Print a table. With `write`, also put it between its two markers in the page."""
    print(f"\n### {name}\n\n{text}", flush=True)
    if write:
        start, end = f"<!-- begin {name} -->", f"<!-- end {name} -->"
        old = page.read_text(encoding="utf-8")
        found = re.search(f"{re.escape(start)}.*?{re.escape(end)}", old, re.DOTALL)
        if not found:
            raise SystemExit(f"Add the lines {start} and {end} to {page}.")
        page.write_text(old.replace(found[0], f"{start}\n\n{text}\n\n{end}"), encoding="utf-8")


def hardware() -> str:
    """What the figures were measured on."""
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return (
        f"{named[1] if named else platform.machine()}, {os.cpu_count()} cores, "
        f"{platform.system()}, Python {platform.python_version()}, "
        f"Pipecat {version('pipecat-ai')}, LiveKit Agents {version('livekit-agents')}, "
        f"openai {version('openai')}."
    )
