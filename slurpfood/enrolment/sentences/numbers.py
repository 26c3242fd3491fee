"""Numbers and their units, which Whisper writes now in words and now in signs. From CLDR."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from babel import UnknownLocaleError
from babel.units import format_unit
from hassil.numbers import get_rbnf_engine
from unicode_rbnf import FormatPurpose
from unicode_rbnf.engine import RbnfError

from slurpfood.enrolment.sentences.spelling import letters

# Those that are known by their words when a template spells them out.
CARDINALS = (*range(1000), *range(1000, 10_001, 1000))
ORDINALS = range(1, 32)
ENGLISH_ORDINAL_ENDINGS = {1: "st", 2: "nd", 3: "rd", 21: "st", 22: "nd", 23: "rd", 31: "st"}
UNIT_SIGNS = {
    "concentr-percent": "%",
    "angle-degree": "°",
    "temperature-celsius": "°C",
    "temperature-fahrenheit": "°F",
    "length-kilometer": "km",
    "length-centimeter": "cm",
    "length-millimeter": "mm",
    "mass-kilogram": "kg",
    "mass-milligram": "mg",
    "mass-ounce": "oz",
    "volume-milliliter": "ml",
}
PLURAL_SAMPLES = (1, 2, 5)


def language_code(typed: str) -> str:
    """As CLDR spells it.

    >>> language_code("PT_br")
    'pt-BR'
    """
    language, *rest = re.split("[-_]", typed)
    return "-".join([language.lower(), *(p.upper() if len(p) == 2 else p.title() for p in rest)])


def number_spellings(number: float, language: str) -> set[str]:
    """The letters of each way to write a number.

    >>> sorted(number_spellings(-21, "en"))
    ['-#21', 'minus#21', 'minustwentyone']
    """
    words = _in_words(number, language)
    digits = {f"{number}", f"{number:,}", f"{number:02}"}  # as in 1,000 and 7:05
    if number < 0:
        unsigned = _in_words(-number, language)
        signs = {word.removesuffix(end) for word in words for end in unsigned} - words
        digits |= {f"{sign} {-number}" for sign in signs}
    return words | set(map(letters, digits))


@functools.cache
def respellings(language: str) -> dict[str, set[str]]:
    """The other ways to write the letters of a number or a unit.

    >>> respellings("en")["twelve"], respellings("de")["%"]
    ({'#12'}, {'prozent'})
    """
    others: dict[str, set[str]] = defaultdict(set)
    for sign, words in _signs_and_words(language):
        others[letters(sign)] |= words
        for word in words:
            others[word].add(letters(sign))
    return dict(others)


def _signs_and_words(language: str) -> Iterator[tuple[str, set[str]]]:
    for number in CARDINALS:
        yield f"{number}", _in_words(number, language)
    for number in ORDINALS:
        ending = ENGLISH_ORDINAL_ENDINGS.get(number, "th") if language.startswith("en") else ""
        yield f"{number}{ending}", _in_words(number, language, FormatPurpose.ORDINAL)
    for unit, sign in UNIT_SIGNS.items():
        yield sign, _unit_words(unit, language)


def _in_words(
    number: float, language: str, purpose: FormatPurpose = FormatPurpose.CARDINAL
) -> set[str]:
    """In every case and gender. There are none in a language that CLDR cannot count in."""
    with suppress(ValueError, RbnfError):
        forms = get_rbnf_engine(language).format_number(number, purpose).text_by_ruleset
        return set(map(letters, forms.values())) - {""}
    return set()


def _unit_words(unit: str, language: str) -> set[str]:
    with suppress(ValueError, UnknownLocaleError):
        locale = language.partition("-")[0]
        phrases = {n: format_unit(n, unit, "long", locale=locale) for n in PLURAL_SAMPLES}
        return {letters(phrase.replace(str(n), "")) for n, phrase in phrases.items()} - {""}
    return set()
