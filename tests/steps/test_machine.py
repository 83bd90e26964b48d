"""One file changes a call's state, and the docs' diagrams show how."""

import ast
import re
from collections import defaultdict
from pathlib import Path

import pytest
from generated_calls import core
from manual_host import ManualHost
from tools import Diary, reserve

from pipecat_unmute.steps import machine
from pipecat_unmute.steps.scene import Scene

STEPS = Path(machine.__file__).parent
PAGE = (Path(__file__).parents[2] / "docs" / "architecture.md").read_text()
# The machine, and the classes that only write data.
WRITERS = {
    "machine",
    "effects",
    "bookkeeping",
    "router",
    "items",
    "wording",
    "explaining",
    "transcript",
    "hearing",
    "screen",
}
CHANGING_METHODS = {
    *("add", "append", "clear", "discard", "extend", "pop", "popleft", "remove", "update"),
    *("add_call", "add_notes", "note_result", "note_saved", "replace"),
    *("change", "commit", "emit", "forget", "set_origin", "unconfirm"),
}


def drawn(name):
    """The arrows of one machine, each with its labels."""
    body = re.search(rf"state {name} \{{(.*?)\}}", PAGE, re.DOTALL)[1]
    arrows = re.findall(r"(\w+) --> (\w+): (.*)", body)
    return {(old, new): set(labels.split(", ")) for old, new, labels in arrows}


def changes_in(source):
    """The lines that set an attribute of another object, or change a part of the scene."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            is_local = isinstance(node, ast.Subscript) and isinstance(node.value, ast.Name)
            if not (is_local or re.fullmatch(r"self\.\w+", ast.unparse(node))):
                yield node.lineno
        is_changing = isinstance(node, ast.Attribute) and node.attr in CHANGING_METHODS
        if is_changing and re.match(r"(self\._)?(scene|visit|turn|pending)\b", ast.unparse(node)):
            yield node.lineno


@pytest.mark.parametrize("path", sorted(STEPS.glob("*.py")), ids=lambda path: path.stem)
def test_no_rule_changes_the_scene(path):
    assert path.stem in WRITERS or list(changes_in(path.read_text())) == []


@pytest.mark.parametrize("name", sorted(WRITERS - {"machine"}))
def test_only_the_machine_sets_a_state(name):
    states = "phase|line|caller|voice|check|closing|visit|turn|reply|last_reply|state|cause|finish"
    assert re.findall(rf"\.(?:{states}) = .*", (STEPS / f"{name}.py").read_text()) == []


@pytest.mark.parametrize(
    "line", ["scene.rounds += 1", "turn.agenda.append(x)", "del scene.turn.running[x]"]
)
def test_a_rule_that_changed_the_scene_would_be_found(line):
    assert list(changes_in(line)) == [1]


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("Call", machine.CALL),
        ("Reply", machine.REPLY),
        ("Step", machine.STEP),
        ("ReadBack", machine.READ_BACK),
    ],
)
def test_the_diagram_shows_each_table(name, table):
    arrows = defaultdict(set)
    for old, transitions in table.items():
        for event, new in transitions.items():
            arrows[old.name, new.name].add(event)
    assert drawn(name) == arrows


def resume_a_step_in_doubt():
    """Few generated calls get this far."""
    host = ManualHost(Diary().closing_step())
    host.caller("Friday.")
    host.model(reserve())
    call = host.tasks.next().closing
    host.tasks.closing_tool_starts(call)
    host.tasks.tool_returned(call, {}, failed=True)
    host.tasks.start_task("book")


@pytest.mark.parametrize("calls", [30, pytest.param(1000, marks=pytest.mark.slow)])
def test_the_diagram_shows_what_the_other_machines_do_in_generated_calls(calls, monkeypatch):
    names = {"caller": "Caller", "check": "Check", "closing": "ClosingTool"}
    seen = defaultdict(set)

    def note_transition(scene, field, new):
        old = vars(scene).get(field)
        if field in names and old and type(old) is not type(new):
            seen[names[field]].add((type(old).__name__, type(new).__name__))
        vars(scene)[field] = new

    monkeypatch.setattr(Scene, "__setattr__", note_transition)
    resume_a_step_in_doubt()
    for seed in range(calls):
        core.run(seed)
    assert seen == {name: drawn(name).keys() for name in names.values()}
