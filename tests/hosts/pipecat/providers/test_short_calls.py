"""What makes a call short and cheap, through each real service class and its SDK."""

from itertools import pairwise

from provider_servers.prompts import history_and_note
from salon import BOOK, DAY, FRIDAY, MEANINGS, NAME, SERVICE, agent, events, text_call
from situations import back
from tools import Diary

from pipecat_unmute import Saved
from pipecat_unmute.testing import ObedientModel

from .common import BOOKED, every_provider, saved


@every_provider
async def test_within_a_step_each_request_extends_the_last(serve, provider):
    server = await serve(provider, ObedientModel(MEANINGS))
    async with text_call(server.service()) as call:
        await call.say("I want to book.")
        for answer in ("A haircut.", "Tuesday.", "Dana."):
            for line in ("I am not sure.", "Is there parking?", answer):
                await call.say(line)
        assert saved(call) == BOOKED
    for step in (SERVICE, DAY, NAME):
        requests = [r for r in server.of("reply") if step.instructions in r.system]
        notes = [history_and_note(request)[1] for request in requests]
        assert [bool(note) for note in notes] == [True, False, False, False]
        for before, after in pairwise(requests):
            assert (after.system, after.tools) == (before.system, before.tools)
            old, new = history_and_note(before)[0], history_and_note(after)[0]
            assert len(new) > len(old)
            assert new[: len(old)] == old


@every_provider
async def test_a_booking_takes_early_values_and_a_correction_in_one_turn(serve, provider):
    meanings = MEANINGS | {
        "Book a haircut on Tuesday.": [BOOK, {"service": "haircut", "day": "2027-01-05"}],
        "Actually, Friday.": [back("choose_day"), {"day": "2027-01-08"}],
    }
    diary = Diary()
    close = diary.closing_step(confirm="A {{service}} on {{day}} for {{name}}?", say="Booked.")
    server = await serve(provider, ObedientModel(meanings))
    async with text_call(server.service(), agent(SERVICE, DAY, NAME, close)) as call:
        assert await call.say("Book a haircut on Tuesday.") == ["What is the name?"]
        assert [(event.source, event.confirmed) for event in events(call, Saved)] == [
            ("early", False),
            ("early", False),
        ]
        assert await call.say("Actually, Friday.") == [
            "Okay, Friday, January 8, 2027.",
            "What is the name?",
        ]
        assert await call.say("Dana.") == ["A haircut on Friday, January 8, 2027 for Dana?"]
        assert diary.runs == []
        assert (await call.say("Yes."))[0] == "Booked."
        assert diary.runs == [("reserve", {"day": "2027-01-08"})]
        assert saved(call) == BOOKED | {"day": FRIDAY, "reference": "R7"}
        assert all(call.state.is_confirmed(name) for name in BOOKED)
        assert call.errors == []
