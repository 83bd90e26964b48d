"""Which replies to a step's `ask` code takes by itself, and which it leaves to the model."""

from datetime import date, time
from decimal import Decimal
from typing import Literal

import pytest
from pipecat.frames.frames import LLMMessagesAppendFrame
from pydantic import PastDate, create_model
from rule_hosts import call_class

from pipecat_unmute import AgentSpec, CallState, Email, Phone, TaskGroupSpec, TaskSpec
from pipecat_unmute.testing import ScriptedModel

MONDAY = date(2027, 1, 4)
FRIDAY = date(2027, 1, 8)
DAY = ("Which day would work?", "day", date)
TIME = ("What time?", "at", time)
GUESTS = ("How many guests?", "guests", int)
ROOMS = ("How many rooms for your guests?", "rooms", int)
NIGHTS = ("How many nights?", "nights", int)
PRICE = ("How much would you like to pay?", "amount", Decimal)
SIZE = ("Small, medium or large?", "size", Literal["small", "medium", "large"])
RECEIPT = ("Would you like a receipt?", "receipt", bool)
CHECK_IN = ("When do you arrive?", "check_in", date)
CHECK_OUT = ("When do you leave?", "check_out", date)

# Each row is a language, a question, the replies that give a value, and those left to the model.
# A bar parts the replies.
TABLE = [
    (
        "en",
        DAY,
        {
            FRIDAY: "Friday.|FRIDAY|  friday   please|Um, Friday works for me.|January 8th"
            "|the eighth of january|2027-01-08|Friday, thank you very much."
            "|I'd like to come on Friday.|Friday would be great|Make it Friday.|the 8th",
        },
        "Friday at|Friday at one|friday and|Friday,|Friday...|Friday the|the 8th of|friday um"
        "|Friday a.m.|Friday morning|Good Friday|a Friday|by Friday|around Friday|next Friday"
        "|I have an appointment on Friday|I'm at work on Friday|I will work on Friday|not Friday"
        "|Friday would have been great|It was Friday|March 26, 27|12-14|the first|Friday next"
        "|Friday or Saturday|Friday, I need information|Friday I'd like"
        "|Friday?|Fridays|how about friday"
        "|my appointment is on friday|Friday for one|Friday to|Friday, I have to go|Monday",
    ),
    ("en", ("Monday or Tuesday?", "day", date), {}, "the second|the second one"),
    (
        "en",
        ("When did it happen?", "day", date),
        {date(2027, 1, 3): "yesterday"},
        "Friday|December 20th",
    ),
    (
        "en",
        ("When did it happen?", "day", PastDate),
        {date(2027, 1, 1): "Friday|It was on Friday.", date(2026, 12, 20): "december 20th"},
        "before Friday|around Friday",
    ),
    (
        "en",
        ("What is your date of birth?", "born", PastDate),
        {date(1985, 3, 3): "March 3, 1985|march third nineteen eighty five"},
        "March 3rd|march third nineteen",
    ),
    (
        "en",
        TIME,
        {time(15): "3 pm|3PM|at 3 p.m., please|three in the afternoon|15:00", time(12): "noon"},
        "three|10:30|around 3 pm|about 3 pm|like 3 pm|by 3 pm|9-10 am|9, 10 am|5 to 10 pm|twenty"
        "|for fourteen|8 tonight|3 pm on Friday|3 pm for one|3 pm at|3 pm Eastern|before 3 pm"
        "|ten thirty|3 pm to|two three pm|twelve thirty",
    ),
    (
        "en",
        GUESTS,
        {4: "4|Four.|four people|We are four.|four of us|a party of four|for 4 please|4 guests"},
        "me and two|me plus two|two with me|I'm coming with two people|twenty and|about four"
        "|up to four|four or five|4-5|four five|at four|the fourth|four adults|$4|5k|5 k|-4|.5"
        "|2.5|one moment|one reservation|four for|twenty, five|four more|I have two friends",
    ),
    (
        "en",
        ROOMS,
        {2: "two rooms|2", 1: "just one room"},
        "four guests|four of us|a room for four|two of my guests|my guests four",
    ),
    ("en", NIGHTS, {3: "for three nights"}, "two weeks|for two please|three days|two people"),
    ("en", ("How many pizza slices?", "slices", int), {2: "two slices"}, "two pizzas"),
    ("en", ("How many guests are you bringing?", "guests", int), {3: "three"}, "four of us"),
    (
        "en",
        PRICE,
        {50: "$50|fifty dollars|50", Decimal("12.5"): "12.50|twelve point five"},
        "fifty euros|€50|50%|twelve fifty|fifty cents|fifty dollars and|fifty dollars a month",
    ),
    ("en", ("How much?", "cents", int), {500: "500"}, "five dollars|$5"),
    ("en", ("Your weight in kilos?", "weight", float), {70: "70 kilos"}, "70 pounds|$70"),
    (
        "en",
        SIZE,
        {"large": "Large.|LARGE|the large one please|I'll have a large|I'll go with large"},
        "the second|very large|extra large|large and|two large|large for one|not large"
        "|small or large|large with|large now|larges",
    ),
    ("en", ("2, 4 or 6?", "pack", Literal["2", "4", "6"]), {"4": "four"}, "the second|second"),
    (
        "en",
        RECEIPT,
        {
            True: "Yes.|yes please|Yes, please!|Sure.|Yes, I'd like that.|Sounds good."
            "|A receipt would be great.|yes i do|Yes, I would like a receipt.",
            False: "No.|no thanks|No, thank you.",
        },
        "That's fine.|I'm good.|Yeah, I'm good.|yes and|Yes, I'd like a|Yes, I have a receipt."
        "|Yes, two.|Yes, by email.|no problem|no worries|1|n|Thank you.|yes no|yes but|got it",
    ),
    (
        "en",
        ("Is a window seat okay?", "window", bool),
        {True: "That's fine.|That works for me.|A window seat is fine."},
        "An aisle seat is fine.|Thanks.|I'm fine.",
    ),
    ("en", ("Is the heater broken?", "broken", bool), {}, "The heater is fine.|It works."),
    ("en", ("Don't you want a receipt?", "receipt", bool), {}, "Yes.|No."),
    ("en", ("Do you mind sharing?", "shares", bool), {}, "Yes.|No."),
    (
        "en",
        ("Your number?", "phone", Phone),
        {
            "+14155552671": "(415) 555-2671|yes its 415 555 2671 thanks|415.555.2671"
            "|four one five five five five two six seven one",
        },
        "415 555|415 555 2671 extension 2|not 415 555 2671|415 555 2671 or|415 555 2671?",
    ),
    (
        "en",
        ("Your email?", "email", Email),
        {"dana@example.com": "Dana@Example.com|my email is dana at example dot com thanks"},
        "its at example dot com|I'm at example dot com|look at example.com|dana at example dot"
        "|use dana at example dot com|dana at example dot com and|not dana@example.com",
    ),
    (
        "es",
        ("¿Qué día?", "dia", date),
        {FRIDAY: "El viernes.|el viernes por favor|el 8 de enero", date(2027, 1, 5): "Mañana."},
        "el viernes a las|el viernes a la una|a la una el viernes|por la mañana|el viernes y"
        "|el viernes por la mañana|el viernes no|un viernes|sobre el viernes|el 8 de"
        "|fue el viernes",
    ),
    (
        "es",
        ("¿A qué hora?", "hora", time),
        {time(15): "A las tres de la tarde.|a las 15:00"},
        "a las tres|sobre las tres de la tarde|a las 15 y|mañana a las 15:00",
    ),
    (
        "es",
        ("¿Cuántas personas?", "personas", int),
        {4: "Cuatro.|somos cuatro|para cuatro personas por favor"},
        "yo y dos|veinte y|unos cuatro|a las cuatro|cuatro noches|con dos personas",
    ),
    ("es", ("¿Cuántas noches?", "noches", int), {2: "dos noches"}, "somos dos|para dos"),
    (
        "es",
        ("¿Quiere factura?", "factura", bool),
        {True: "Sí.|si por favor", False: "No, gracias."},
        "Está bien así.|sí y|si es gratis|Gracias.",
    ),
    (
        "de",
        ("Um welchen Tag geht es?", "tag", date),
        {FRIDAY: "Freitag."},
        "Freitag um|bis Freitag",
    ),
    ("de", ("Wie viele?", "anzahl", int), {4: "vier|4"}, "etwa vier|vier und|nicht vier"),
    ("de", ("Mit Beleg?", "beleg", bool), {True: "Ja.", False: "nein"}, "ja aber|ja mit|doch"),
]
CASES = [
    pytest.param(language, question, reply, value, id=f"{question[0]} {reply}")
    for language, question, taken, left in TABLE
    for value, replies in (*taken.items(), (None, left))
    for reply in replies.split("|")
]


def call_that_asks(*questions, says=(), language="en"):
    fields = {name: (kind | None, None) for _, name, kind in questions}
    steps = [TaskSpec(f"ask_{name}", ask=ask, assign=[name]) for ask, name, _ in questions]
    task = TaskGroupSpec("take_down", steps=steps) if len(steps) > 1 else steps[0]
    spec = AgentSpec(tasks=[task], start=task, language=language)
    state = CallState(create_model("Answers", **fields))
    return call_class()(spec, state, ScriptedModel(*says), today=lambda: MONDAY)


async def last_value(call, name, *replies):
    async with call:
        await call.open()
        for reply in replies:
            await call.say(reply)
        return getattr(call.state.values, name)


@pytest.mark.parametrize(("language", "question", "reply", "value"), CASES)
async def test_code_takes_only_a_plain_answer(language, question, reply, value):
    call = call_that_asks(question, language=language)
    assert await last_value(call, question[1], reply) == value
    assert call.state.is_confirmed(question[1]) is (value is not None)


@pytest.mark.parametrize(
    ("question", "first", "line", "reply", "value"),
    [
        (DAY, "Do you have parking?", "We do. Which day?", "Friday.", FRIDAY),
        (DAY, "Sometime next week.", "Which day?", "Friday.", None),
        (DAY, "In March.", "Which day?", "The 8th.", None),
        (DAY, "What is free?", "Thursday and Friday. Which day?", "The second.", None),
        (DAY, "I came before.", "When was your last visit?", "Friday.", None),
        (GUESTS, "Some are small.", "How many are children?", "Two.", None),
        (GUESTS, "Do you have parking?", "We do. How many guests?", "Two.", 2),
        (RECEIPT, "What is it for?", "For your records. Is that clear?", "Yes.", None),
    ],
)
async def test_what_was_said_since_the_question_counts(question, first, line, reply, value):
    call = call_that_asks(question, says=[line])
    assert await last_value(call, question[1], first, reply) == value


@pytest.mark.parametrize(
    ("questions", "first", "reply", "value"),
    [
        ((CHECK_IN, CHECK_OUT), "Tomorrow.", "Friday.", FRIDAY),
        ((CHECK_IN, CHECK_OUT), "January 20th.", "Friday.", None),
        ((CHECK_IN, CHECK_OUT), "December 28th.", "January 8th.", None),
        ((CHECK_IN, CHECK_OUT), "Tomorrow.", "In three days.", None),
        ((CHECK_IN, CHECK_OUT), "Tomorrow.", "I arrive on Friday.", None),
        ((CHECK_IN, CHECK_OUT), "Tomorrow.", "Make it Friday.", None),
        ((GUESTS, NIGHTS), "Two.", "Three nights.", 3),
        ((GUESTS, NIGHTS), "Two.", "Three guests.", None),
        ((GUESTS, NIGHTS), "Two.", "Sorry, three.", None),
        ((TIME, GUESTS), "3 pm.", "Make it four.", None),
    ],
)
async def test_a_reply_that_may_bear_on_an_earlier_field_is_left(questions, first, reply, value):
    call = call_that_asks(*questions)
    assert await last_value(call, questions[1][1], first, reply) == value
    assert call.state.is_confirmed(questions[0][1])


@pytest.mark.parametrize(
    ("question", "halves"),
    [(GUESTS, ("Twenty", "five.")), (DAY, ("Not", "Friday.")), (TIME, ("Nine", "ten am."))],
)
@pytest.mark.pipecat_only
async def test_an_answer_in_two_turns_is_read_as_a_whole(question, halves):
    async with call_that_asks(question) as call:
        await call.open()
        turns = [{"role": "user", "content": half} for half in halves]
        await call.worker.queue_frame(LLMMessagesAppendFrame(turns, run_llm=True))
        await call.wait()
        assert getattr(call.state.values, question[1]) is None
