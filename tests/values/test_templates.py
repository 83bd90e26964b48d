"""`{{variable}}` in prompts and lines."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from intake import Contact, Login

from pipecat_unmute.steps.wording import quoted
from pipecat_unmute.values import template

VALUES = {"día": "x", "guests": [Contact(name="Lee"), {"name": "Sam"}], "login": Login("me", None)}


@pytest.mark.parametrize(
    ("text", "filled"),
    [
        ("{{día}} {{ día }}{{{día}}}", "x x{x}"),
        ("{{guests.0.name}}, {{guests.-1.name}}, {{login.user}}", "Lee, Sam, me"),
        ("{{guests.2.name}} {{guests.name}} {{día.0}} {{other}}", "None None None None"),
    ],
)
def test_a_placeholder_reads_a_value_or_a_part_of_one(text, filled):
    assert template.render(text, VALUES, str) == filled


@pytest.mark.parametrize("text", ["{día}", "{{}}", "{{día", '{{"a": 1}}', "{{a: 1}}", "{{1}}"])
def test_other_braces_are_plain_text(text):
    assert (template.render(text, VALUES, str), template.names(text, None)) == (text, set())


@pytest.mark.parametrize("unit", ["{", "{{ ", "{{a", " ", "a."])
def test_a_long_unclosed_placeholder_is_plain_text(unit):
    text = "{{a" + unit * 100_000
    assert template.render(text, VALUES, str) == text


TEXT = st.lists(st.sampled_from([*'{}. \n"\\a0', "{{", "}}", "{{a}}", "\u2028"]) | st.text()).map(
    "".join
)


@given(TEXT)
def test_rendering_reads_exactly_the_names_that_were_listed(text):
    read = set()

    class Spy(dict):
        def get(self, key):
            read.add(key)

    template.render(text, Spy(), str)
    assert read == template.names(text)


@given(TEXT)
def test_any_value_is_one_quoted_line_that_is_not_filled_again(value):
    (line,) = template.render("{{a}}", {"a": value}, quoted).splitlines()
    assert json.loads(line) == value
