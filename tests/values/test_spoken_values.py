"""Each kind of value, in the forms that people say and models write."""

from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum, IntEnum
from functools import cache
from typing import Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from inside import as_a_model_gives, read_as
from pydantic import PastDate, PastDatetime, create_model
from salon import TODAY

from pipecat_unmute import CallState, Email, InvalidValue, Phone
from pipecat_unmute.values.language import Language

Service = Literal["haircut", "blow_dry", "Coloración", "A+", "A-", "two hours"]
US, UK, SPAIN = "+14155550123", "+442079460958", "+34612345678"
DANA = "dana.lee@example.com"
FRIDAY, MARCH_15 = date(2027, 1, 8), date(2027, 3, 15)


class Size(Enum):
    SMALL = "small"
    EXTRA_LARGE = "extra-large"


class Seats(IntEnum):
    ONE = 1
    TWELVE = 12
    FIFTEEN = 15


@cache
def model_of(kind):
    return create_model("Values", field=(kind | None, None))


def read(kind, said, language="en", today=TODAY):
    state = CallState(model_of(kind))
    read_as(state, language, today)
    state.update(field=as_a_model_gives(state, said))
    return state.values.field


def forms(kind, value, *spellings, language="en"):
    return [pytest.param(kind, language, s, value, id=f"{language}:{s!a}") for s in spellings]


def wide(text):
    return "".join(chr(ord(c) + 0xFEE0) for c in text)


READ = [
    *forms(Phone, US, US, "(415) 555-0123", "415.555.0123", "1 415 555 0123", 4155550123),
    *forms(Phone, US, "415\u2011555\u20130123", "\u202a+1\xa0415 555 0123\u202c", f"tel:{US}"),
    *forms(Phone, US, wide("4155550123"), "Four one five, five five five, oh one two three."),
    *forms(Phone, US, "plus one four fifteen triple five zero one twenty-three", 4155550123.0),
    *forms(Phone, UK, "020 7946 0958", "+44 (0)20 7946 0958", "0044 2079460958", language="en-GB"),
    *forms(Phone, UK, "+44 20 7946 0958", "011 44 20 7946 0958"),
    *forms(Phone, SPAIN, "612 34 56 78", "más 34 612345678", language="es"),
    *forms(Phone, SPAIN, "seiscientos doce, treinta y cuatro, 56, setenta y ocho", language="es"),
    *forms(Phone, "+525512345678", "55 1234 5678", language="es-MX"),
    *forms(Phone, "+493012345678", "030/12345678", language="de"),
    *forms(Phone, "+33612345678", "06 12 34 56 78", language="fr_FR"),
    *forms(Email, DANA, " Dana.Lee@Example.COM. ", "dana dot lee at example dot com", f"<{DANA}>"),
    *forms(Email, DANA, "d a n a dot l e e AT example dot com", "dana.lee[at]example(dot)com"),
    *forms(
        Email, DANA, wide(DANA), f"mailto:{DANA}", f"\ufeff{DANA}\u200b", "dana.lee @ example.com"
    ),
    *forms(Email, DANA, "dana punto lee arroba example punto com", language="es"),
    *forms(Email, DANA, "dana dot lee at example dot com", language="es"),
    *forms(Email, "danalee85@example.com", "dana lee 85 at example dot com"),
    *forms(Email, "a_b-c@example.com", "a guión bajo b guion c arroba example.com", language="es"),
    *forms(Email, "one.dot@at.example.com", "one.dot@at.example.com"),
    *forms(date, FRIDAY, "2027-01-08", "2027/1/8", "2027-01-08T00:00:00Z", wide("2027-01-08")),
    *forms(date, FRIDAY, "Friday", " FRIDAY. ", "on Fri", "this coming Friday", "Friday afternoon"),
    *forms(date, FRIDAY, "the 8th", "Friday the eighth", "Fri, 8 Jan 2027", "in four days"),
    *forms(date, FRIDAY, "Friday 2027-01-08", "2027\u201301\u201308", "08-Jan-27", FRIDAY),
    *forms(date, TODAY, "today", "tonight", "January 4", "Monday the 4th"),
    *forms(date, date(2027, 1, 6), "the day after tomorrow"),
    *forms(date, date(2027, 1, 11), "next Monday"),
    *forms(date, date(2027, 1, 1), "last Friday", "3 days ago"),
    *forms(date, MARCH_15, "15/03", "3/15", "15.03.2027", "03-15-27", "the fifteenth of March"),
    *forms(date, MARCH_15, "March 15th, twenty twenty-seven", "15 MAR 2027", "2027 March 15"),
    *forms(date, FRIDAY, "Friday this week", "the 8th of this month"),
    *forms(date, date(2027, 1, 12), "Tuesday next week", "next week Tuesday"),
    *forms(date, date(2027, 1, 12), "el martes de la semana que viene", language="es"),
    *forms(date, date(2027, 2, 8), "8th of next month"),
    *forms(date, date(2030, 5, 5), "5 May 30"),
    *forms(date, date(2027, 4, 4), "04/04"),
    *forms(date, date(2028, 1, 3), "January 3"),
    *forms(date, date(2028, 2, 29), "February 29"),
    *forms(date, date(2027, 2, 2), "the second"),
    *forms(PastDate, date(1985, 5, 13), "13/05/85", "May 13, '85", "13 May nineteen eighty-five"),
    *forms(PastDate, date(1930, 5, 5), "5 May 30"),
    *forms(PastDate, date(2005, 5, 5), "5 May 05", "May fifth two thousand and five"),
    *forms(PastDate, date(2026, 5, 5), "May 5"),
    *forms(date, FRIDAY, "el viernes", "VIERNES 8 de enero", "dentro de 4 días", language="es"),
    *forms(date, date(2027, 1, 5), "mañana", "manana", "mañana por la mañana", language="es"),
    *forms(date, date(2027, 1, 6), "pasado mañana", "el miércoles", language="es"),
    *forms(date, date(2027, 1, 1), "el viernes pasado", language="es"),
    *forms(date, MARCH_15, "quince de marzo de dos mil veintisiete", "15/3/27", language="es"),
    *forms(date, date(2027, 5, 1), "primero de mayo", "1º de mayo", language="es-MX"),
    *forms(date, MARCH_15, "15. März", "Montag, 15.03.2027", "fünfzehnte März", language="de"),
    *forms(date, date(2027, 1, 6), "übermorgen", "Mittwoch", language="de"),
    *forms(date, date(2027, 9, 15), "le 15 sept 2027", "quinze septembre", language="fr"),
    *forms(date, date(2027, 3, 7), "sept mars", language="fr"),
    *forms(time, time(15, 30), "15:30", "15:30:00", "3:30 PM", "3.30p.m.", "330pm", "15h30", 1530),
    *forms(time, time(15, 30), "three thirty pm", "half past three in the afternoon"),
    *forms(time, time(15, 30), "3:30\u202fPM", wide("15:30"), "fifteen thirty", "3:30:00 pm"),
    *forms(time, time(9, 5), "09:05", "nine oh five a.m.", "9:05 in the morning"),
    *forms(time, time(10, 30), "10:30", "10:30 am"),
    *forms(time, time(12), "noon", "12 pm", "twelve noon", "midday"),
    *forms(time, time(0), "midnight", "12 am", "twelve at night"),
    *forms(time, time(16, 45), "a quarter to five in the evening", "afternoon 4:45"),
    *forms(time, time(12, 45), "quarter to one pm"),
    *forms(time, time(11, 45), "quarter to twelve in the morning"),
    *forms(time, time(16, 45), "las cinco menos cuarto de la tarde", language="es"),
    *forms(time, time(1), "1 at night"),
    *forms(time, time(21), "at nine o\u2019clock at night", "21"),
    *forms(time, time(15, 15), "a las tres y cuarto de la tarde", language="es"),
    *forms(time, time(13, 30), "la una y media de la tarde", language="es"),
    *forms(time, time(0), "las doce de la noche", "medianoche", language="es"),
    *forms(time, time(15), "15h", "15:00", language="fr"),
    *forms(datetime, datetime(2027, 1, 8, 15), "2027-01-08T15:00", "2027-01-08 15:00:00"),
    *forms(datetime, datetime(2027, 1, 8, 15), "Friday at three pm", "January 8, 3 PM"),
    *forms(datetime, datetime(2027, 1, 8, 15), "el viernes a las 3 de la tarde", language="es"),
    *forms(PastDatetime, datetime(2026, 5, 5, 9), "May 5 at 9 am"),
    *forms(Service, "haircut", "haircut", " HAIRCUT. ", "hair cut", "Hair-cut", wide("haircut")),
    *forms(Service, "blow_dry", "Blow dry", "blow\u2013dry", '"blowdry"', "blow\u200b dry"),
    *forms(Service, "Coloración", "coloracion", "COLORACIO\u0301N"),
    *forms(Service, "A-", "a-", "A \u2212"),
    *forms(Service, "two hours", "2 hours"),
    *forms(Size, Size.EXTRA_LARGE, "EXTRA_LARGE", "extra large", Size.EXTRA_LARGE),
    *forms(Seats, Seats.TWELVE, 12, 12.0, "12", "Twelve."),
    *forms(int, 100, 100, 100.0, "100", "one hundred", "a hundred", "100.00", "$100", "+100"),
    *forms(int, 121, "one hundred and twenty-one", "One hundred twenty one"),
    *forms(int, 1200, "1,200", "1 200", "1\u202f200", "1_200", wide("1200")),
    *forms(int, 5000, "five thousand"),
    *forms(int, -5, "-5", "\u22125"),
    *forms(int, 250, "doscientos cincuenta", language="es"),
    *forms(float, 1200.5, "1.200,50", "1200,5", "1200.5", "1 200,50 €", language="es"),
    *forms(float, 1200.5, "1,200.50", 1200.5),
    *forms(float, 0.5, ".5", "0.500"),
    *forms(Decimal, Decimal("12.50"), "12.50", "£12.50", 12.5, Decimal("12.50")),
    *forms(bool, True, True, "true", "Yes.", "YEAH", 1),
    *forms(bool, False, False, "False", "no!", "nope", 0),
    *forms(bool, True, "¡Sí!", "si", "true", language="es"),
    *forms(str, "Dana  O\u2019Neil", " Dana  O\u2019Neil\n"),
    *forms(str, "1234", 1234, 1234.0),
    *forms(date | Literal["asap"], FRIDAY, "Friday"),
    *forms(date | Literal["asap"], "asap", "ASAP"),
    *forms(int | Literal["all"], 5, 5, "five", "5"),
    *forms(date | datetime, datetime(2027, 1, 8, 15), "2027-01-08T15:00"),
    *forms(date | datetime, FRIDAY, "Friday"),
    *forms(date | str, FRIDAY, "Friday"),
    *forms(date | str, "any day", "any day"),
    *forms(int | str, "007", "007"),
    *forms(int | str, 7, 7),
    *forms(bool | int, 5, 5, "five"),
    *forms(Phone | Email, US, "415 555 0123", 4155550123),
    *forms(Phone | Email, DANA, "dana dot lee at example dot com"),
    *forms(date | list[date], [FRIDAY], ["Friday"]),
    *forms(date | list[date], FRIDAY, "Friday"),
    *forms(list[date], [FRIDAY], "Friday", ["Friday", "", None], '["Friday"]'),
    *forms(list[Service], ["haircut", "blow_dry"], "Haircut, blow dry", ["HAIRCUT", "blow dry"]),
    *forms(list[str], ["salt, pepper"], "salt, pepper"),
    *forms(list[str], [], [], "[]"),
    *forms(dict[str, Phone], {"home": US}, {"home": "415 555 0123", "work": ""}),
    *forms(date, None, "", "  ", "null", " NULL ", "\u200b", None),
    *forms(list[str], None, [""], ["null"]),
]

REFUSED = [
    *forms(Phone, "whole phone number", "555 0123", "415 555 01234", "415 555 0123 ext 4", "n/a"),
    *forms(Phone, "whole phone number", "1-800-FLOWERS", "415+5550123", "+999 1234567"),
    *forms(Phone, "outside US", "0412 345 678", "020 7946 0958", "123 456 7890"),
    *forms(Email, "@-sign", "dana.example.com"),
    *forms(Email, "period", "dana at example"),
    *forms(Email, "only the address", f"my email is {DANA}", f"Dana Lee {DANA}", f"{DANA} thanks"),
    *forms(Email, "only the address", "it's dana at example dot com", "a at b dot com please"),
    *forms(Email, "digits or letters", "dana eighty at example dot com"),
    *forms(Email, "before the @", "d\u0430na@example.com", "maría@example.com"),
    *forms(date, "either way round", "03/04", "3.4.2027", "03-04-27", "Thursday 3/4"),
    *forms(date, "either way round", "03/04/2027", language="es"),
    *forms(date, "weekday does not match", "Thursday 8 January", "Thu 15 Jan", "tomorrow, Friday"),
    *forms(date, "weekday does not match", "jueves 8 de enero", language="es"),
    *forms(date, "weekday does not match", "Freitag, 15. März 2027", language="de"),
    *forms(date, "this week or another", "next Friday", "Monday", "this Monday"),
    *forms(date, "this week or another", "el viernes que viene", "próximo viernes", language="es"),
    *forms(date, "no such date", "February 30", "31 April", "the 32nd", 0),
    *forms(date, "day is out of range|must be in range", "2027-02-29", "29 February 2027"),
    *forms(date, "month must be", "2027-13-01", "13/13/2027"),
    *forms(date, "century", "5 May 85"),
    *forms(date, "no single day", "March", "March 2027", "next week", "3pm", "now", 1700000000),
    *forms(date, "no single day", "after Friday", "not Friday", "Tuesday or Wednesday", "3 days"),
    *forms(date, "no single day", "March 26-27", "26, 27 March", "the second Friday of April"),
    *forms(date, "no single day", "vendredi prochain", language="fr"),
    *forms(PastDate, "in the past", "2999-01-01"),
    *forms(time, "morning or evening", "3:30", "ten thirty", "3", 3, "10 o'clock", "half past two"),
    *forms(time, "morning or evening", "a las tres", "las doce de la mañana", language="es"),
    *forms(time, "part of the day", "15 am", "0 pm"),
    *forms(time, "not a time of day", "now", "15.5", "afternoon", "3 pm or 4 pm", "3pm EST"),
    *forms(time, "not a time of day", "quarter to 12 pm"),
    *forms(date, "no single day", "Sunday next week", "Friday at five", "in 3"),
    *forms(date, "no single day", "Freitag um 5", language="de"),
    *forms(time, "must be in", "25:00", "15:60"),
    *forms(time, "must be text", 15.3),
    *forms(datetime, "a day and then a time", "2027-01-08", "Friday", "3pm", 1700000000),
    *forms(datetime, "morning or evening", "Friday at 3:30"),
    *forms(datetime, "either way round", "03/04 15:00"),
    *forms(Service, "one of: haircut, blow_dry", "perm", "A", "not haircut", "hair", "..."),
    *forms(Literal["B+", "C#"], "one of", "B", "C", "B-"),
    *forms(Seats, "one of: 1, 12, 15", "1.5", "1 2", "-1", "one two"),
    *forms(Seats, "should be 1, 12 or 15", 2),
    *forms(int, "not one plain number", "1 2", "5k", "two or three", "1-2"),
    *forms(int, "not one plain number", "one two", "10²", "1½", "1,2", "12 34 567", "1e3", "NaN"),
    *forms(int, "not one plain number", "second", "50%", "(5)", "half"),
    *forms(int, "valid integer", "1.5", 1.5),
    *forms(int, "must be a number", True),
    *forms(float, "thousands or decimals", "1.200", "1,200", language="es"),
    *forms(float, "finite", float("inf"), float("nan")),
    *forms(bool, "true or false", "maybe", "yes and no"),
    *forms(bool | int, "not one plain number.*true or false", "maybe"),
    *forms(date | Literal["asap"], "either way round.*one of: asap", "03/04"),
    *forms(list[str], "JSON array", "['a', 'b']", '["a", "b"'),
    *forms(str, "valid string", ["a"], True),
    *forms(str, "not valid text", "\ud800"),
]


@pytest.mark.parametrize(("kind", "language", "said", "value"), READ)
def test_an_ordinary_form_gives_the_clean_value(kind, language, said, value):
    found = read(kind, said, language)
    assert (found, type(found)) == (value, type(value))


@pytest.mark.parametrize(("kind", "language", "said", "cause"), REFUSED)
def test_an_unclear_form_is_refused_with_the_field_and_the_cause(kind, language, said, cause):
    with pytest.raises(InvalidValue, match=f"^field: .*({cause})"):
        read(kind, said, language)


def test_next_weekday_is_clear_once_this_weeks_has_passed():
    assert read(date, "next Tuesday", today=FRIDAY) == date(2027, 1, 12)


def test_a_past_date_reads_a_weekday_backwards():
    assert read(PastDate, "Friday", today=date(2024, 1, 3)) == date(2023, 12, 29)


def test_a_day_that_this_month_lacks_is_in_the_next():
    assert read(date, "the 31st", today=date(2027, 2, 1)) == date(2027, 3, 31)


SPOKEN = [Phone, Email, date, PastDate, time, datetime, Service, Seats, int, Decimal, bool]


@pytest.mark.parametrize("kind", SPOKEN)
def test_a_long_text_is_refused_before_any_parser_sees_it(kind):
    with pytest.raises(InvalidValue, match="field: it is longer than the limit of 254"):
        read(kind, "one " * 1_000_000)


PIECES = (
    "0 1 12 31 99 0000 2027 - / . , : + @ ' [ { ٣ ² \ud800 am at dot in day next friday may ten"
)

WORDS = st.sampled_from(PIECES.split())
TEXT = st.text(max_size=12) | st.builds(str.join, st.sampled_from(["", " "]), st.lists(WORDS))

DATA = st.recursive(
    TEXT | st.integers() | st.floats() | st.booleans() | st.none(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=3,
)


@settings(max_examples=150)
@given(TEXT | DATA, st.sampled_from(["en", "es", "de", "sw"]))
def test_any_input_is_read_or_refused_by_name(said, language):
    for kind in [*SPOKEN, list[date], dict[str, int], date | int]:
        try:
            read(kind, said, language)
        except InvalidValue as error:
            assert str(error).startswith("field")


@pytest.mark.parametrize("language", ["en", "en-GB", "es", "de", "fr"])
@settings(max_examples=25)
@given(st.dates(date(1900, 1, 1), date(2099, 12, 31)))
def test_a_date_that_a_line_speaks_reads_back_as_itself(language, day):
    assert read(date, Language.of(language).speak(day), language) == day
