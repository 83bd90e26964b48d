"""Steps that repeat, once for each item of a list."""

from typing import Literal

import pytest
from pydantic import BaseModel, Field, SecretStr
from salon import TODAY, events, finish, text_call

from pipecat_unmute import (
    AgentSpec,
    Assign,
    CallHooks,
    CallState,
    CallTasks,
    FinishRule,
    Repeat,
    Saved,
    SpecError,
    TaskGroupSpec,
    TaskSpec,
    ToolCall,
)
from pipecat_unmute.testing import ScriptedModel

Kind = Literal["pizza", "salad", "soup"]
Size = Literal["small", "large"]


class Dish(BaseModel):
    kind: Kind
    size: Size | None = None


class Order(BaseModel):
    kind: Kind | None = None
    size: Size | None = None
    more: bool | None = None
    dishes: list[Dish] = Field([], max_length=3)
    drinks: list[Literal["cola", "water"]] = []
    thirsty: bool | None = None
    count: int | None = None


KIND = TaskSpec("choose_kind", ask="Which dish?", assign=["kind"])
SIZE = TaskSpec(
    "choose_size", ask="Which size?", assign=["size"], skip_if=lambda s: s.values.kind == "soup"
)
MORE = TaskSpec("ask_more", ask="Another dish?", assign=["more"])
DISHES = Repeat([KIND, SIZE, MORE], again=lambda s: s.values.more, into="dishes")
DRINK = TaskSpec("choose_drink", ask="Which drink?", assign=[Assign("drinks", append=True)])
THIRSTY = TaskSpec("ask_thirsty", ask="Another drink?", assign=["thirsty"])
DRINKS = Repeat([DRINK, THIRSTY], again=lambda s: s.values.thirsty)
TWO_DISHES = ("Pizza.", "Large.", "Yes.", "Salad.", "Small.", "No.")
BOTH = [("pizza", "large"), ("salad", "small")]


class Kitchen:
    def __init__(self):
        self.orders = []

        async def place(params, dishes: list[dict]):
            """Place the order."""
            self.orders.append([(dish["kind"], dish.get("size")) for dish in dishes])
            await params.result_callback({"ok": True})

        rule = FinishRule(place, confirm="That is {{dishes}}. Shall I order?", say="Ordered.")
        self.step = TaskSpec("place_order", tools=[place], finish=rule)


def order_call(*replies, steps=(DISHES,), state=None, checks=()):
    group = TaskGroupSpec("order", when="They want food.", steps=steps)
    model = ScriptedModel(*replies, checks=checks)
    return text_call(model, AgentSpec(tasks=[group], start=group), state or CallState(Order))


async def talk(call, *lines):
    """Say these lines, and return what the agent said to the last."""
    if not call.heard:
        await call.open()
    for line in lines:
        heard = await call.say(line)
    return heard


def dishes(call):
    return [(dish.kind, dish.size) for dish in call.state.values.dishes]


def go_back(step, **values):
    return ToolCall("go_back_to_step", {"steps": [step], **values})


async def test_each_round_adds_an_item_with_no_model():
    async with order_call("Anything else?") as call:
        assert await talk(call, *TWO_DISHES) == ["Anything else?"]
        assert call.heard[:6] == ["Which dish?", "Which size?", "Another dish?"] * 2
        assert dishes(call) == BOTH
        assert call.state.is_confirmed("dishes")
        assert call.state.runs[0].values["dishes"] == call.state.values.dishes


async def test_a_correction_changes_only_the_last_of_two_equal_items():
    async with order_call(go_back("choose_size", size="small")) as call:
        await talk(call, "Pizza.", "Large.", "Yes.", "Pizza.", "Large.")
        assert dishes(call) == [("pizza", "large")] * 2
        assert (await call.say("Actually, make it small."))[-1] == "Another dish?"
        assert dishes(call) == [("pizza", "large"), ("pizza", "small")]
        assert call.state.is_confirmed("dishes")


async def test_a_skipped_part_is_not_taken_from_the_round_before():
    async with order_call() as call:
        assert await talk(call, "Pizza.", "Large.", "Yes.", "Soup.") == ["Another dish?"]
        assert dishes(call) == [("pizza", "large"), ("soup", None)]


async def test_a_correction_that_skips_a_part_takes_it_out_of_the_item():
    async with order_call(go_back("choose_kind", kind="soup")) as call:
        await talk(call, "Pizza.", "Large.", "Actually, make it soup.")
        assert dishes(call) == [("soup", None)]


async def test_a_part_that_was_declined_is_asked_again_for_the_next_item():
    size = TaskSpec("choose_size", ask="Which size?", assign=[Assign("size", optional=True)])
    loop = Repeat([KIND, size, MORE], again=DISHES.again, into="dishes")
    async with order_call(finish(), steps=[loop]) as call:
        assert await talk(call, "Pizza.", "I'd rather not say.") == ["Another dish?"]
        assert await talk(call, "Yes.", "Salad.") == ["Which size?"]
        assert dishes(call) == [("pizza", None), ("salad", None)]


async def test_taking_back_the_yes_that_began_a_round_takes_its_item_out():
    kind = TaskSpec(
        "choose_kind", ask="Which?", assign=["kind"], skip_if=lambda s: not s.values.more
    )
    loop = Repeat([MORE, kind, THIRSTY], again=DISHES.again, into="dishes")
    async with order_call(go_back("ask_more"), steps=[loop]) as call:
        await talk(call, "Yes.", "Soup.", "No.", "Yes.", "Pizza.")
        assert await call.say("Wait, go back.") == ["Another dish?"]
        await call.say("No.")
        assert dishes(call) == [("soup", None)]


async def test_an_early_value_is_confirmed_before_the_next_round_clears_it():
    async with order_call(finish(kind="pizza", size="large")) as call:
        assert await talk(call, "A large pizza.") == ["Another dish?"]
        assert await call.say("Yes.") == ["I have large. Is that right?"]
        assert not call.state.is_confirmed("dishes")
        assert await call.say("Yes.") == ["Which dish?"]
        assert dishes(call) == [("pizza", "large")]
        assert call.state.is_confirmed("dishes")


async def test_an_early_value_that_is_refused_leaves_its_item():
    async with order_call(finish(kind="pizza", size="large")) as call:
        assert await talk(call, "A large pizza.", "Yes.", "No.") == ["Which size?"]
        assert dishes(call) == [("pizza", None)]
        assert await call.say("Small.") == ["Which dish?"]
        assert dishes(call) == [("pizza", "small")]


async def test_the_next_item_in_a_yes_does_not_replace_the_last():
    async with order_call(finish(more=True, kind="salad")) as call:
        await talk(call, "Pizza.", "Large.", "Yes, a salad too.")
        assert dishes(call)[0] == ("pizza", "large")


async def test_an_earlier_round_is_no_evidence_for_this_one():
    async with order_call(finish(kind="salad", size="large")) as call:
        assert await talk(call, "Pizza.", "Large.", "Yes.", "Some green salad.") == ["Which size?"]
        assert dishes(call) == [("pizza", "large"), ("salad", None)]


async def test_a_loop_can_count_its_items():
    count = TaskSpec("count", ask="How many?", assign=["count"])
    loop = Repeat([KIND], again=lambda s: len(s.values.dishes) < s.values.count, into="dishes")
    async with order_call("Anything else?", steps=[count, loop]) as call:
        assert await talk(call, "Two.", "Soup.", "Soup.") == ["Anything else?"]
        assert dishes(call) == [("soup", None)] * 2


async def test_an_item_that_the_list_has_no_room_for_is_refused():
    async with order_call(finish(kind="pizza"), "Three is the most.") as call:
        await talk(call, *("Soup.", "Yes.") * 3)
        assert (await call.say("Pizza."))[0] == "Three is the most."
        assert (call.state.values.kind, len(dishes(call))) == (None, 3)


async def test_a_last_part_that_the_item_does_not_take_is_refused():
    class SmallDish(Dish):
        size: Literal["small"]

    class SmallOrder(Order):
        dishes: list[SmallDish] = []

    async with order_call(finish(size="large"), "Only small.", state=CallState(SmallOrder)) as call:
        assert await talk(call, "Pizza.", "Large.") == ["Only small.", "Which size?"]
        await call.say("Small.")
        assert dishes(call) == [("pizza", "small")]


async def test_two_loops_keep_their_own_lists_and_equal_items_are_both_appended():
    replies = (
        finish(drinks=["cola"]),
        finish(drinks=["cola"]),
        go_back("choose_drink", drinks=["water"]),
    )
    async with order_call(*replies, steps=[DISHES, DRINKS]) as call:
        assert await talk(call, *TWO_DISHES) == ["Which drink?"]
        await talk(call, "A cola.", "Yes.", "A cola.")
        assert call.state.values.drinks == ["cola", "cola"]
        await call.say("Actually, make it water.")
        assert (dishes(call), call.state.values.drinks) == (BOTH, ["cola", "water"])


async def test_an_invented_item_is_put_to_the_caller_in_its_own_round():
    async def pour(params, drinks: list[str]):
        """Pour them."""

    close = TaskSpec("close", tools=[pour], finish=FinishRule(pour, confirm="{{drinks}}?"))
    async with order_call(finish(drinks=["cola"]), steps=[DRINKS, close]) as call:
        assert await talk(call, "Something fizzy.") == ["I have cola. Is that right?"]
        assert call.state.values.drinks == []


async def test_the_list_is_read_back_and_a_second_order_starts_empty():
    kitchen = Kitchen()
    async with order_call(ToolCall("order"), steps=[DISHES, kitchen.step]) as call:
        [line] = await talk(call, *TWO_DISHES)
        assert line == "That is pizza, large and salad, small. Shall I order?"
        assert await talk(call, "Yes.", "One more order.") == ["Which dish?"]
        assert dishes(call) == []
        await talk(call, "Soup.", "No.", "Yes.")
        assert kitchen.orders == [BOTH, [("soup", None)]]
        assert [len(run.values["dishes"]) for run in call.state.runs] == [2, 1]


async def test_a_yes_to_the_read_back_confirms_the_early_values_of_every_round():
    kitchen = Kitchen()
    async with order_call(finish(kind="pizza", size="large"), steps=[DISHES, kitchen.step]) as call:
        assert await talk(call, "A large pizza.", "Yes.") == ["Which dish?"]
        await talk(call, "Salad.", "Small.", "No.")
        assert not call.state.is_confirmed("dishes")
        await call.say("Yes.")
        assert kitchen.orders == [BOTH]
        assert call.state.is_confirmed("dishes")


async def test_the_caller_adds_an_item_at_the_read_back():
    kitchen = Kitchen()
    async with order_call(go_back("ask_more"), steps=[DISHES, kitchen.step]) as call:
        assert await talk(call, "Soup.", "No.", "No, I forgot something.") == ["Another dish?"]
        await talk(call, "Yes.", "Pizza.", "Small.", "No.", "Yes.")
        assert kitchen.orders == [[("soup", None), ("pizza", "small")]]


async def test_a_second_run_with_no_closing_tool_adds_to_the_list_and_reuses_no_part():
    async with order_call("Anything else?", ToolCall("order")) as call:
        await talk(call, "Pizza.", "Large.", "No.", "I want more food.", "Salad.")
        assert dishes(call) == [("pizza", "large"), ("salad", None)]


async def test_a_closing_tool_in_a_loop_runs_once_a_round_with_new_attempts():
    added = []

    async def add(params, kind: str):
        """Add a dish."""
        added.append(kind)
        await params.result_callback({"ok": True})

    step = TaskSpec(
        "add_it", tools=[add], finish=FinishRule(add, confirm="{{kind}}?"), max_attempts=1
    )
    async with order_call(steps=[Repeat([KIND, step, MORE], again=DISHES.again)]) as call:
        await talk(call, *("Soup.", "Yes.", "Yes.") * 3)
        assert added == ["soup"] * 3


@pytest.mark.parametrize("said", range(1, 7))
async def test_a_call_resumes_after_a_hang_up_in_any_round(said):
    kitchen = Kitchen()
    async with order_call(steps=[DISHES, kitchen.step]) as first:
        await talk(first, *TWO_DISHES[:said])
    state = CallState.restore(Order, first.state.snapshot())
    async with order_call(steps=[DISHES, kitchen.step], state=state) as call:
        assert await call.open() == first.heard[-1:]
        await talk(call, *TWO_DISHES[said:], "Yes.")
        assert kitchen.orders == [BOTH]


async def test_a_snapshot_from_any_event_resumes_to_the_same_list():
    hooks, snapshots = CallHooks(CallState(Order)), {}
    hooks.on()(lambda _: snapshots.setdefault(hooks.state.snapshot()))
    async with order_call(state=hooks) as first:
        await talk(first, *TWO_DISHES)
    for snapshot in snapshots:
        async with order_call(state=CallState.restore(Order, snapshot)) as call:
            await call.open()
            while call.step:
                kinds = [kind for kind, _ in dishes(call)]
                is_second = "salad" in kinds or (kinds and call.step == "choose_kind")
                place = [KIND.name, SIZE.name, MORE.name].index(call.step)
                await call.say(TWO_DISHES[place + (3 if is_second else 0)])
            assert dishes(call) == BOTH


async def test_the_last_words_before_a_hang_up_reach_the_list():
    async with order_call() as call:
        await talk(call, "Pizza.", "Large.", "Yes.")
        await call.start_speaking("Soup.")
        await call.hang_up()
        assert dishes(call) == [("pizza", "large"), ("soup", None)]
        assert not call.state.is_confirmed("dishes")


class Card(BaseModel):
    kind: Kind
    code: SecretStr


class Vouchers(BaseModel):
    kind: Kind | None = None
    code: SecretStr | None = None
    more: bool | None = None
    cards: list[Card] = []


CODE = TaskSpec("take_code", ask="The code?", assign=["code"], keypad=6)
CARDS = Repeat([KIND, CODE, MORE], again=DISHES.again, into="cards")


@pytest.mark.parametrize(
    ("secrets", "question", "count"), [(False, "Which dish?", 0), (True, "Another dish?", 2)]
)
async def test_a_list_with_secrets_is_asked_from_its_start_unless_they_were_stored(
    secrets, question, count
):
    async with order_call(steps=[CARDS], state=CallState(Vouchers)) as first:
        await talk(first, "Soup.")
        await first.press("918273")
        await talk(first, "Yes.", "Pizza.")
        await first.press("564738")
    snapshot = first.state.snapshot(secrets=secrets)
    assert ("918273" in snapshot, "564738" in snapshot) == (secrets, secrets)
    assert "918273" not in repr(events(first, Saved))
    async with order_call(steps=[CARDS], state=CallState.restore(Vouchers, snapshot)) as call:
        assert await call.open() == [question]
        assert len(call.state.values.cards) == count


class OpenCard(BaseModel):
    code: str


class LeakyVouchers(Vouchers):
    cards: list[OpenCard] = []


@pytest.mark.parametrize(
    ("model", "steps", "message"),
    [
        (Order, [Repeat([KIND], again=lambda s: True)], "no way out"),
        (Order, [Repeat([KIND, MORE], again=DISHES.again, into="drinks")], "a list of models"),
        (
            Order,
            [Repeat([SIZE, MORE], again=DISHES.again, into="dishes")],
            "no step assigns 'kind'",
        ),
        (Order, [DISHES, TaskSpec("last", ask="More?", assign=["more"])], "a field of its own"),
        (LeakyVouchers, [CARDS], "'code' is secret"),
    ],
)
def test_a_wrong_loop_fails_before_the_call(model, steps, message):
    spec = AgentSpec(tasks=[TaskGroupSpec("order", steps=steps)], start="order")
    with pytest.raises(SpecError, match=message):
        CallTasks(spec, CallState(model), today=TODAY)
