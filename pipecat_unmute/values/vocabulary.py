"""The words in which English and Spanish callers say dates, times, numbers and addresses."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class AnswerWords:
    """The words around a plain answer. With the defaults, only a bare value is one.

    Attributes:
        framing: Words beside those of `Phrases` that add nothing, as "book" in "Book Friday".
        setting: Words that give a value or correct an earlier one, as in "Make it Friday".
        endings: Words that can end a reply after its value, beside a yes and an okay.
        objects: Words that can end a yes after an okay or a request, as in "I'd like that".
        unfinished: Words that cannot end a reply, even as part of a date or a time.
        not_plain: Patterns of replies whose words are harmless only one by one. They match the
            reply's words, with its value as <date>, <time>, <number>, <choice> or <place>.
        options: Words for one of several offers, as in "the second option".
        last: The words for the last of them.
        linking: Verbs that make a choice the subject of a remark, as in "Lee is away".
        stand_ins: Words that can follow a choice in place of a noun, as in "the large one".
        joining: Words that join two things in a question, beside "or".
        past: Matches a question or a reply about the past.
        birth: Matches a question whose date needs its year.
        counting_days: Words of a date that is counted from another day, as "in 3 days" is.
        how_many: Words that come before the thing that a question counts.
        before_a_unit: Words that may do so in another question, as in "the weight in kilos".
        per: Words after which a field's name no longer says what it counts.
        people: Things to count that are people.
        anyone: Words in a reply that count people, whatever the question called them.
        head_count: Matches a reply that counts people with no such word, as "We are <number>".
        companions: Matches a question whose count leaves out the caller.
        dollars: The words for the currency of the United States.
        minding: Matches a question to which both a yes and a no can agree.
        asks_approval: Matches a question to which "That's fine" is a yes.
        offers: Matches a question to which "That's fine" may be a polite no.
        accepts: Matches a reply that takes an offer with no yes.
        lead_in: Matches what may come before a phone number or an address.
        lead_out: Matches what may follow one.
    """

    framing: tuple[str, ...] = ()
    setting: tuple[str, ...] = ()
    endings: tuple[str, ...] = ()
    objects: tuple[str, ...] = ()
    unfinished: tuple[str, ...] = ()
    not_plain: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    last: tuple[str, ...] = ()
    linking: tuple[str, ...] = ()
    stand_ins: tuple[str, ...] = ()
    joining: tuple[str, ...] = ()
    past: str = "(?!)"
    birth: str = "(?!)"
    counting_days: tuple[str, ...] = ()
    how_many: tuple[str, ...] = ()
    before_a_unit: tuple[str, ...] = ()
    per: tuple[str, ...] = ("per",)
    people: tuple[str, ...] = ()
    anyone: tuple[str, ...] = ()
    head_count: str = "(?!)"
    companions: str = "(?!)"
    dollars: tuple[str, ...] = ()
    minding: str = "(?!)"
    asks_approval: str = "(?!)"
    offers: str = "(?!)"
    accepts: str = "(?!)"
    lead_in: str = ""
    lead_out: str = ""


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
        answers: The words around a plain answer.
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
    answers: AnswerWords = field(default_factory=AnswerWords)


_FINE = "(good|fine|ok|okay|alright|all right)"
_BOOKING = "(appointment|booking|reservation|plan)"
_ENGLISH_ANSWERS = AnswerWords(
    options=("one", "option", "choice", "slot", "number"),
    last=("last", "latter"),
    linking=("is", "was", "has", "are", "were"),
    framing=(
        *("like", "love", "want", "wanted", "say", "go", "going", "come", "coming", "get", "have"),
        *("take", "book", "reserve", "schedule", "set", "put", "make", "use", "try", "best"),
        *("here", "needing", "only"),
    ),
    setting=("make", "it", "should", "be"),
    endings=(
        *("please", "thanks", "you", "cheers", "much", "me", "us", "then", "sir", "madam", "maam"),
        *("only", "best", "do"),
    ),
    objects=("that", "it"),
    unfinished=(
        *("the", "a", "of", "in", "at", "to", "and", "from", "until", "till", "per", "this"),
        *("next", "last", "coming", "past", "o", "oh"),
    ),
    not_plain=(
        # Something more is said or asked for.
        r"\b(and|now|those|these|everything|details|info|information|idea)\b|\ball\b(?! right)",
        r"(?<!thank )\byou$|<date> am\b|> .*\b(an?|want|need|like|have|go)\b",
        # The value is a bound, a guess or a degree.
        r"\b(by|to|that|like|very|quite|pretty|much)(?<!d like)(?<!i like) (the |an? )?<",
        r"\babout\b|\b(a|good) <date>",
        # The caller may be saying when they cannot come.
        r"\b(been|booked|scheduled|reserved)\b|\b(at|to|in) work\b|\bwork (on |at )?<",
        r"(?<!to )(?<!can i )(?<!can we )\bhave\b.*<(date|time)>",
        rf"\b(my|our) {_BOOKING} (is|was)\b",
        # The number is an hour or a day, or counts something else, or leaves out the caller.
        rf"\b(at|on|in|the) <number>|<number> (k|{_BOOKING}|of(?! us| them))\b",
        r"\b(go|going|come|coming|be|im|am|me)( \w+)? with <number>|^with <number>|^me <number>",
        r"<number>( \w+)?( \w+ing| are)? with\b",
        # "At last" and "a second" are no places in a list.
        r"\b(at|a) <place>",
        # "I'm good" declines.
        rf"\b(im|am|were|are) {_FINE}\b(?! (with|\w+ing)\b)",
    ),
    stand_ins=("one",),
    joining=("and",),
    past=r"\b(did|was|were)\b(?! you (want|need|like|wish|think|look|hop|plan|have in mind))"
    r"|\b(last|since|happened)\b",
    birth=r"\b(born|birth\w*|dob)\b",
    counting_days=("in", "from"),
    how_many=("many",),
    before_a_unit=("in", "of"),
    people=("people", "persons", "guests", "party", "group", "passengers", "diners", "seats"),
    anyone=("people", "person", "persons", "party", "group"),
    head_count=r"\b(are|were|be|for|of) <number>$|<number> of us\b",
    companions=r"\b(bring\w*|join\w*|with you|besides|other|more|extra|additional)\b",
    dollars=("dollar", "dollars", "buck", "bucks"),
    minding=r"\b(mind|object)\b",
    asks_approval=rf"^(?!.*\b(are you|feel\w*)\b).*\b({_FINE}|acceptable)( (for|with) you)?$"
    rf"|\b({_FINE}|happy|comfortable) with\b|\b(that work|work for you)$",
    offers=r"\b(would you like|you want|how about)\b",
    accepts=r"\b(sounds|would be|thatd be) (good|great|nice|lovely|perfect)\b|\bthat works\b",
    # With no comma or "it's" after it, "um" may be the start of an address.
    lead_in=r"((yes|yeah|sure|okay|ok|um|uh)([,.] | (?=it'?s |it is |my |[\d(+][^@a-z]*$)))*"
    r"((it|that|my (phone |email |e-mail )?(number|address|phone|email))('?s| is),? )?",
    lead_out=r"([,.]? (please|thanks|thank you))?",
)
_SPANISH_ANSWERS = AnswerWords(
    options=("opcion", "numero"),
    last=("ultimo", "ultima"),
    linking=("esta", "estan", "es", "ya", "tiene"),
    framing=("ponga", "pongame", "seria", "somos", "seremos", "solo", "fue"),
    endings=("favor", "gracias", "mi", "senor", "senora", "entonces", "solo"),
    unfinished=("el", "la", "las", "a", "de", "del", "en", "y", "con", "por", "para", "que"),
    not_plain=(
        r"\b(y|ya|todos|datos)\b|\b(la|para) una\b|> .*\b(una?|quiero|quisiera|necesito)\b",
        r"\b(ese|esa|muy|al|de|del) <|\b(un|la|los) <date>",
        r"\b(las?|el|en|yo) <number>|\bcon\b.*<number>|<number>(.*\bcon| de)\b",
        r"\b(por|un) <place>",
        r"\bestoy bien\b|\basi esta bien\b|\besta bien asi\b",
    ),
    joining=("y",),
    past=r"\b(fue|ocurrio|paso|sucedio|empezo|compro|hizo|tuvo|ultim[oa]|desde cuando)\b",
    birth=r"\b(nacio|naciste|nacimiento|birth\w*|dob)\b",
    counting_days=("en", "dentro"),
    how_many=("cuantos", "cuantas"),
    before_a_unit=("en", "de"),
    per=("per", "por"),
    people=("personas", "comensales", "plazas", "huespedes", "people", "guests", "party"),
    anyone=("persona", "personas"),
    head_count=r"\b(somos|seremos|para) <number>$",
    companions=r"\b(acompan\w*|trae\w*|con usted|contigo|mas|ademas)\b",
    minding=r"\b(importa\w*|molesta\w*|inconveniente)\b",
    asks_approval=r"\b(parece|viene|va) bien\b",
    lead_in=r"((s[ií]|claro|vale|pues)([,.] | (?=es |mi )))*"
    r"((mi (correo|tel[eé]fono|n[uú]mero) )?es (el )?)?",
    lead_out=r"([,.]? (por favor|gracias))?",
)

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
    answers=_ENGLISH_ANSWERS,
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
    answers=_SPANISH_ANSWERS,
)
_BY_LANGUAGE = {"en": _ENGLISH, "es": _SPANISH}


def vocabulary_for(code: str) -> Vocabulary:
    """The words of a language. One that is not listed gets only the English symbols."""
    return _BY_LANGUAGE.get(code, Vocabulary(symbols=_ENGLISH.symbols))
