"""Phone numbers and email addresses as people say them."""

import re
from contextlib import suppress

from pipecat_unmute.values.language import Language, tidy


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
            whole = digits[0] == "+" and length == phonenumbers.ValidationResult.IS_POSSIBLE
            if whole or phonenumbers.is_valid_number(number):
                return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)
    raise ValueError(
        "it is not a whole phone number. Give only its digits, with the area code, "
        f"and with + and the country code if it is outside {language.region}"
    )


def read_email(text: str, language: Language) -> str:
    """The address in lower case. Nothing is looked up on the network."""
    from email_validator import validate_email

    text = tidy(text).strip("<>.,!\"' ").removeprefix("mailto:")
    spaced = with_symbols(text, language)
    name, _, domain = spaced.partition("@")
    # Joining every word would save "my email is dana" as the name, or "com please" as the ending.
    gap = r"[^\s\d.@_+-]{2} (?=[^\W\d_]{2})"
    allowed = 0 if re.search(r"\w@\w", text) else 1
    extra = re.search(r"(^| )(is|es|it'?s|address|e?mail) \w", name)
    if extra or len(re.findall(gap, spaced)) > allowed or re.search(gap, domain.split(".")[-1]):
        raise ValueError("it has words that may not be part of it. Give only the address")
    if not re.search(r"\w@\w", text) and any(
        word.isalpha() and language.with_digits(word).isdigit() for word in name.split()
    ):
        raise ValueError("its number could be digits or letters. Give it as it is written")
    address = spaced.replace(" ", "")
    # An accent before the @ is a transcriber's spelling far more often than a real address.
    return validate_email(address, check_deliverability=False, allow_smtputf8=False).normalized


def as_dictated(text: str, language: Language) -> str:
    """Folded text, with "double five" as 55 and "at" as @."""
    text = with_symbols(language.with_digits(text), language)
    for word, count in language.words.repeats.items():
        text = re.sub(rf"\b{word} (\w)\b|\b{word} (\d)", r"\1\2" * count, text)
    return text


def with_symbols(text: str, language: Language) -> str:
    """Lower-case text, with the words for symbols as those symbols."""
    for word, symbol in language.words.symbols.items():
        spelled = word.replace("o", "[oó]").replace("a", "[aá]")
        text = re.sub(rf"[(\[]{spelled}[)\]]|(?<!\S){spelled}(?!\S)", symbol, text)
    return text
