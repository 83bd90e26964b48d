"""A claim on device insurance, in Spanish. The call opens in the claim and ends with it."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from pipecat.services.llm_service import FunctionCallParams
from pydantic import BaseModel, Field, PastDate

from pipecat_unmute import (
    AgentSpec,
    Assign,
    CallState,
    Email,
    FinishRule,
    Phone,
    TaskGroupSpec,
    TaskSpec,
)


class Claim(BaseModel):
    """What a call collects. `policy` has no default, as it is known when the call starts."""

    policy: str
    cause: Literal["robo", "rotura", "agua"] | None = None
    police_report: str | None = None
    items: list[str] = []
    euros: Decimal | None = Field(default=None, gt=0, le=10_000)
    bought_on: PastDate | None = None
    phone: Phone | None = None
    email: Email | None = None
    reference: str | None = None


@dataclass(frozen=True)
class Desk:
    """What the closing tool finds in `params.app_resources`."""

    state: CallState[Claim]
    path: str

    def file(self) -> str:
        """Store the claim in SQLite, and return its reference."""
        claim = self.state.values.model_dump_json(exclude={"reference"})
        with closing(sqlite3.connect(self.path)) as db, db:
            db.execute("CREATE TABLE IF NOT EXISTS claims (id INTEGER PRIMARY KEY, claim TEXT)")
            return f"S{db.execute('INSERT INTO claims (claim) VALUES (?)', [claim]).lastrowid:03}"


async def file_claim(params: FunctionCallParams) -> None:
    """Registra el parte con los datos ya guardados."""
    # It takes no arguments, so the model has no values to copy wrongly.
    await params.result_callback({"reference": params.app_resources.file()})


REPORT = TaskGroupSpec(
    "report_claim",
    when="El cliente quiere dar un parte, o seguir con el que dejó a medias.",
    then="end",
    steps=[
        TaskSpec(
            "ask_cause",
            "Averigua si ha sido un robo, una rotura o un daño por agua.",
            announce="Parte de la póliza {{policy}}.",
            # Code speaks the question. With instructions, the model takes the answer.
            ask="¿Ha sido un robo, una rotura o un daño por agua?",
            # "Se me cayó a la piscina" names no cause. The model has to judge it.
            assign=[Assign("cause", inferred=True)],
        ),
        TaskSpec(
            "ask_police_report",
            "Anota el número de la denuncia. Si no lo tiene, termina sin él.",
            ask="¿Cuál es el número de la denuncia, si lo tiene?",
            assign=[Assign("police_report", optional=True)],
            skip_if=lambda state: state.values.cause != "robo",
        ),
        # These two add to one list, and a step that runs again replaces only its own part.
        TaskSpec(
            "ask_device",
            ask="¿De qué aparato se trata?",
            assign=[Assign("items", ["devices"], append=True)],
        ),
        TaskSpec(
            "ask_accessories",
            "Anota los accesorios que reclama. Si no hay, termina sin ninguno.",
            ask="¿Qué accesorios reclama, si hay alguno?",
            assign=[Assign("items", ["accessories"], append=True, optional=True)],
        ),
        # With no instructions, a plain answer needs no model.
        TaskSpec("ask_amount", ask="¿Cuántos euros costó en total?", assign=["euros"]),
        TaskSpec("ask_date", ask="¿Qué día lo compró?", assign=["bought_on"]),
        TaskSpec("ask_phone", ask="¿A qué teléfono le llamamos?", assign=["phone"]),
        TaskSpec(
            "ask_email",
            "Anota su correo electrónico. Si no quiere darlo, termina sin él.",
            ask="¿Cuál es su correo electrónico, si quiere dejarlo?",
            assign=[Assign("email", optional=True)],
            history="none",  # Nothing said so far helps here, so the request stays short.
        ),
        TaskSpec(
            "send_claim",
            tools=[file_claim],
            assign=["reference"],
            finish=FinishRule(
                file_claim,
                confirm="Parte por {{cause}}: {{items}}, {{euros}} euros, compra del "
                "{{bought_on}}. Le llamaremos al {{phone}}. ¿Lo registro?",
                say="Queda registrado con la referencia {{reference}}. Gracias por llamar.",
            ),
        ),
    ],
)

CLAIMS = AgentSpec(
    "Atiendes por teléfono los partes de un seguro de aparatos electrónicos. Habla en español, "
    "de usted, con frases cortas y sin listas ni símbolos.",
    tasks=[REPORT],
    start=REPORT,
    language="es-ES",
    timezone="Europe/Madrid",
)
