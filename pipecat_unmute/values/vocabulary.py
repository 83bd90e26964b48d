"""The words in which English and Spanish callers say dates, times, numbers and addresses."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Vocabulary:
    """What no library knows about a language. Patterns match text that `fold` has been over.

    Attributes:
        symbols: The symbol for each word in a dictation, such as "@" for "at".
        repeats: How often a word repeats the next character, as in "double five".
        dates: Replacements, made in order, that turn a date into words that dateparser knows.
        parts_of_day: Replacements that mark the part of the day, as in "today <morning>".
            <tonight> is the night that follows a day, and <night> may be the one before it.
        amounts: Replacements that turn a price or a fraction into "10 $ 50" or "2 point 5".
        spelling: Replacements that turn spelling aids such as "d as in dog" into letters.
        not_in_an_address: Words that talk about an address, beside those of `Phrases`.
        yes: Matches a whole answer that is a yes.
        no: Matches a whole answer that is a no.
        money_words: What a price can hold beside numbers.
        before_a_count: Words after which a number may count people, as in "for 4 tonight".
        large_numbers: The words for a million.
        days_or_weeks: Counts of days that also stand for whole weeks, with the days in those.
        times: Replacements, made in order, that turn a time into a form such as "3 30 pm".
        date_words: What a date can hold beside numbers and the names that dateparser knows.
        time_words: What a time can hold beside numbers.
        decimal_points: The words for a decimal point.
        before_a_day: Words after which a lone number is a day, as in "the 5th".
        before_an_hour: Words after which a lone number is an hour, as in "at 5".
        not_numbers: Matches a number word that counts nothing, as in "that one". It is given the
            word on each side too. The default matches nothing.
        around_an_answer: Words beside those of `Phrases` that add nothing to a plain answer.
        bend_an_answer: Neutral words that can change the value after them, as in "by Friday".
        people: Words which show that a number counts people.
        how_many: The words that come before the thing that a question counts.
        lead_in: Matches what may come before a phone number or an address.
        lead_out: Matches what may follow one.
    """

    symbols: Mapping[str, str] = field(default_factory=dict)
    repeats: Mapping[str, int] = field(default_factory=dict)
    dates: Mapping[str, str] = field(default_factory=dict)
    times: Mapping[str, str] = field(default_factory=dict)
    parts_of_day: Mapping[str, str] = field(default_factory=dict)
    amounts: Mapping[str, str] = field(default_factory=dict)
    spelling: Mapping[str, str] = field(default_factory=dict)
    not_in_an_address: tuple[str, ...] = ()
    yes: str = "(?!)"
    no: str = "(?!)"
    money_words: tuple[str, ...] = ()
    before_a_count: tuple[str, ...] = ()
    large_numbers: tuple[str, ...] = ()
    days_or_weeks: Mapping[int, int] = field(default_factory=dict)
    date_words: tuple[str, ...] = ()
    time_words: tuple[str, ...] = ()
    decimal_points: tuple[str, ...] = ()
    before_a_day: tuple[str, ...] = ()
    before_an_hour: tuple[str, ...] = ()
    not_numbers: str = "(?!)"
    around_an_answer: tuple[str, ...] = ()
    bend_an_answer: tuple[str, ...] = ()
    people: tuple[str, ...] = ()
    how_many: tuple[str, ...] = ()
    lead_in: str = ""
    lead_out: str = ""


_HOUR = r"(?:\d+|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve)"
_PART_OF_DAY = "(?:morning|afternoon|evening|night)"
_ENGLISH = Vocabulary(
    symbols={
        "at sign": "@",
        "at symbol": "@",
        "at": "@",
        "dot": ".",
        "period": ".",
        "full stop": ".",
        "underscore": "_",
        "under score": "_",
        "dash": "-",
        "hyphen": "-",
        "plus sign": "+",
        "plus": "+",
    },
    repeats={"double": 2, "triple": 3},
    dates={
        r"\b(this )?coming\b": "this",
        r"^(tonight|this (morning|afternoon|evening))$": "today",
        r"^last night$": "yesterday",
        # "5 in the evening" is a time, and not the 5th.
        rf"^(?!{_HOUR} (?:in|at) )(.+?)(?: in the| at)? {_PART_OF_DAY}$": r"\1",
        r"\ba fortnight\b": "2 weeks",
        r"\ba (week|day)\b": r"1 \1",
        r"^(?:in )?(.+ (?:days?|weeks?)) from (?:now|today)$": r"in \1",
        r"^(in .+ (?:day|week))'?s?'? time$": r"\1",
        r"\bthurs?\b": "thursday",
        r"^later ": "",
    },
    parts_of_day={
        r"(?<!<)\btonight\b": "today <tonight>",
        r"\blast night\b": "yesterday <tonight>",
        r"\bthis (morning|afternoon|evening)\b": r"today <\1>",
        r"\b(?:in the )?(?<!<)(morning|afternoon|evening)\b": r"<\1>",
        r"\b(at|in the) night\b": "<night>",
        r"(?<!<)\bnight\b": "<tonight>",
    },
    times={
        r"^(at )?(a )?| sharp$| ?o'? ?clock| hours$": "",
        r"(12(:00)? )?\b(noon|midday)$": "12 <noon>",
        r"(12(:00)? )?\bmidnight$": "12 <midnight>",
        r"^(\d\d|0 \d) hundred$": r"\1 00",
        r"^0 (\d) ?(\d\d)$": r"0\1 \2",
        r"(?<=\d) o (?=\d)": " 0 ",
        r"^half (past )?(?=\d)": "30 past ",
        r"^quarter ": "15 minutes ",
        r" (minute|mins?) ": " minutes ",
        r"(?<=minutes) after ": " past ",
        r" till? |(?<=minutes) before ": " to ",
    },
    amounts={
        r"^(minus|negative) ": "-",
        r"^a (?=hundred|thousand|million|dollar|buck|pound|euro)": "one ",
        r" (us )?(dollars?|bucks?|pounds?|quid|euros?|pesos?|rupees?)\b": " $",
        r" (cents?|pence)$": " ¢",
        r"(?<!thousand)(?<!illion) and a half( \$)?$": r" point 5\1",
    },
    spelling={
        r"\b([a-z]),? (?:as in|as|for|like) \1[a-z]+": r"\1",
        r"\b(capital|upper ?case|lower ?case|small|letter) (?=[a-z]\b)": "",
        r",? \b(all (lower ?case|one word|together)|no spaces)\b,?": "",
        # "Double u" is left alone, as it is also the name of W.
        r"\bdouble ([a-tv-z\d])\b": r"\1 \1",
        r"\btriple ([a-tv-z\d])\b": r"\1 \1 \1",
    },
    not_in_an_address=(
        *("email", "address", "double", "triple", "capital", "caps", "uppercase", "lowercase"),
        *("letter", "number", "word", "space", "point", "minus", "slash", "sign", "symbol"),
        *("spelled", "spelt", "like", "use", "try", "send", "mine", "basically", "apostrophe"),
        *("alrighty", "anyway", "gotcha", "look", "listen", "see", "say", "write", "put", "type"),
        *("uhm", "uhh", "ummm", "hmmm", "eh", "ehm", "yo", "yeh", "obviously", "honestly", "here"),
        *("again", "lower", "upper", "case", "small", "big", "spell", "from", "its"),
    ),
    yes=r"((oh|um|uh) )?(yes|yeah|yea|yep|yup|yah|aye|sure|ok|okay|correct|affirmative|of course"
    r"|absolutely|definitely|certainly|that'?s (right|correct)|uh.huh)"
    r"( (please|thanks|thank you|sir|ma'?am|i do|i am|it is|sure|of course))?",
    no=r"((oh|um|uh) )?(no|nope|nah|naw|negative|no way|(absolutely|definitely|of course) not"
    r"|not at all)( (thanks|thank you|sir|ma'?am|i don'?t|i'?m not))?",
    money_words=(
        *("dollar", "dollars", "buck", "bucks", "pound", "pounds", "quid", "euro", "euros"),
        *("pesos", "rupees", "cent", "cents", "pence", "a", "half", "minus", "negative"),
    ),
    before_a_count=("for", "of"),
    large_numbers=("million",),
    date_words=(
        *("the", "of", "in", "coming", "tonight", "thur", "thurs", "later", "a", "from", "now"),
        *("morning", "afternoon", "evening"),
    ),
    time_words=(
        *("am", "pm", "oclock", "o", "clock", "noon", "midday", "midnight", "half", "quarter"),
        *("past", "to", "in", "the", "at", "morning", "afternoon", "evening", "night", "tonight"),
        *("this", "minute", "minutes", "till", "til", "hours"),
    ),
    decimal_points=("point",),
    before_a_day=("the",),
    before_an_hour=("at", "around", "about", "by", "say"),
    not_numbers=r"(the|that|this|which|no|any|first|second|third|last|other|new) one( |$)"
    r"|one (moment|second|sec|minute)",
    around_an_answer=(
        *("like", "love", "want", "wanted", "say", "go", "going", "come", "coming", "get", "have"),
        *("take", "book", "reserve", "schedule", "set", "put", "make", "use", "try", "work"),
        *("around", "best", "up", "one", "here", "needing", "only"),
    ),
    bend_an_answer=("by", "and", "with", "that", "those", "these", "all", "was", "been"),
    people=(
        *("people", "person", "persons", "guest", "guests", "party", "group", "passenger"),
        *("passengers", "diners", "seat", "seats", "us", "we", "were", "me"),
    ),
    how_many=("many",),
    lead_in=r"((yes|yeah|sure|okay|ok|um|uh)[,.] )*"
    r"((it|that|my (phone |email |e-mail )?(number|address|phone|email))('s| is),? )?",
    lead_out=r"([,.] (please|thanks|thank you))?",
)
_SPANISH = Vocabulary(
    symbols={
        "arroba": "@",
        "punto": ".",
        "guion bajo": "_",
        "barra baja": "_",
        "guion medio": "-",
        "guion": "-",
        "mas": "+",
        **_ENGLISH.symbols,
    },
    repeats={"doble": 2, "triple": 3},
    dates={
        r"^esta (manana|tarde|noche)$": "hoy",
        r"^anoche$": "ayer",
        r"\buna semana\b": "1 semana",
        r"^(el|este) (dia )?": "",
        r"\bla (proxima semana|semana que viene)": "la proxima semana",
        r" (por|en|a) la (manana|tarde|noche)$": "",
        r"^pasado manana$": "en 2 dias",
        r"^proximo (\w+)|^(\w+) (?:proximo|que viene)": r"next \1\2",
        r"^pasado (\w+)|^(\w+) pasado": r"last \1\2",
        r"^1\.?o\b": "1",
    },
    parts_of_day={
        r"\besta (manana|tarde|noche|madrugada)\b": r"today por la \1",
        r"\banoche\b": "ayer por la noche",
        r"\b(de|por|en|a) la manana\b": "<morning>",
        r"\b(de|por|en|a) la tarde\b": "<afternoon>",
        r"\b(por|en|a) la noche\b": "<tonight>",
        r"\bde la noche\b": "<night>",
        r"\b(de|por|en)( la)? madrugada\b": "<dawn>",
        r"\bdel? (medio ?dia|dia$)": "<midday>",
    },
    times={
        r"^(a las?|las?|al?|el) | en punto| horas?$| hrs?$": "",
        r"\buna\b": "1",
        r"^(12 )?medio ?dia$": "12 <noon>",
        r"^(12 (de la )?)?media ?noche$": "12 <midnight>",
        r" y media": " 30",
        r" y cuarto": " 15",
        r" (?:y|con) (\d)\b(?: minutos)?": r" 0\1",
        r" (?:y|con) (\d\d)\b(?: minutos)?": r" \1",
        r"^(un )?cuarto para las? ": "15 minutes to ",
        r"^(\d+) para las? ": r"\1 to ",
        r"^(\d+) menos cuarto": r"15 minutes to \1",
        r"^(\d+) menos (\d+)": r"\2 minutes to \1",
    },
    amounts={
        r"^menos ": "-",
        r"( de)? (dolar(es)?|euros?|pesos?|libras?|soles)\b": " $",
        r" (centimos?|centavos?)$": " ¢",
        r" \$ (con|y) ": " $ ",
        r"^([^$]+) con ([^$]+?)( \$)?$": r"\1 $ \2",
        r" (coma|punto) ": " point ",
        r"(?<!mil)(?<!llon)(?<!llones) y medi[oa]( \$)?$": r" point 5\1",
        r"\b(un|una)(?= \$|$)": "uno",
        r"\bveintiuna?(?= \$|$)": "veintiuno",
        r"(?<=\d) mil\b": " thousand",
        r"(?<=\d) millon(es)?\b": " million",
    },
    spelling={
        r"\b([a-z]),? (?:de|como) \1\w+": r"\1",
        r"(?<=\b[a-z]) (may|min)[uú]scula\b": "",
        r",? \b(todo (junto|seguido|en min[uú]sculas?)|sin espacios)\b,?": "",
        # "Doble u" and "doble v" are left alone, as they are also names of W.
        r"\bdoble ([a-tw-z\d])\b": r"\1 \1",
    },
    not_in_an_address=(
        *("correo", "email", "direccion", "doble", "triple", "mayuscula", "minuscula", "letra"),
        *("mayusculas", "minusculas", "numero", "espacio", "barra", "raya", "junto", "seria"),
        *("apunte", "apunta", "anote", "mire", "mira", "ver", "sea", "griega", "latina", "tilde"),
        *("be", "ce", "efe", "ge", "hache", "jota", "ka", "ele", "eme", "ene", "pe", "cu"),
        *("erre", "ere", "uve", "ve", "equis", "zeta"),
    ),
    yes=r"(pues )?(si|sip|claro( que si)?|vale|correcto|por supuesto|de acuerdo|asi es|verdadero)"
    r"( (por favor|gracias|claro|senora?))?",
    no=r"(pues )?(no|nop|claro que no|para nada|negativo|falso)( (gracias|senora?))?",
    money_words=(
        *("euro", "euros", "dolar", "dolares", "peso", "pesos", "libras", "soles", "con", "un"),
        *("centimo", "centimos", "centavo", "centavos", "medio", "media", "menos", "punto"),
    ),
    before_a_count=("para", "somos"),
    large_numbers=("millon", "millones"),
    days_or_weeks={8: 7, 15: 14, -8: -7, -15: -14},
    date_words=("de", "del", "en", "viene", "que", "dentro", "una", "esta", "tarde", "noche"),
    time_words=(
        *("am", "pm", "mediodia", "medianoche", "y", "media", "cuarto", "menos", "una", "de"),
        *("del", "la", "manana", "tarde", "noche", "madrugada", "en", "punto", "horas"),
        *("esta", "por", "a", "las", "para", "con", "minutos"),
    ),
    decimal_points=("coma",),
    before_a_day=("el", "dia"),
    before_an_hour=("las", "la"),
    around_an_answer=("ponga", "pongame", "sobre", "seria", "somos", "seremos", "solo", "fue"),
    bend_an_answer=("y", "con", "ese", "esa", "todos"),
    people=("persona", "personas", "comensales", "plazas", "somos", "seremos", "yo"),
    how_many=("cuantos", "cuantas"),
    lead_in=r"((s[ií]|claro|vale|pues)[,.] )*((mi (correo|tel[eé]fono|n[uú]mero) )?es (el )?)?",
    lead_out=r"([,.] (por favor|gracias))?",
)
_BY_LANGUAGE = {"en": _ENGLISH, "es": _SPANISH}


def vocabulary_for(code: str) -> Vocabulary:
    """The words of a language. One that is not listed gets only the English symbols."""
    return _BY_LANGUAGE.get(code, Vocabulary(symbols=_ENGLISH.symbols))
