"""Phone numbers and email addresses as people say them."""

import re
from contextlib import suppress

from pipecat_unmute.values.language import Language, tidy

# This is a space between two words. A space between spelled letters, as in "d a n a", is not.
_WORD_GAP = re.compile(r"[^\s\d.@_+-]{2} (?=[^\W\d_]{2})")
# These words lead up to an address, as in "my email is dana".
_LEAD_IN = re.compile(r"(^| )(is|es|it'?s|address|e?mail) \w")


def read_phone(text: str, language: Language) -> str:
    """The E.164 form. A number with no country code is read in the language's region."""
    import phonenumbers

    text = as_dictated(text, language).removeprefix("tel:")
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
    raise ValueError(
        "it is not a whole phone number. Give only its digits, with the area code, "
        f"and with + and the country code if it is outside {language.region}"
    )


def read_email(text: str, language: Language) -> str:
    """The address in lower case. Nothing is looked up on the network."""
    from email_validator import validate_email

    text = tidy(text).strip("<>.,!\"' ").removeprefix("mailto:")
    is_written = bool(re.search(r"\w@\w", text))
    spaced = with_symbols(text, language)
    name, _, domain = spaced.partition("@")
    ending = domain.split(".")[-1]
    # Joining every word would save "my email is dana" as the name, or "com please" as the ending.
    # A spoken address may have one gap, as in "dana smith at example dot com".
    allowed_gaps = 0 if is_written else 1
    has_too_many_gaps = len(_WORD_GAP.findall(spaced)) > allowed_gaps
    if has_too_many_gaps or _LEAD_IN.search(name) or _WORD_GAP.search(ending):
        raise ValueError("it has words that may not be part of it. Give only the address")
    if not is_written and _has_number_word(name, language):
        raise ValueError("its number could be digits or letters. Give it as it is written")
    address = spaced.replace(" ", "")
    # An accent before the @ is a transcriber's spelling far more often than a real address.
    return validate_email(address, check_deliverability=False, allow_smtputf8=False).normalized


def _has_number_word(text: str, language: Language) -> bool:
    return any(word.isalpha() and language.with_digits(word).isdigit() for word in text.split())


def as_dictated(text: str, language: Language) -> str:
    """Folded text, with "double five" as 55 and "at" as @."""
    text = with_symbols(language.with_digits(text), language)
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
