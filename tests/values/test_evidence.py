"""Which values code finds in the caller's words."""

from dataclasses import replace

import pytest
from intake import Intake
from salon import NAME, agent, finish, in_step

from pipecat_unmute import CallState, TaskSpec

SAID = [
    ("day", "Could we do FRIDAY, please?", "2027-01-08"),
    ("day", "next friday", "2027-01-15"),
    ("day", "March the fifteenth.", "2027-03-15"),
    ("day", "the 9th is best", "2027-01-09"),
    ("day", "The day after tomorrow.", "2027-01-06"),
    ("day", "I can't do Friday, so Monday the 11th.", "2027-01-11"),
    ("day", "Wednesday not Friday", "2027-01-06"),
    ("day", "Wednesday instead of Friday", "2027-01-06"),
    ("day", "no make it Friday", "2027-01-08"),
    ("day", "Friday, no problem.", "2027-01-08"),
    ("day", "Friday if it's not too busy.", "2027-01-08"),
    ("seats", "For 4 days from tomorrow.", 4),
    ("day", "Friday after 3 pm.", "2027-01-08"),
    ("born", "May thirteenth, nineteen eighty five", "1985-05-13"),
    ("hour", "at three thirty", "15:30"),
    ("hour", "Quarter to 6 in the evening.", "17:45"),
    ("hour", "7 P.M. for two", "19:00"),
    ("hour", "10:30", "22:30"),
    ("moment", "Friday at 5.", "2027-01-08T17:00"),
    ("seats", "Twenty-one of us at 7 pm.", 21),
    ("seats", "two thousand five hundred", 2500),
    ("seats", "a hundred and ten", 110),
    ("seats", "A table for 4 this evening.", 4),
    ("seats", "For 4 days from today.", 4),
    ("amount", "Two tickets at ten dollars.", 10),
    ("amount", "nineteen ninety nine", 19.99),
    ("moment", "Tonight at midnight.", "2027-01-05T00:00"),
    ("hour", "From ten to 5 pm.", "17:00"),
    ("agreed", "Yup.", True),
    ("seats", "Just one night.", 1),
    ("amount", "It was $1,200.50.", 1200.5),
    ("amount", "twelve fifty", 12.5),
    ("weight", "two point five kilos", 2.5),
    ("service", "A BLOW-DRY.", "blow_dry"),
    ("service", "two hair cuts", "haircut"),
    ("name", "it's dana o'brien", "Dana O\u2019Brien"),
    ("name", "D A N A", "Dana"),
    ("name", "A, double N, A.", "Anna"),
    ("name", "K as in kilo, I, M", "Kim"),
    ("name", "Will.", "Will"),
    ("name", "Dana, not Donna.", "Dana"),
    ("name", "私は田中です", "田中"),
    ("note", "the screen cracked when I dropped it outside", "Dropped outside, screen is cracked"),
    ("note", "It won't turn on.", "won't turn on"),
    ("pin", "oh oh four two", "0042"),
    ("phone", "it's four one five, triple five, 0123", "+14155550123"),
    ("email", "Sure, d a n a at example dot com.", "dana@example.com"),
    ("agreed", "Yeah, I do.", True),
    ("agreed", "I don't.", False),
    ("extras", "Nothing, thanks.", []),
    ("extras", "Tea and two biscuits.", ["tea", "biscuit"]),
]

UNSAID = [
    ("day", "Do you have parking?", "2027-01-04"),
    ("day", "Friday.", "2027-01-05"),
    ("day", "I can't do Friday.", "2027-01-08"),
    ("day", "friday doesnt work", "2027-01-08"),
    ("day", "Any day but Friday.", "2027-01-08"),
    ("day", "I'm busy on Thursday and Friday.", "2027-01-08"),
    ("day", "Friday? No.", "2027-01-08"),
    ("day", "Wednesday instead of Friday", "2027-01-08"),
    ("day", "Friday, sorry, Wednesday.", "2027-01-08"),
    ("day", "Thursday or Friday.", "2027-01-08"),
    ("day", "The day after Friday.", "2027-01-08"),
    ("day", "Friday in two weeks.", "2027-01-08"),
    ("day", "Hold on a second.", "2027-02-02"),
    ("day", "The second one.", "2027-02-02"),
    ("day", "March 15th.", "2022-03-15"),
    ("hour", "A table for 3.", "15:00"),
    ("hour", "A table for 4 this evening.", "16:00"),
    ("hour", "Quarter to 6 at night.", "05:45"),
    ("hour", "3 am", "15:00"),
    ("seats", "At 15:30.", 15),
    ("seats", "On March 5th.", 5),
    ("seats", "One moment.", 1),
    ("seats", "The second one.", 1),
    ("seats", "200", 20),
    ("service", "Anything except a haircut.", "haircut"),
    ("name", "I'd rather not give my name.", "John"),
    ("name", "Dana.", "Dana Smith"),
    ("name", "Dana.", "Dan"),
    ("name", "Hang on.", "Hang on"),
    ("name", "My name is not Dana.", "Dana"),
    ("name", "Hang on.", "book"),
    ("pin", "0043", "0042"),
    ("phone", "415 555 0124", "+14155550123"),
    ("email", "adana at example dot com", "dana@example.com"),
    ("agreed", "No.", True),
    ("agreed", "Hold on.", False),
    ("extras", "Tea, no sugar.", ["tea", "sugar"]),
    ("contact", "Lee.", {"name": "Lee", "phone": "415 555 0124"}),
]


async def is_confirmed(name, words, value, language="en"):
    spec = replace(agent(TaskSpec("ask", "Ask.", assign=[name]), NAME), language=language)
    async with in_step(finish(**{name: value}), "?", spec=spec, state=CallState(Intake)) as call:
        await call.say(words)
        return call.state.is_confirmed(name)


@pytest.mark.parametrize(("name", "words", "value"), SAID)
async def test_what_the_caller_said_is_confirmed_at_once(name, words, value):
    assert await is_confirmed(name, words, value)


@pytest.mark.parametrize(("name", "words", "value"), UNSAID)
async def test_what_they_did_not_say_or_ruled_out_is_not(name, words, value):
    assert not await is_confirmed(name, words, value)


@pytest.mark.parametrize(
    ("language", "name", "words", "value", "confirmed"),
    [
        ("es", "day", "El viernes por la mañana.", "2027-01-08", True),
        ("es", "day", "No, el quince de marzo.", "2027-03-15", True),
        ("es", "day", "No puedo el viernes.", "2027-01-08", False),
        ("es", "day", "A las diez de la mañana.", "2027-01-05", False),
        ("es", "hour", "A las cinco y cuarto de la tarde.", "17:15", True),
        ("es", "seats", "Somos treinta y dos.", 32, True),
        ("de", "day", "Am Freitag, bitte.", "2027-01-08", True),
        ("de", "day", "Freitag geht nicht.", "2027-01-08", False),
    ],
)
async def test_other_languages(language, name, words, value, confirmed):
    assert await is_confirmed(name, words, value, language) == confirmed
