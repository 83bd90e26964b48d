"""A spoken form is read rightly or refused, and one that is read is also evidence."""

from datetime import date

import pytest

from pipecat_unmute import InvalidValue
from pipecat_unmute.values.evidence import parts_of, standing_of
from pipecat_unmute.values.language import Language
from pipecat_unmute.values.mentions import Mentions
from pipecat_unmute.values.spoken import Reader
from pipecat_unmute.values.utterance import Utterance

MONDAY = date(2027, 1, 4)
# Each row is a language, a kind, the value or "refused", and its forms.
TABLE = """
en time 17:30:00: five thirty tonight | half past five this evening | 5:30 at night
en time 17:45:00: quarter to 6 at night | fifteen minutes to six pm
en time 17:20:00: twenty past five pm | twenty past five in the afternoon
en time 16:50:00: ten to five pm
en time 22:30:00: tonight at 10:30 | 10:30 in the evening | 10:30 pm tonight
en time 23:50:00: ten to midnight
en time 00:30:00: half past midnight | 12:30 at night
en time 11:45:00: quarter to noon
en time 15:00:00: fifteen hundred hours | 3 pm sharp
en time refused: 12 in the evening | 9-11 am | five to six pm | two to four pm | 4 at night
en time refused: 3 pm in the morning | 11 in the afternoon | second pm | twenty past five
es time 11:00:00: las 11 del mediodía
es time 13:00:00: la una del mediodía
es time 17:10:00: las cinco y diez de la tarde
es time 19:50:00: las ocho menos diez de la noche | diez para las ocho de la noche
es time 03:05:00: las tres y cinco de la madrugada
es time refused: las 12 de la mañana | las 11 de la madrugada | las 8 del mediodía
en date 2027-01-18: in two weeks | two weeks from today | in a fortnight
en date 2027-01-11: in a week | a week from now
en date 2027-01-05: tomorrow night | tomorrow in the morning
en date 2027-01-04: this evening
en date refused: next week | March '27 | two weeks | Friday in two weeks | a second
en date refused: 5 in the evening | eight at night | in the second week
es date 2027-01-18: en dos semanas | dentro de dos semanas
es date 2027-01-04: esta noche
es date refused: en quince días | la semana que viene
en date-time 2027-01-04T22:30:00: tonight at 10:30 | ten thirty tonight
en date-time 2027-01-05T00:00:00: tonight at midnight | midnight tonight
en date-time 2027-01-05T15:00:00: 3pm tomorrow | tomorrow afternoon at 3 | tomorrow three pm
en date-time 2027-01-08T22:30:00: Friday evening at 10:30 | 10:30 pm on Friday
en date-time 2027-01-09T01:00:00: Friday night at 1 am
en date-time 2027-01-05T12:00:00: noon tomorrow | tomorrow at noon
en date-time refused: Friday at midnight | tomorrow morning at 3 pm | March 15 2027
en date-time refused: Friday at 1 at night | Friday evening
en date-time refused: three fifteen pm | at 15 30
es date-time refused: esta madrugada a las 3 | a las 17 30
es date-time 2027-01-04T22:30:00: esta noche a las 10:30
es date-time 2027-01-05T09:00:00: mañana por la mañana a las nueve | mañana a las 9 de la mañana
es date-time 2027-01-08T17:00:00: a las cinco de la tarde el viernes
es date-time refused: el viernes 8 por la tarde | el viernes a las doce de la noche
en number 10: ten dollars | 10 bucks | USD 10
en number 2500: two thousand five hundred | twenty five hundred | 2.5 thousand
en number 1000000: a million | one million dollars | 1,000,000
en number 10.50: ten dollars and fifty cents | ten dollars fifty
en number 2.5: two point five | two and a half
en number -5: minus five
en number refused: nineteen ninety nine | twenty twenty | second | twenty first | oh | one fifty
en number refused: 12.500 € | ten dollars five | two point five thousand | five and six | one two
en number refused: twenty twenty five dollars | ten and fifty cents | two hundredth | five ten
en number refused: a million and a half | one point two thousand five
es number refused: un millón y medio
fr number 2500: deux mille cinq cents
es number 3022: tres mil veintidós | tres mil veintidos euros
es number 12.50: doce con cincuenta | doce euros con cincuenta | 12,50 €
es number 2.5: dos coma cinco | dos y medio
es number 2000000: dos millones | 2.000.000
es number refused: segundo | cuarto | 12.500 | doce cincuenta | dos y tres
es-MX number refused: 12.500
fr number refused: 12.500 € | 12,500
pt-PT number refused: 12.500
de-AT number refused: 12.500
fr number 12500.50: 12.500,50 €
de number 1200.50: 1.200,50 | 1200,50 Euro
it number 1200000: 1.200.000
pt number 1200.50: R$ 1.200,50
en boolean True: yup | Yes, please. | sure | of course
en boolean False: nah | No, thanks. | absolutely not
en boolean refused: no problem | yeah no | I'm good | not sure | yeah right
es boolean True: claro que sí | vale
es boolean False: no, gracias | claro que no
en email danna@example.com: d a double n a at example dot com | D-A-N-N-A at example dot com
en email danna@example.com: capital d as in dog, a, n, n, a at example dot com
en email danna@example.com: danna all lowercase at example period com
en email refused: yes dana at example dot com | Yes. Dana at example dot com | um d@example.com
en email refused: dana d a n a at example dot com | double u at example dot com
en email refused: dana at uh example dot com | dana at example dot com. Thanks | d.a.n.a at x.com
en email refused: alrighty dana at x dot com | dana o 7 at x dot com | dana at web two dot com
es email anna@example.com: a doble n a arroba example punto com
es email refused: sí ana arroba example punto com | a ene a arroba example punto com
fr email refused: alors dana at example dot com
en phone +18005550123: eight hundred five five five oh one two three | 800 555 o 1 2 3
en phone refused: four one five five five five oh one two third
"""


def rows():
    for line in TABLE.strip().splitlines():
        head, forms = line.split(": ", 1)
        for form in forms.split(" | "):
            yield (*head.split(), form)


READ = [row for row in rows() if row[2] != "refused"]
REFUSED = [row for row in rows() if row[2] == "refused"]


def schema_of(kind):
    return {"type": kind} if kind in ("number", "boolean") else {"type": "string", "format": kind}


def reader_of(language):
    return Reader(Language.of(language), MONDAY)


@pytest.mark.parametrize(("language", "kind", "value", "form"), READ)
def test_an_ordinary_form_is_read_rightly(language, kind, value, form):
    assert str(reader_of(language).read("field", form, schema_of(kind))) == value


@pytest.mark.parametrize(("language", "kind", "value", "form"), REFUSED)
def test_a_form_that_could_be_misread_is_refused(language, kind, value, form):
    with pytest.raises(InvalidValue):
        reader_of(language).read("field", form, schema_of(kind))


@pytest.mark.parametrize(
    ("language", "kind", "value", "form"), [row for row in READ if row[1] != "boolean"]
)
def test_a_form_that_is_read_is_also_evidence(language, kind, value, form):
    reader = reader_of(language)
    said = Mentions(Utterance(form, reader.language.phrases), reader)
    for part in parts_of(value, schema_of(kind)):
        assert standing_of(part, said, reader) == "wanted"
