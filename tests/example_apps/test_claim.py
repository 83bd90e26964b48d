"""The claim example, run as a newcomer would run it."""

from contextlib import asynccontextmanager
from datetime import date
from decimal import Decimal

from rule_hosts import call_class

from example_apps.programs import program, rows
from examples.claim import stand_in as claim_stand_in
from examples.claim.agent import CLAIMS, Claim, Desk
from pipecat_unmute import CallState

UP_TO_PHONE = ["Se me ha roto.", "El móvil.", "No.", "300 euros", "El tres de marzo de 2020."]


@asynccontextmanager
async def claim_call(tmp_path, *lines):
    state = CallState(Claim, {"policy": "P-1"})
    resources = {"app_resources": Desk(state, tmp_path / "claims.db")}
    async with call_class()(CLAIMS, state, claim_stand_in.StandIn(), worker=resources) as call:
        await call.open()
        for line in lines:
            await call.say(line)
        yield call


def test_a_piped_claim_is_filed_and_the_agent_ends_the_call(tmp_path):
    lines = [
        *("Me han robado el portátil", "Es la 4471/26", "El cargador y la funda"),
        *("1.200,50 euros", "El tres de marzo de 2020", "612 34 56 78"),
        *("Es ana arroba example punto com", "Sí"),
    ]
    with program("examples.claim", "--db", tmp_path / "claims.db", lines=lines) as process:
        output = process.stdout.read()
        assert process.wait() == 0, output
    assert "martes, 3 de marzo de 2020" in output
    assert "policy = P-2041 (not confirmed)" in output and "reference = S001 (confirmed)" in output
    assert "DEBUG" not in output and "caller hangs up" not in output
    [(claim,)] = rows(tmp_path / "claims.db", "SELECT claim FROM claims")
    assert Claim.model_validate_json(claim) == Claim(
        policy="P-2041",
        cause="robo",
        police_report="4471/26",
        items=["portátil", "cargador", "funda"],
        euros=Decimal("1200.50"),
        bought_on=date(2020, 3, 3),
        phone="+34612345678",
        email="ana@example.com",
    )


async def test_a_claim_asks_for_a_police_report_only_once_it_is_a_theft(tmp_path):
    async with claim_call(tmp_path, *UP_TO_PHONE) as call:
        assert not any("denuncia" in line for line in call.heard)
        await call.say("Espere, fue un robo.")
        assert call.step == "ask_police_report"
        await call.say("No la tengo.")
        assert call.step == "ask_phone"
    assert (call.state.values.cause, call.state.values.police_report) == ("robo", None)


async def test_a_claim_refuses_half_a_phone_number_and_needs_no_email(tmp_path):
    async with claim_call(tmp_path, *UP_TO_PHONE, "612 34") as call:
        assert call.heard[-3:] == [
            "¿A qué teléfono le llamamos?",
            "A ese teléfono le faltan o le sobran cifras.",
            "¿A qué teléfono le llamamos?",
        ]
        await call.say("seis uno dos tres cuatro cinco seis siete ocho")
        await call.say("No, gracias.")
        assert call.heard[-1].endswith("Le llamaremos al 612 34 56 78. ¿Lo registro?")
    assert not (tmp_path / "claims.db").exists()
