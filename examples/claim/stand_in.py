"""A stand-in for a language model: rules that understand a claim in Spanish, and nothing else.

It passes dates, phone numbers and email addresses on as they were said. The library reads them.
"""

import re

from examples.rules import Heard, Line, Phrases, RuleModel, Slot, has
from pipecat_unmute import ModelRequest, ToolCall

PHRASES = Phrases(
    yes=r"s[ií]|vale|claro|correcto|exacto|eso es|de acuerdo|adelante|perfecto|ok|reg[ií]strelo",
    no=r"no|nada|ningun[oa]|mal|incorrecto",
    doubt=r"no (?:lo )?s[eé](?=\W*$)|no estoy segur[oa]|no (?:me acuerdo|recuerdo)|ni idea",
    change=r"cambi\w+|corr[ei][gj]\w+|pero|espere|equivocado",
    leave=r"d[eé]j[ea]lo|olv[ií]d[ea]lo|cancel\w+|otro d[ií]a(?=\W*$)",
    bye=r"adi[oó]s|hasta luego",
    offer=r"seguir con él",
    noted="Anotado.",
    pardon="Perdone, no le he entendido.",
    what_to_change="¿Qué corrijo: la causa, el aparato, el importe, la fecha o el teléfono?",
    go_ahead="Se cortó mientras lo registraba. ¿Lo intento de nuevo?",
    goodbye="Adiós.",
)

_CAUSES = {
    "robo": r"rob\w+|hurto",
    "rotura": r"rotura|rot[oa]s?|romp\w+|golpe",
    "agua": r"agua|moj\w+|l[ií]quido|piscina",
}
_DEVICES = r"m[oó]vil|port[aá]til|ordenador|tableta?|reloj|c[aá]mara|consola|televisor|iphone|ipad"
_ACCESSORIES = r"cargador|funda|auriculares|cable|rat[oó]n|teclado|mando"
_MONTHS = r"enero|febrero|marzo|abril|mayo|junio|julio|agosto|(?:septiem|octu|noviem|diciem)bre"
_DATE = (
    rf"(?:treinta y )?\w+ de (?:{_MONTHS})(?: del? \d{{4}})?|\d{{4}}-\d\d-\d\d"
    r"|\d\d?/\d\d?(?:/\d{2,4})?|anteayer|ayer|hoy|hace \w+ (?:d[ií]as?|semanas?)"
    r"|lunes|martes|mi[eé]rcoles|jueves|viernes|s[aá]bado|domingo"
)
_DIGIT = r"\+?\d+|cero|uno|dos|tres|cuatro|cinco|seis|siete|ocho|nueve"
_SYMBOL = r"\s+(?:punto|gui[oó]n(?: bajo)?)\s+"


def _all(pattern: str, line: Line) -> list[str]:
    """The matches that the caller did not rule out, as in "no fue un robo"."""
    text = re.sub(r"\bno (?:fue|es|era|ha sido) (?:una? |el |la )?\w+", "", line.text.lower())
    return [*dict.fromkeys(re.findall(rf"(?<!\w)(?:{pattern})(?!\w)", text))]


def read_cause(line: Line) -> str | None:
    """The cause that a line names, if it names just one."""
    named = [cause for cause, words in _CAUSES.items() if _all(words, line)]
    return named[0] if len(named) == 1 else None


def read_report(line: Line) -> str | None:
    """A police report's number."""
    found = _all(r"(?:[a-z]+-?)?\d[\d/-]{2,}", line)
    return found[0].upper() if found and (line.asked or has("denuncia", line.text)) else None


def read_devices(line: Line) -> list[str] | None:
    """The devices in a line. Unasked, "el teléfono" means the caller's number."""
    return _all(f"{_DEVICES}|tel[eé]fono" if line.asked else _DEVICES, line) or None


def read_euros(line: Line) -> float | None:
    """An amount in digits, written the Spanish way or with a decimal point."""
    number = r"(?<![\d.,])(\d+(?:\.\d{3})*)(?:[,.](\d\d?))?(?![\d/])"
    found = re.search(rf"{number} ?(?:euros?|€)", line.text, re.IGNORECASE)
    if not found and line.asked and not read_date(line):
        found = re.search(number, line.text)
    return float(f"{found[1].replace('.', '')}.{found[2] or 0}") if found else None


def read_date(line: Line) -> str | None:
    """A date's words. "Me lo robaron ayer" is not about the purchase."""
    found = _all(_DATE, line)
    return found[-1] if found and (line.asked or has(r"compr\w+|fecha", line.text)) else None


def read_phone(line: Line) -> str | None:
    """A run of digits, or of their names."""
    found = _all(rf"(?:{_DIGIT})(?:[ ,.-]+(?:{_DIGIT}))*", line)
    is_meant = line.asked or has("tel[eé]fono", line.text)
    return max(found, key=len) if found and is_meant and len(max(found, key=len)) > 4 else None


def read_email(line: Line) -> str | None:
    """An address, written or spelled out."""
    part = rf"[\w.+-]+(?:{_SYMBOL}[\w.+-]+)*"
    found = _all(rf"{part}(?:\s*@\s*|\s+arroba\s+){part}", line)
    return found[0] if found else None


class StandIn(RuleModel):
    """Not a language model: it follows rules, so that the claim line runs with no key."""

    language = "es"
    phrases = PHRASES
    closing_tool = "file_claim"
    done_line = "Queda registrado"
    slots = (
        Slot(
            "cause",
            "ask_cause",
            question="¿Ha sido un robo, una rotura o un daño por agua?",
            proposal="La causa es {}, ¿verdad?",
            called="causa|motivo",
            read=read_cause,
        ),
        Slot(
            "police_report",
            "ask_police_report",
            question="¿Cuál es el número de la denuncia, si lo tiene?",
            proposal="La denuncia es la {}, ¿verdad?",
            called="denuncia",
            read=read_report,
        ),
        Slot(
            "devices",
            "ask_device",
            question="¿Es un móvil, un portátil, una tableta u otro aparato?",
            proposal="Se trata de su {}, ¿verdad?",
            called="aparato",
            read=read_devices,
        ),
        Slot(
            "accessories",
            "ask_accessories",
            question="¿Qué accesorios reclama, si hay alguno?",
            proposal="Reclama también {}, ¿verdad?",
            called="accesorios?",
            read=lambda line: _all(_ACCESSORIES, line) or None,
        ),
        Slot(
            "euros",
            "ask_amount",
            question="¿Cuántos euros costó en total?",
            proposal="Costó {} euros, ¿verdad?",
            called="importe|precio",
            read=read_euros,
        ),
        Slot(
            "bought_on",
            "ask_date",
            question="¿Qué día lo compró?",
            proposal="La fecha de compra es {}, ¿verdad?",
            called="fecha",
            read=read_date,
        ),
        Slot(
            "phone",
            "ask_phone",
            question="¿A qué teléfono le llamamos?",
            proposal="Su teléfono es el {}, ¿verdad?",
            called="tel[eé]fono",
            read=read_phone,
        ),
        Slot(
            "email",
            "ask_email",
            question="¿Cuál es su correo electrónico, si quiere dejarlo?",
            proposal="Su correo es {}, ¿verdad?",
            called="correo|email",
            read=read_email,
        ),
    )

    def outside_steps(self, request: ModelRequest, heard: Heard) -> str | ToolCall:
        """Say goodbye, or go back to a claim that the caller left."""
        if not request.tools or has(f"{PHRASES.bye}|^no", heard.text):
            return PHRASES.goodbye
        wants = self.agrees(heard.text) or has("parte|seguir|sigamos|continuar", heard.text)
        if wants and "has just left" not in request.system and not heard.problem:
            return ToolCall("report_claim")
        return "El parte queda a medias. ¿Quiere seguir con él?"

    def explain(self, problem: str) -> str:
        """Refusals are in English, which a language model would put in its own words."""
        for cause, line in {
            "either way round": "No sé cuál es el día y cuál el mes. Dígame el mes por su nombre.",
            "in the past": "La compra tiene que ser anterior a hoy.",
            "phone number": "A ese teléfono le faltan o le sobran cifras.",
            "less than or equal": "Ese importe supera el límite de la póliza.",
        }.items():
            if cause in problem:
                return line
        return "Perdone, no he podido anotarlo."
