"""Draws one measured hand-over for each library."""

import math
from collections.abc import Iterator, Mapping
from html import escape

from benchmarks.report import DOCS
from benchmarks.speed.call import Outcome, Wait, play_all
from benchmarks.speed.script import Setup
from benchmarks.speed.server import Request

_WIDTH, _LEFT, _RIGHT, _ROW, _BAR = 820, 110, 24, 30, 24
# The picture has a background of its own, as a page's theme may differ from the system's.
_STYLE = """
text { font: 13px system-ui, "Segoe UI", Helvetica, Arial, "DejaVu Sans", sans-serif }
text { fill: #1f2328 }
.title { font-size: 15px; font-weight: bold }
.inside { fill: #ffffff }
.page { fill: #ffffff; stroke: #d1d9e0 }
.grid { stroke: #d1d9e0 }
.request { fill: #2563b8 }
.speech { fill: #1a7f4b }
.silence { fill: #b4470f }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 }
  .page { fill: #151b23; stroke: #3d444d }
  .grid { stroke: #3d444d }
}
"""


async def timeline(server: str, quick: bool) -> None:
    """Write docs/timeline.svg."""
    setups = {"pipecat.flows": Setup("flows", steps=2), "pipecat-unmute": Setup("on", steps=2)}
    outcomes = await play_all(server, setups.values(), at_once=2)
    picture = draw({name: outcomes[setup][0] for name, setup in setups.items()})
    (DOCS / "timeline.svg").write_text(picture, encoding="utf-8")
    print(f"\nWrote {DOCS / 'timeline.svg'}", flush=True)


def draw(outcomes: Mapping[str, Outcome]) -> str:
    """An SVG of each call's first hand-over, on one time axis."""
    panels = {name: _hand_over(outcome) for name, outcome in outcomes.items()}
    longest = max(wait.heard[-1].ended - wait.began for wait, _ in panels.values())
    tick = math.ceil(longest / 2) * 0.2
    ticks = math.ceil(longest / tick)
    scale = (_WIDTH - _LEFT - _RIGHT) / (ticks * tick)

    shapes, grid, y = [], [], 14
    for name, (wait, requests) in panels.items():
        shapes.append(_text(16, y + 18, name, 'class="title"'))
        y = top = y + _ROW
        for label, bars in _lanes(wait, requests):
            shapes.append(_text(16, y + 17, label))
            for kind, words, began, ended in bars:
                x, width = _LEFT + (began - wait.began) * scale, (ended - began) * scale
                box = f'x="{x:.1f}" y="{y}" width="{width:.1f}" height="{_BAR}" rx="3"'
                shapes.append(f'<rect class="{kind}" {box}/>')
                shapes.append(_text(x + 7, y + 17, words, 'class="inside"'))
            y += _ROW
        for x in (_LEFT + n * tick * scale for n in range(ticks + 1)):
            grid.append(f'<path class="grid" d="M{x:.1f} {top - 4}V{y}"/>')
        y += 8
    middle = 'text-anchor="middle"'
    for seconds in (n * tick for n in range(ticks + 1)):
        shapes.append(_text(_LEFT + seconds * scale, y + 10, f"{seconds * 1000:.0f}", middle))
    caption = "Milliseconds after the caller's answer"
    shapes.append(_text((_LEFT + _WIDTH - _RIGHT) / 2, y + 32, caption, middle))

    height = y + 46
    size = f'width="{_WIDTH}" height="{height}" viewBox="0 0 {_WIDTH} {height}"'
    page = f'x="0.5" y="0.5" width="{_WIDTH - 1}" height="{height - 1}" rx="6"'
    head = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} role="img">',
        "<title>The model requests and the silence of one hand-over</title>",
        f"<style>{_STYLE}</style>",
        f'<rect class="page" {page}/>',
    ]
    return "\n".join([*head, *grid, *shapes, "</svg>\n"])


def _hand_over(outcome: Outcome) -> tuple[Wait, list[Request]]:
    wait = next(wait for wait in outcome.waits if wait.moment == "hand-over")
    requests = [r for r in outcome.requests if wait.began <= r.began <= wait.heard[-1].began]
    return wait, sorted(requests, key=lambda request: not request.tool)


def _lanes(
    wait: Wait, requests: list[Request]
) -> Iterator[tuple[str, list[tuple[str, str, float, float]]]]:
    for number, request in enumerate(requests, 1):
        words = f"calls {request.tool}" if request.tool else "writes the question"
        yield f"Request {number}", [("request", words, request.began, request.ended)]
    bars, quiet_since = [], wait.began
    for played in wait.heard:
        quiet = f"silence, {(played.began - quiet_since) * 1000:,.0f} ms"
        bars.append(("silence", quiet, quiet_since, played.began))
        bars.append(("speech", f"“{played.text}”", played.began, played.ended))
        quiet_since = played.ended
    yield "Caller hears", bars


def _text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y}" {attributes}>{escape(words)}</text>'
