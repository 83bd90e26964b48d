"""The built-in `Phrases`: English and Spanish in full, and yes, no and not for other languages."""

from itertools import product

from pipecat_unmute.values.phrases import Phrases


def _list(text: str) -> list[str]:
    """Comma-separated phrases. "is/are booked" stands for "is booked" and "are booked"."""
    phrases = []
    for phrase in text.split(","):
        alternatives = [word.split("/") for word in phrase.split()]
        phrases += [" ".join(words) for words in product(*alternatives)]
    return phrases


_DONE = "booked/scheduled/reserved/confirmed/paid/charged/placed/filed/cancelled/canceled/processed"

ENGLISH = Phrases(
    yes=_list("""yes, yeah, yea, yep, yup, yah, ya, aye, affirmative, correct, agreed, confirmed,
        approved, please do, that's right, that is right, spot on, sure thing, by all means,
        you bet, you/you've got/nailed it, you have it"""),
    okay=_list("""exactly, precisely, absolutely, definitely, certainly, indeed, of course, agree,
        confirm, approve, accept, proceed, go ahead, go for it, do it/that/so, let's do it/that,
        book/reserve/send/buy it/that/them, make the booking/reservation/appointment, for sure,
        i'm/am good/fine/okay/ok/alright with, should be good/fine/okay/ok/great/right/perfect,
        good to go, sounds like a plan, ok, okay,
        k, okey, alright, all right, right, sure, fine, good, great, perfect,
        perfectly, excellent, wonderful, lovely, brilliant, fantastic, awesome, amazing, super,
        superb, terrific, splendid, cool, nice, ideal, true, accurate, correctly, acceptable,
        satisfactory, works, will/would/should/that'll/that'd work/suit, suits, a deal,
        that/it will/would work/suit/do, what i want/wanted/need/said/meant, i'll take it, bingo,
        uh huh, mm hmm, mhm, why not,
        no problem/problems/worries, not a problem, that's it, that is it, that's the one/plan,
        that is the one/plan, that'll do, will do, like a plan, go on, continue, happy with,
        that's what/exactly, that is what, love/like it/that, got it/that, please and thank you"""),
    no=_list("""no, nope, nah, naw, negative, uh uh, nuh uh, wrong, incorrect, mistake, problem,
        cancel,
        stop, forget, never mind, nevermind, leave/skip/drop/scrap it/that, none, nothing,
        decline, refuse, i'll pass, i will pass, abort, disagree, no way/thanks, no good"""),
    doubt=_list("""hold on/off/up, hang on, wait, one/a moment/second/sec/minute, maybe,
        perhaps, possibly, probably, might, not sure/certain, unsure, don't know, dunno, no idea,
        i guess/think/suppose, think about/it, let me,
        later, call back, call you back, get back,
        check with/my, ask my, almost, nearly, mostly, kind/sort of, yeah right, depends,
        right back, too expensive/much/late/early, not yet"""),
    question=_list("""what, what's, when, when's, where, where's, why, who, who's, which, how,
        how's, is/was it/that/this/there/the, are/were you/they/there/we/the, am i,
        do/did you/they/i/we, does it/that/this/the/he/she, will/would it/that/you/they/i/there,
        can/could/may/shall/should i/we/you/they/it, have you, tell/give me, let me know,
        to know, wonder, wondering, pardon, repeat, say again, say that again, come again, huh,
        how/what about, do you/they have anything/something/room, is there anything/something/room,
        can/could/would you do/put/book/make/fit/get/find/look/search/send/try/change/move/switch,
        can/could/would you set/reserve/schedule/help, is it possible, would it be possible"""),
    request=_list("""can/could/may/shall i/we, can/could/would you do/put/book/make/fit/get/find,
        can/could/would you look/search/send/try/change/move/switch/set/reserve/schedule/help,
        i'd like,
        would like, want, need, how/what about, is it possible,
        do you/they have anything/something/room, is there anything/something/room,
        would it be possible, let's"""),
    change=_list("""actually, instead, rather, change, changed, changing, switch, swap, move,
        make it/that/this, i mean, meant, sorry, correction, scratch that, second thought/thoughts,
        prefer, different, another, should be, needs to be, i said, update, wrong, mistake,
        correct the/my/it"""),
    contrast=_list("""but, however, though, although, if, once, unless,
        only, as long as, provided,
        also, add, plus, as well, too, first, before, under, just one thing, one more"""),
    negation=_list("""not, never, neither, nor, cannot, can't, don't, doesn't, didn't, won't,
        wouldn't, couldn't, shouldn't, isn't, aren't, wasn't, ain't, haven't, hasn't, unable,
        not sure/certain/yet, don't know, no good/way/longer, impossible, unavailable, busy,
        i'm/am/are/we're/be away/working, i work, is/are out/bad/full/taken/difficult/off,
        rather/prefer not, unfortunately, fully booked, hate, wrong,
        too late/early/soon/expensive/much/many"""),
    exclusion=_list("""instead of, rather/other than, except, apart/aside from, besides, without,
        anything/anytime/anywhere/anyone/everything/all but, any day/time but, every day but,
        avoid, forget, cancel, skip, scrap, allergic to"""),
    shift=_list("""after, before, following, week/weeks/fortnight/days from/on, earlier, later,
        after next, eve, prior, next day, day after/before, later/earlier/more/less/fewer than"""),
    alternative=["or"],
    link=_list("""but, so, because, since, if, once,
        though, although, unless, then, however, until,
        and i/i'm/i'd/i'll/we/we're/it/it's/my/please/make"""),
    farewell=_list("bye, goodbye, see you, see you then/soon, take care, that's all, that is all"),
    neutral=_list("""um, umm, uh, er, erm, ah, oh, hm, hmm, mm, well, hi, hello, hey, please,
        thanks, thank, cheers, sorry,
        you, you're, you've, your, i, i'm, i'd, i'll, i've, me, my, we,
        we're, we'd, we'll, us, our, it, it's, it'll, it'd, that, that's, that'll, that'd, this,
        these, those, they, them, there, a, an, the, and, so, then, now, to, for, of, on, in, at,
        by, with, as, about, is, are, am, was, be, been, will, would, should, does,
        that/this/it/everything/all is/was/will/would/does, you are/do/did/have, i do/did, do,
        all, everything, everything's, very, really, quite, pretty, just, totally, completely,
        entirely, much, lot, sounds, sound, sounded, looks, seems, seem, sounds/looks like,
        details, information, info, booking, reservation, appointment, plan, idea, sir, madam,
        ma'am, is/it's/just/exactly/precisely what, i'm/am good/fine/okay/ok/alright, right now,
        at once,
        good morning/afternoon/evening, make sure, can't wait, don't/wouldn't mind,
        is/was it/that/this/there/the, are/were the,
        nothing to change, appreciate, no changes/rush/hurry, no change needed,
        do not mind, would not mind"""),
    claim=_list(f"""you're/you've/it's/that's/everything's/is/are/been/was/now/all {_DONE},
        i've/we've/have/i/we/successfully {_DONE}, is/are/you're/it's now/successfully {_DONE},
        all set/done, it's/that's/is done, you/it down for, got you in/down, went through,
        i've/have made/set, been made/set/sent/submitted/completed, is set/complete/completed,
        i'll/will/let's book/schedule/reserve, will be {_DONE}, thank you for your booking,
        i'll/i've/will/have add/added/put you, thank you for booking,
        booking/appointment/reservation/order/payment {_DONE}/successful,
        see you on/then/at/soon/tomorrow/next, forward to seeing,
        see you monday/tuesday/wednesday/thursday/friday/saturday/sunday"""),
    yes_or_no_line="Sorry, is that a yes or a no?",
    check_line="I have {{values}}. Is that right?",
    go_ahead_line="{{values}}. Shall I go ahead?",
    not_done_line="Nothing is final yet. What would you like to do?",
)

_HECHO = """reservado/reservada/confirmado/confirmada/registrado/registrada/pagado/cobrado\
/programado/programada/agendado/agendada/cancelado/cancelada/tramitado/hecho/hecha"""

SPANISH = Phrases(
    yes=_list("""sí, sip, correcto, correcta, exacto, claro, por supuesto, desde luego,
        adelante, de acuerdo, confirmo, confirmado, acepto, afirmativo, eso/así es, hágalo,
        hazlo, resérvelo, resérvalo, resérvela, regístrelo, proceda"""),
    okay=_list("""exactamente, efectivamente,
        vale, ok, okay, bien, bueno, perfecto, perfecta, genial, estupendo, excelente,
        fenomenal, venga, dale, listo, va, órale, sale, cierto, conforme, ajá, me sirve/conviene,
        cómo no, por qué no, sin problema, no hay problema, ningún problema"""),
    no=_list("""no, nop, qué va, para nada, nada, ninguno, ninguna, negativo, incorrecto, mal,
        error, equivocado, cancele, cancela, cancelar, cancélelo, anule, anula, déjelo, déjalo,
        olvídelo, olvídalo, pare, ni hablar"""),
    doubt=_list("""espere, espera, un momento/momentito/segundo/minuto, quizá, quizás, tal vez,
        a lo mejor, puede ser, no sé, no lo sé, no estoy seguro/segura, creo, supongo, déjeme,
        déjame, pensar, pensarlo, luego, más tarde, casi, depende, más o menos, todavía/aún no"""),
    question=_list("""cuánto, cuánta, cuántos, cuántas, cuándo, dónde, cuál, quién, cómo, por qué,
        qué hora/día/precio/tal, tienen, hay, puedo, podría, podemos, se puede, repita, repetir,
        dígame, dime, saber"""),
    request=_list("quiero, quisiera, querría, necesito, me gustaría, puedo, podemos, qué tal"),
    change=_list("""mejor, en realidad, cambie, cambia, cambiar, cámbielo, cambio, perdón, perdone,
        perdona, digo, quise/quería/quiero decir, prefiero, otro, otra, que sea/sean, he dicho,
        equivocado, equivoqué, error"""),
    contrast=_list("""pero, aunque, sino, solo, solamente, siempre que/y, a menos que, también,
        además, añada, añade, antes, primero, si puede/hay/fuera/cuesta, si es posible/gratis,
        a nombre de"""),
    negation=_list("""no, ni, nunca, jamás, tampoco, imposible, ocupado, ocupada, mal, fatal,
        no sé, no lo sé, no estoy seguro/segura, todavía/aún no, estoy fuera, completo"""),
    exclusion=_list("en vez/lugar de/del, excepto, salvo, menos el/la/los/las, sin, aparte de/del"),
    shift=_list("después, antes, siguiente, anterior, víspera, más/menos de"),
    alternative=["o", "u"],
    link=_list("pero, sino, porque, así que, aunque, entonces, mejor"),
    farewell=_list("adiós, chao, hasta luego/pronto, eso es todo"),
    neutral=_list("""perdón, perdone, perdona,
        eh, em, mm, ah, pues, hola, por favor, gracias, muchas, muchísimas, muy, todo,
        todos, es, son, está, están, eso, esto, ese, esa, este, así, me, te, le, lo, la, el, los,
        las, un, una, de, del, a, al, en, con, para, por, y, que, ya, yo, mi, se, parece, viene,
        suena, queda, datos, señor, señora, entonces, buenos días, buenas tardes/noches,
        no me importa"""),
    claim=_list(f"""está/están/queda/quedó/quedado/sido/he/hemos/ya/tiene {_HECHO},
        cita/reserva/pago/pedido {_HECHO}, todo listo, ya tiene su, le/la/lo/te esperamos,
        nos vemos, reservé, reservaré"""),
    yes_or_no_line="Perdone, ¿sí o no?",
    check_line="He anotado {{values}}. ¿Es correcto?",
    go_ahead_line="{{values}}. ¿Sigo adelante?",
    not_done_line="Todavía no hay nada definitivo. ¿Qué desea hacer?",
)

# Yes, no, the words for "not", and the question "Yes or no?".
_YES_AND_NO_ONLY = {
    "ar": ("نعم", "لا", "ليس, لن, لم, ما", "نعم أم لا؟"),
    "ca": ("sí", "no", "ni, mai", "Sí o no?"),
    "cs": ("ano", "ne", "není, nemohu, nemůžu", "Ano, nebo ne?"),
    "da": ("ja", "nej", "ikke, ingen", "Ja eller nej?"),
    "de": ("ja", "nein", "nicht, kein, keine, keinen, nie, außer", "Ja oder nein?"),
    "el": ("ναι", "όχι", "δεν, μην", "Ναι ή όχι;"),
    "fi": ("kyllä", "ei", "en, älä", "Kyllä vai ei?"),
    "fr": ("oui", "non", "pas, jamais, sauf, sans", "Oui ou non ?"),
    "he": ("כן", "לא", "אל, אין", "כן או לא?"),
    "hi": ("हाँ", "नहीं", "मत", "हाँ या नहीं?"),
    "hu": ("igen", "nem", "ne, nincs", "Igen vagy nem?"),
    "id": ("ya", "tidak", "bukan, jangan", "Ya atau tidak?"),
    "it": ("sì", "no", "non, mai, tranne, senza", "Sì o no?"),
    "ja": ("はい", "いいえ", "いや", "「はい」か「いいえ」でお答えください。"),
    "ko": ("네", "아니요", "아니, 안, 못", "네 또는 아니요로 답해 주세요."),
    "nb": ("ja", "nei", "ikke, ingen", "Ja eller nei?"),
    "nl": ("ja", "nee", "niet, geen, nooit, behalve", "Ja of nee?"),
    "pl": ("tak", "nie", "nigdy, oprócz", "Tak czy nie?"),
    "pt": ("sim", "não", "nem, nunca, exceto, sem", "Sim ou não?"),
    "ro": ("da", "nu", "nici, fără", "Da sau nu?"),
    "ru": ("да", "нет", "не, кроме", "Да или нет?"),
    "sv": ("ja", "nej", "inte, ingen", "Ja eller nej?"),
    "tr": ("evet", "hayır", "değil, olmaz", "Evet mi, hayır mı?"),
    "uk": ("так", "ні", "не, крім", "Так чи ні?"),
    "vi": ("vâng", "không", "chưa, đừng", "Vâng hay không?"),
    "zh": ("是", "不是", "不, 不要", "请回答是或不是。"),
}
_FULL = {"en": ENGLISH, "es": SPANISH}


def phrases_for(code: str) -> Phrases:
    """The built-in words of a language. One that is not listed gets the English yes and no."""
    if code in _FULL:
        return _FULL[code]
    in_english = ("yes", "no", "not", "Yes or no?")
    yes, no, negations, question = _YES_AND_NO_ONLY.get(code, in_english)
    return Phrases(
        # With no words for "but" or "wait", only a reply that is nothing but a yes can be trusted.
        okay=[yes, "ok", "okay"],
        no=[no],
        negation=[no, *_list(negations)],
        yes_or_no_line=question,
        check_line="{{values}}. " + question,
        go_ahead_line="{{values}}. " + question,
    )
