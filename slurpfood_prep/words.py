"""A text as the words that entities are made of, divided as SLURP divides them."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from functools import cache

from unicode_rbnf import FormatPurpose, RbnfEngine
from unicode_rbnf.engine import RbnfError

from slurpfood_prep.text import bare_word, lower_case

CLITIC = r"(?:'(?:s|m|d|re|ve|ll)|n't)"
ELISION = r"(?:[cdjlmnst]|qu|un|(?:a|da|de|ne|su)ll)'"  # French and Italian
# Thai, Lao, Burmese, Khmer, kana and Chinese put no spaces between words.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff"
IS_UNSPACED = f"[{UNSPACED}]"
UNKNOWN_WORD = re.compile(r"<\s*unk\s*>|\[unk\]|@@unknown@@")  # as recognisers write it
BETWEEN_WORDS = re.compile(r"[\s_。，！？、]+")
KEPT_WHOLE = re.compile(rf"(?:[^\W\d]\.|{CLITIC}|{ELISION}|-\d+(?:[.,]\d+)*)(?=\W*$)")
CLOCK = re.compile(r"(?<![^\W\d])([ap])\.[ _]?m\b\.?")
NUMBER = re.compile(r"((?:(?<!\S)-)?\d+(?:[.,]\d+)*)(st\b|nd\b|rd\b|th\b)?")
LONGEST_NUMBER = 12  # characters


def tokenised(text: str) -> str:
    """In lower case, with English endings set apart as they are in SLURP's entities.

    >>> tokenised("Jessica's  party")
    "jessica 's party"
    """
    lower = lower_case(unicodedata.normalize("NFC", text))
    return " ".join(re.sub(rf"(?<=\S)({CLITIC})(?!\w)", r" \1", lower).split())


def words_of(text: str, numbers_in: str | None = None) -> list[str]:
    """What a tagger reads: no case or punctuation, and numbers spelt in a language if one is named.

    >>> words_of("Is Mary S.'s <unk> at 7:30 P.M., on the 5th?", numbers_in="en")
    ['is', 'mary', 's.', "'s", 'at', 'seven', 'thirty', 'pm', 'on', 'the', 'fifth']
    """
    text = CLOCK.sub(r"\1m", UNKNOWN_WORD.sub(" ", tokenised(text)))
    text = _spelt_out(text, numbers_in) if numbers_in else text
    text = re.sub(rf"(?<!\S)(?!n't\b)({ELISION})(?=\w)", r"\1 ", text)
    pieces = BETWEEN_WORDS.split(re.sub(f"({IS_UNSPACED})", r" \1 ", text))
    return list(filter(None, map(_bare, pieces)))


def joined(words: Iterable[str]) -> str:
    """The words as people write them.

    >>> joined(words_of("Jessica's party")), joined(words_of("明天。"))
    ("jessica's party", '明天')
    """
    text = re.sub(rf"(?<!\S)({ELISION}) ", r"\1", " ".join(words))
    return re.sub(rf" (?={CLITIC}(?!\w))|(?<={IS_UNSPACED}) | (?={IS_UNSPACED})", "", text)


def word_count(text: str) -> int:
    """As spaces divide them. In a script that has none, each character counts."""
    pieces = re.findall(rf"{IS_UNSPACED}|(?:(?!{IS_UNSPACED})\S)+", text)
    return sum(any(map(str.isalnum, piece)) for piece in pieces)


def can_spell_numbers(language: str) -> bool:
    return language in RbnfEngine.get_supported_languages()


def _bare(piece: str) -> str:
    """Without the punctuation around it, but for an initial's stop and an ending's apostrophe."""
    kept = KEPT_WHOLE.match(piece)
    return kept[0] if kept else bare_word(piece)


def _spelt_out(text: str, language: str) -> str:
    if language == "en":
        text = re.sub(r"\$(\d+(?:[.,]\d+)*)", r"\1 dollars", text).replace("%", " percent")
        text = re.sub(r"(?<![\d.])(\d\d?)\.([0-5]\d)(?!\d)", r"\1:\2", text)  # Whisper's 7.30
        text = re.sub(r"(?<=\d):0([1-9])(?!\d)", r" oh \1", text)
    text = re.sub(r"(?<=\d):00(?!\d)", " ", text)
    return NUMBER.sub(lambda number: f" {_spelt(number[1], bool(number[2]), language)} ", text)


def _spelt(number: str, has_ending: bool, language: str) -> str:
    """A stop or comma before three digits groups thousands, and before others starts decimals."""
    plain = re.sub(r"[.,](?=\d{3}(?!\d))", "", number) if number.lstrip("-")[0] != "0" else number
    plain, purpose = plain.replace(",", "."), FormatPurpose.CARDINAL
    if re.search(r"\d{7}", number) or plain.count(".") > 1 or len(plain) > LONGEST_NUMBER:
        parts = re.findall(r"\d", plain)  # a telephone's, say
    else:
        parts = [plain]
        if language == "en" and has_ending and plain.isdecimal():
            purpose = FormatPurpose.ORDINAL
        elif language == "en" and re.fullmatch(r"19\d\d", number):
            purpose = FormatPurpose.YEAR
    try:
        said = " ".join(_speller(language).format_number(Decimal(n), purpose).text for n in parts)
    except RbnfError:  # some languages have no rule for some numbers
        return number
    return said.replace("-", " ").replace("\N{SOFT HYPHEN}", "")


@cache
def _speller(language: str) -> RbnfEngine:
    return RbnfEngine.for_language(language)
