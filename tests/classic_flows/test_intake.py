"""A patient intake with three lists, any of which may be empty."""

from datetime import date

import pytest
from pydantic import BaseModel, PastDate
from rule_hosts import call_class

from pipecat_unmute import (
    AgentSpec,
    Assign,
    CallState,
    FinishRule,
    Repeat,
    TaskGroupSpec,
    TaskSpec,
    ToolCall,
)
from pipecat_unmute.testing import (
    AgreeableModel,
    ChattyModel,
    EagerModel,
    ForgetfulModel,
    InventingModel,
    ObedientModel,
    ScriptedModel,
    SilentModel,
    TalkingModel,
)


class Prescription(BaseModel):
    medicine: str
    dose: str


class Patient(BaseModel):
    born: PastDate | None = None
    takes_medicine: bool | None = None
    medicine: str | None = None
    dose: str | None = None
    takes_another: bool | None = None
    prescriptions: list[Prescription] = []
    allergies: list[str] = []
    conditions: list[str] = []


def takes_none(state):
    return not state.values.takes_medicine


def intake_call(model, charts, state=None):
    async def file_chart(params):
        """File the patient's chart."""
        charts.append(call.state.values.model_dump(include=set(FULL_CHART)))
        await params.result_callback({"ok": True})

    prescriptions = Repeat(
        [
            TaskSpec("name_it", ask="Which medicine?", assign=["medicine"], skip_if=takes_none),
            TaskSpec(
                "take_dose", ask="How much {{medicine}}?", assign=["dose"], skip_if=takes_none
            ),
            TaskSpec("ask_more", ask="Any other?", assign=["takes_another"], skip_if=takes_none),
        ],
        again=lambda state: state.values.takes_another,
        into="prescriptions",
    )
    read_back = (
        "Medicines: {{prescriptions}}. Allergies: {{allergies}}. Conditions: {{conditions}}. "
        "Shall I file that?"
    )
    intake = TaskGroupSpec(
        "intake",
        steps=[
            TaskSpec("take_birthday", ask="What is your date of birth?", assign=["born"]),
            TaskSpec("ask_medicine", ask="Do you take any medicine?", assign=["takes_medicine"]),
            prescriptions,
            TaskSpec(
                "list_allergies",
                ask="What are you allergic to?",
                assign=[Assign("allergies", optional=True)],
            ),
            TaskSpec(
                "list_conditions",
                ask="Which conditions do you have?",
                assign=[Assign("conditions", optional=True)],
            ),
            TaskSpec(
                "file",
                tools=[file_chart],
                finish=FinishRule(file_chart, confirm=read_back, say="It is filed."),
            ),
        ],
    )
    spec = AgentSpec("You take a clinic's intake calls.", tasks=[intake], start=intake)
    call = call_class()(spec, state or CallState(Patient), model, today=lambda: date(2027, 1, 4))
    return call


MEANINGS = {
    "Yes.": True,
    "Lisinopril.": {"medicine": "lisinopril"},
    "10 milligrams.": {"dose": "10 milligrams"},
    "Metformin.": {"medicine": "metformin"},
    "500 milligrams.": {"dose": "500 milligrams"},
    "Penicillin and latex.": {"allergies": ["penicillin", "latex"]},
    "Diabetes.": {"conditions": ["diabetes"]},
    "No allergies.": {"allergies": []},
    "None.": {"conditions": []},
}
FULL_CALL = [
    *("May 13, 1985.", "Yes.", "Lisinopril.", "10 milligrams.", "Yes."),
    *("Metformin.", "500 milligrams.", "No.", "Penicillin and latex.", "Diabetes.", "Yes."),
]
FULL_CHART = {
    "born": date(1985, 5, 13),
    "prescriptions": [
        {"medicine": "lisinopril", "dose": "10 milligrams"},
        {"medicine": "metformin", "dose": "500 milligrams"},
    ],
    "allergies": ["penicillin", "latex"],
    "conditions": ["diabetes"],
}
EMPTY_CALL = ["May 13, 1985.", "No.", "No allergies.", "None.", "Yes."]
EMPTY_CHART = FULL_CHART | {"prescriptions": [], "allergies": [], "conditions": []}
MODELS = [
    *(kind(MEANINGS) for kind in (ObedientModel, ChattyModel, ForgetfulModel, EagerModel)),
    *(kind(MEANINGS) for kind in (SilentModel, AgreeableModel, TalkingModel)),
    InventingModel(MEANINGS, inventions={"dose": "2 tablets", "conditions": ["gout"]}),
]


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
@pytest.mark.parametrize(
    ("lines", "chart"), [(FULL_CALL, FULL_CHART), (EMPTY_CALL, EMPTY_CHART)], ids=["full", "empty"]
)
async def test_a_weak_model_files_the_right_chart_with_one_question_a_turn(model, lines, chart):
    charts = []
    async with intake_call(model, charts) as call:
        await call.open()
        for line in lines[:-1]:
            assert " ".join(await call.say(line)).count("?") == 1
        assert charts == []
        assert (await call.say(lines[-1]))[0] == "It is filed."
        assert charts == [chart]


@pytest.mark.parametrize(
    ("lines", "read_back"),
    [
        (
            FULL_CALL,
            "Medicines: lisinopril, 10 milligrams and metformin, 500 milligrams. "
            "Allergies: penicillin and latex. Conditions: diabetes. Shall I file that?",
        ),
        (EMPTY_CALL, "Medicines: none. Allergies: none. Conditions: none. Shall I file that?"),
    ],
)
async def test_the_read_back_says_every_list(lines, read_back):
    async with intake_call(ObedientModel(MEANINGS), []) as call:
        await call.open()
        for line in lines[:-1]:
            await call.say(line)
        assert call.heard[-1] == read_back


async def test_a_dose_is_given_early_and_another_is_corrected():
    charts = []
    model = ScriptedModel(
        ToolCall("finish", {"medicine": "lisinopril", "dose": "10 milligrams"}),
        ToolCall("finish", {"medicine": "metformin"}),
        ToolCall("finish", {"dose": "50 milligrams"}),
        ToolCall("go_back_to_step", {"steps": ["take_dose"], "dose": "500 milligrams"}),
        ToolCall("finish", {"allergies": ["penicillin", "latex"], "conditions": ["diabetes"]}),
    )
    async with intake_call(model, charts) as call:
        await call.open()
        for line in FULL_CALL[:2]:
            await call.say(line)
        assert await call.say("Lisinopril, 10 milligrams.") == ["Any other?"]
        assert await call.say("Yes.") == ["Which medicine?"]
        assert await call.say("Metformin.") == ["How much metformin?"]
        await call.say("50 milligrams.")
        assert (await call.say("Sorry, it is 500 milligrams."))[-1] == "Any other?"
        for line in ("No.", "Penicillin and latex, and I have diabetes.", "Yes."):
            await call.say(line)
        assert charts == [FULL_CHART]


async def test_a_patient_who_is_cut_off_between_a_medicine_and_its_dose_carries_on():
    charts = []
    async with intake_call(ObedientModel(MEANINGS), charts) as first:
        await first.open()
        for line in FULL_CALL[:6]:
            await first.say(line)
    state = CallState.restore(Patient, first.state.snapshot())
    async with intake_call(ObedientModel(MEANINGS), charts, state) as call:
        assert await call.open() == ["How much metformin?"]
        for line in FULL_CALL[6:]:
            await call.say(line)
        assert charts == [FULL_CHART]
