"""Gemini's schema subset and thought signatures."""

from datetime import date
from enum import Enum
from typing import Literal

import pytest
from provider_servers.chat import Chat
from provider_servers.claude import Claude
from provider_servers.gemini import PLACEHOLDER, Gemini, signature
from provider_servers.responses import Responses
from pydantic import BaseModel, Field
from salon import BOOK, agent, finish, text_call

from pipecat_unmute import Assign, CallState, TaskSpec, ToolCall
from pipecat_unmute.testing import ScriptedModel

from .common import LOOK_UP, on

FREE_DAYS = ToolCall("free_days")


class Size(Enum):
    SMALL = "small"
    LARGE = "large"


class Item(BaseModel):
    size: Size
    count: int = Field(1, gt=0, multiple_of=1, examples=[2])
    slices: Literal[4, 8] | None = None


class Address(BaseModel):
    post_code: str = Field(alias="post-code", pattern=r"^\w+$")
    floor: int | str | None = None


class Order(BaseModel):
    items: list[Item] = []
    address: Address | None = None
    toppings: set[Literal["ham", "egg"]] = set()
    kind: Literal["delivery"] | None = None
    due: date | None = Field(None, alias="dueDate")
    note: str | None = None


ORDER = TaskSpec(
    "take_order",
    "Take the order.",
    assign=["items", "address", "toppings", "kind", "due", Assign("note", optional=True)],
)
GIVEN = finish(
    items=[{"size": "large", "count": 2, "slices": 8}, {"size": "small"}],
    address={"post_code": "N1"},
    toppings=["ham"],
    kind="delivery",
    due="2027-01-05",
)


@pytest.mark.parametrize(
    ("provider", "route"),
    [
        (Gemini, "reply"),
        (Gemini, "forced"),
        *[(p, "json") for p in (Gemini, Chat, Responses, Claude)],
    ],
)
async def test_nested_models_lists_enums_and_aliases_are_saved(serve, provider, route):
    answer = GIVEN if route == "reply" else "Noted."
    model = ScriptedModel(BOOK, "Your order?", answer, "Thanks.", checks=[GIVEN])
    server = await serve(provider, model, forcing="rejects" if route == "json" else "honours")
    state = CallState(Order)
    async with text_call(server.service(), agent(ORDER), state, look_ahead=False) as call:
        await call.say("I want to order.")
        order = "Two large of eight slices and a small, with ham. Delivery to N1 tomorrow."
        assert (await call.say(order))[-1] == "Thanks."
        assert state.values == Order(
            items=[Item(size=Size.LARGE, count=2, slices=8), Item(size=Size.SMALL)],
            address=Address(**{"post-code": "N1"}),
            toppings={"ham"},
            kind="delivery",
            dueDate=date(2027, 1, 5),
        )
        assert server.checks[-1:] == [route] * (route != "reply")


def outline(server):
    """The last reply's request: words as they are, and each turn's calls with their signatures."""
    last = [seen.body for seen in server.seen if seen.kind == "reply"][-1]
    parts = [part for content in last["contents"] for part in content["parts"]]
    return [
        part.get("text") or (part["functionCall"]["name"], signature(part))
        for part in parts
        if "functionResponse" not in part
    ]


async def test_a_checks_refused_finish_stays_after_the_callers_words(serve):
    replies = BOOK, FREE_DAYS, "Tuesday is free.", "Noted.", "Say again?"
    server = await serve(Gemini, ScriptedModel(*replies, checks=[finish(day="someday")]))
    async with text_call(server.service(), agent(LOOK_UP), look_ahead=False) as call:
        await call.say("I want to book.")
        await call.say("Someday.")
        assert outline(server) == [
            "I want to book.",
            ("free_days", "free_days {}"),
            "Tuesday is free.",
            "Someday.",
            "Noted.",
            ("finish", PLACEHOLDER),
        ]


async def test_calls_that_run_in_another_order_keep_their_turn_and_signatures(serve):
    both = [finish(day="someday"), FREE_DAYS]
    replies = BOOK, FREE_DAYS, "Tuesday is free.", both, "Still Tuesday."
    server = await serve(Gemini, ScriptedModel(*replies))
    async with text_call(server.service(), agent(LOOK_UP), look_ahead=False) as call:
        await call.say("I want to book.")
        assert await call.say("Look again.") == ["Still Tuesday."]
        assert outline(server)[-3:] == [
            "Look again.",
            ("free_days", PLACEHOLDER),
            ("finish", 'finish {"day": "someday"}'),
        ]


@on(Gemini, Chat, Responses)
async def test_parallel_calls_each_get_their_result(serve, provider):
    both = [FREE_DAYS, ToolCall("go_back_to_step", {"steps": ["nowhere"]})]
    server = await serve(provider, ScriptedModel(BOOK, both, "Tuesday is free."), thinks=True)
    async with text_call(server.service(), agent(LOOK_UP), look_ahead=False) as call:
        assert await call.say("I want to book.") == ["Tuesday is free."]
        roles = [message["role"] for message in server.seen[-1].request.messages]
        assert roles.count("tool") == 2
