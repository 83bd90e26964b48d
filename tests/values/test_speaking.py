"""How fixed lines speak values."""

from dataclasses import replace
from datetime import date, datetime, time
from decimal import Decimal

import pytest
from intake import Contact, Cover, Intake, Tier
from pydantic import SecretStr
from salon import BOOK, FRIDAY, agent, text_call

from pipecat_unmute import CallState, TaskSpec
from pipecat_unmute.testing import ScriptedModel
from pipecat_unmute.values.language import Language


@pytest.mark.parametrize(
    ("language", "value", "words"),
    [
        ("en", FRIDAY, "Friday, January 8, 2027"),
        ("en", "2027-01-08", "Friday, January 8, 2027"),
        ("es", FRIDAY, "viernes, 8 de enero de 2027"),
        ("de", FRIDAY, "Freitag, 8. Januar 2027"),
        ("en", time(15, 30), "3:30 PM"),
        ("en", "15:30", "3:30 PM"),
        ("es", time(15, 30), "15:30"),
        ("en", datetime(2027, 1, 8, 9), "Friday, January 8, 2027, 9:00 AM"),
        ("en", "2027-01-08T09:00:00-05:00", "Friday, January 8, 2027, 9:00 AM"),
        ("en", 2027, "2027"),
        ("en", 1200.5, "1,200.5"),
        ("en", 12.0, "12"),
        ("en", 0.12345, "0.12345"),
        ("en", Decimal("12.50"), "12.50"),
        ("en", Decimal("12.5"), "12.50"),
        ("en", Decimal("12.00"), "12"),
        ("en", Decimal("0.125"), "0.125"),
        ("es", Decimal("12500.5"), "12.500,50"),
        ("en", ["tea", "cake", "jam"], "tea, cake, and jam"),
        ("es", ["té", None, "pan"], "té y pan"),
        ("en", {"b", "a"}, "a and b"),
        ("en", [], ""),
        ("en", "+14155550123", "(415) 555-0123"),
        ("en", "+442079460958", "+44 20 7946 0958"),
        ("en-GB", "+442079460958", "020 7946 0958"),
        ("es", "+34612345678", "612 34 56 78"),
        ("en", True, "yes"),
        ("es", True, "sí"),
        ("es", False, "no"),
        ("en", Cover.FULL, "full cover"),
        ("en", Tier.HIGH, "2"),
        ("en", Contact(name="Lee", phoneNumber="+14155550123"), "Lee, (415) 555-0123"),
        ("en", None, ""),
        ("en", SecretStr("0042"), "**********"),
    ],
)
def test_a_value_is_spoken_in_the_language(language, value, words):
    assert Language.of(language).speak(value) == words


@pytest.mark.parametrize("text", ["0042", "2027-13-45", "99:99", "+9991234567", "a_b@example.com"])
def test_text_that_only_looks_like_a_value_is_spoken_as_it_is(text):
    assert Language.of("en").speak(text) == text


async def test_a_fixed_line_speaks_values_in_the_specs_language():
    line = "El {{day}} a las {{hour}}: {{extras}}, {{amount}} euros. ¿Es el {{contact.phone}}?"
    step = TaskSpec("ask", "Ask.", assign=["name"], announce=line, opening="listen")
    known = {"day": date(2027, 1, 8), "hour": time(9, 30), "extras": ["té", "pan"], "amount": 12.5}
    state = CallState(Intake, known | {"contact": {"name": "Lee", "phone": "+34612345678"}})
    async with text_call(ScriptedModel(BOOK), replace(agent(step), language="es"), state) as call:
        assert await call.say("Hola.") == [
            "El viernes, 8 de enero de 2027 a las 9:30: té y pan, 12,50 euros. ¿Es el 612 34 56 78?"
        ]
