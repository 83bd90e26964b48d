"""A stand-in for a language model: rules that understand a claim in Spanish, and nothing else."""

import re
from collections.abc import Mapping

from examples.rules import Reader, RuleModel, Slot, choice, find, words

CAUSES = {"robo": r"rob\w+|hurto", "rotura": r"rot\w+|romp\w+", "agua": r"agua|moj\w+|piscina"}
DEVICES = r"m[oó]vil|port[aá]til|ordenador|tableta?|reloj|c[aá]mara|consola|televisor"
ACCESSORIES = r"cargador|funda|auriculares|cable|rat[oó]n|teclado|mando"
AMOUNT = r"\d+(?:[.,]\d+)*"
MONTH = r"enero|febrero|marzo|abril|mayo|junio|julio|agosto|\w+bre"
DATE = rf"(?:treinta y )?\w+ de (?:{MONTH})(?: del? \d{{4}})?|\d+/[\d/]+|ayer|hace \w+ \w+"
EMAIL = r"[\w.+-]+(?: punto \w+)*(?:@| arroba )[\w.-]+(?: punto \w+)*"


def amount(pattern: str) -> Reader:
    """Reads "1.200" as 1200. From a model, that point could be a decimal one."""
    return lambda text: words(pattern)(re.sub(r"(?<=\d)\.(?=\d{3})", "", text))


class StandIn(RuleModel):
    """Not a language model: it follows rules, so that the claim line runs with no key."""

    tasks: Mapping[str, str] = {"report_claim": "parte|seguir|sigamos|continuar"}
    slots: Mapping[str, Slot] = {
        "cause": Slot("ask_cause", "causa", choice(CAUSES)),
        "police_report": Slot("ask_police_report", "denuncia", when_asked=words(r"\d[\d/-]+")),
        "devices": Slot("ask_device", "aparato", lambda text: find(DEVICES, text)),
        "accessories": Slot("ask_accessories", "accesorios?", lambda text: find(ACCESSORIES, text)),
        "euros": Slot("ask_amount", "importe", amount(rf"({AMOUNT}) ?(?:euros|€)"), amount(AMOUNT)),
        # Unasked, the "ayer" of "me lo robaron ayer" is not the day of the purchase.
        "bought_on": Slot("ask_date", "fecha", words(rf"compr\w+ (?:el )?({DATE})"), words(DATE)),
        "phone": Slot("ask_phone", "tel[eé]fono", when_asked=words(r"\+?\d[\d ]+\d")),
        "email": Slot("ask_email", "correo", words(EMAIL)),
    }
    yes = r"s[ií]|vale|claro|correcto|de acuerdo|adelante"
    no = r"no|nada|ningun[oa]|mal|espere"
    leave = r"d[eé]j[ea]lo|olv[ií]d[ea]lo|cancel.*"
    bye = r"adi[oó]s|hasta luego"
    ruled_out = r"\bno (?:fue|es|era|ha sido) (?:una? |el |la )?\w+"

    greeting = offer = left = "El parte queda a medias. ¿Quiere seguir con él?"
    pardon = "Perdone, no le he entendido."
    what_to_change = "¿Qué corrijo: la causa, el aparato, el importe, la fecha o el teléfono?"
    cut_off = "Se cortó la llamada."
    goodbye = "Adiós."
    problems: Mapping[str, str] = {
        "no value": "Anotado.",
        "either way round": "Dígame el mes por su nombre, por favor.",
        "in the past": "La compra tiene que ser anterior a hoy.",
        "phone number": "A ese teléfono le faltan o le sobran cifras.",
        "less than or equal": "Ese importe supera el límite de la póliza.",
    }
