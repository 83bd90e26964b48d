"""Phone numbers and email addresses as people say them."""

import re
from contextlib import suppress

from pipecat_unmute.values.language import Language, fold, tidy
from pipecat_unmute.values.utterance import Utterance

# This is a space between two words. A space between spelled letters, as in "d a n a", is not.
_WORD_GAP = re.compile(r"[^\s\d.@_+-]{2} (?=[^\W\d_]{2})")
# Letters that a transcriber joined, as in "d-a-n-a", "d. a. n. a." and "d, a, n, a".
_JOINED_LETTERS = re.compile(r"(?<!\S)[a-z](?:(?:-|[.,] )[a-z\d]\b){2,}[.,]?(?!\S)")
# A pause, as in "Yes. Dana", or dots that may only part spelled letters, as in "d.a.n.a".
_UNCLEAR_MARK = re.compile(r"\w\. | - |(?<!\S)(\w\.){2}\w\b")
_NOT_ONLY_AN_ADDRESS = "it has words that may not be part of it. Give only the address"


def read_phone(text: str, language: Language) -> str:
    """The E.164 form. A number with no country code is read in the language's region."""
    for spelling in phone_spellings(text, language):
        if number := _phone_number(spelling, language):
            return number
    raise ValueError(
        "it is not a whole phone number. Give only its digits, with the area code, "
        f"and with + and the country code if it is outside {language.region}"
    )


def phone_spellings(text: str, language: Language) -> tuple[str, str]:
    """A dictation in digits, with "eight hundred five" as 805, and then as 800 5."""
    text = re.sub(r"\bo\b", "oh", fold(text)) if language.code == "en" else text
    return as_dictated(text, language), as_dictated(text.replace("hundred ", "hundred, "), language)


def _phone_number(text: str, language: Language) -> str | None:
    import phonenumbers

    text = text.removeprefix("tel:")
    digits = re.sub(r"[-\s.,/()'\"]", "", text)
    # The parser would dial letters, or drop an extension, and so change the number.
    if re.fullmatch(r"\+?\d+", digits):
        with suppress(phonenumbers.NumberParseException):
            number = phonenumbers.parse(digits, language.region)
            length = phonenumbers.is_possible_number_with_reason(number)
            # Length alone would let a foreign number pass for one of this region.
            is_whole = digits[0] == "+" and length == phonenumbers.ValidationResult.IS_POSSIBLE
            if is_whole or phonenumbers.is_valid_number(number):
                return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)
    return None


def read_email(text: str, language: Language) -> str:
    """The address in lower case. Nothing is looked up on the network."""
    from email_validator import validate_email

    text = tidy(text).strip("<>.,!\"' ").removeprefix("mailto:")
    is_written = bool(re.search(r"\w@\w", text))
    if not is_written:
        text = as_spelled(text, language)
    spaced = with_symbols(text, language)
    ending = spaced.rpartition(".")[2].split()
    # Joining every word would save "my email is dana" as the name, or "com please" as the ending.
    # A spoken address may have one gap, as in "dana smith at example dot com", but only in a
    # language whose filler words are known.
    allowed_gaps = 0 if is_written or not language.words.not_in_an_address else 1
    has_too_many_gaps = len(_WORD_GAP.findall(spaced)) > allowed_gaps
    has_words_after = "." in spaced and len(ending) > 1 and any(len(word) > 1 for word in ending)
    has_unclear_mark = " " in text and _UNCLEAR_MARK.search(text)
    if has_too_many_gaps or has_words_after or has_unclear_mark:
        raise ValueError(_NOT_ONLY_AN_ADDRESS)
    if any(_has_stray_word(piece.split(), language) for piece in re.split(r"[@._+-]", spaced)):
        raise ValueError(_NOT_ONLY_AN_ADDRESS)
    if not is_written and _has_number_word(spaced, language):
        raise ValueError("its number could be digits or letters. Give it as it is written")
    address = spaced.replace(" ", "")
    # An accent before the @ is a transcriber's spelling far more often than a real address.
    return validate_email(address, check_deliverability=False, allow_smtputf8=False).normalized


def may_hold_filler(text: str, language: Language) -> bool:
    """Whether an address has two words in a row, or begins like the sentence "Look at x.com"."""
    spaced = with_symbols(as_spelled(tidy(text), language), language)
    name = fold(spaced.partition("@")[0])
    is_common = name in language.words.not_in_an_address or (
        name.replace("'", "").isalpha() and not Utterance(name, language.phrases).unknown
    )
    return bool(_WORD_GAP.search(spaced)) or (is_common and "@" not in text)


def as_spelled(text: str, language: Language) -> str:
    """Lower-case text, with "d as in dog, a, double n" as "d a n n"."""
    for pattern, replacement in language.words.spelling.items():
        text = re.sub(pattern, replacement, text)
    text = _JOINED_LETTERS.sub(lambda letters: " ".join(re.findall(r"\w", letters[0])), text)
    return re.sub(r"(?<=\b[a-z]), ", " ", text)


def _has_stray_word(words: list[str], language: Language) -> bool:
    """Whether the words between two symbols hold filler, or talk about the spelling."""
    if len(words) < 2:
        return False
    long_words = [fold(word) for word in words if len(word) > 1 and not word.isdecimal()]
    letters = [word for word in words if len(word) == 1 and word.isalpha()]
    # A word among letters names one of them, or is what they spell: "dana d a n a".
    if long_words and len(letters) > 1:
        return True
    return any(
        word in language.words.not_in_an_address or not Utterance(word, language.phrases).unknown
        for word in long_words
    )


def _has_number_word(address: str, language: Language) -> bool:
    name, _, domain = address.partition("@")
    # A domain may be a number's name, as "one.com" is, while "web two" may be "web2".
    labels = [label for label in domain.split(".") if len(label.split()) > 1]
    text = " ".join([name, *labels])
    has_o_for_zero = re.search(r"\d o\b|\bo \d", text)
    words = filter(str.isalpha, fold(text).split())
    return bool(has_o_for_zero) or any(map(language.is_number, words))


def as_dictated(text: str, language: Language) -> str:
    """Folded text, with "double five" as 55 and "at" as @."""
    text = with_symbols(language.with_digits(text, ordinals=False), language)
    for word, count in language.words.repeats.items():
        text = re.sub(rf"\b{word} (\w)\b|\b{word} (\d)", r"\1\2" * count, text)
    return text


def with_symbols(text: str, language: Language) -> str:
    """Lower-case text, with the words for symbols as those symbols."""
    for word, symbol in language.words.symbols.items():
        # The text may still have its accents, as in "guión" and "más".
        spelled = word.replace("o", "[oó]").replace("a", "[aá]")
        # The word stands in brackets, as in "dana(at)example", or between spaces.
        text = re.sub(rf"[(\[]{spelled}[)\]]|(?<!\S){spelled}(?!\S)", symbol, text)
    return text
