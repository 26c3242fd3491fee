"""A text as the words that entities are made of, divided as SLURP divides them."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache

from unicode_rbnf import FormatPurpose, RbnfEngine

from slurpfood_prep.text import bare_word

CLITIC = r"(?:'(?:s|m|d|re|ve|ll)|n't)"
# Thai, Lao, Burmese, Khmer, kana and Chinese put no spaces between words.
UNSPACED = r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]"
UNKNOWN_WORD = re.compile(r"<\s*unk\s*>|\[unk\]|@@unknown@@")  # as recognisers write it
BETWEEN_WORDS = re.compile(r"[\s_。，！？、]+")
KEPT_WHOLE = re.compile(rf"(?:[^\W\d]\.|{CLITIC})(?=\W*$)")
CLOCK = re.compile(r"(?<![^\W\d])([ap])\.[ _]?m\b\.?")
NUMBER = re.compile(r"(\d+)(st\b|nd\b|rd\b|th\b)?")
LONGEST_NUMBER = 9  # digits. A longer one, such as a phone's, is read out one by one.


def tokenised(text: str) -> str:
    """In lower case, with English endings set apart as they are in SLURP's entities.

    >>> tokenised("Jessica's  party")
    "jessica 's party"
    """
    lower = unicodedata.normalize("NFC", text).lower().replace("’", "'")
    return " ".join(re.sub(rf"(?<=\S)({CLITIC})(?!\w)", r" \1", lower).split())


def words_of(text: str, numbers_in: str | None = None) -> list[str]:
    """What a tagger reads: no case or punctuation, and numbers spelt in a language if one is named.

    >>> words_of("Is Mary S.'s <unk> at 7:30 P.M., on the 5th?", numbers_in="en")
    ['is', 'mary', 's.', "'s", 'at', 'seven', 'thirty', 'pm', 'on', 'the', 'fifth']
    """
    text = CLOCK.sub(r"\1m", UNKNOWN_WORD.sub(" ", tokenised(text)))
    text = _spelt_out(text, numbers_in) if numbers_in else text
    pieces = BETWEEN_WORDS.split(re.sub(f"({UNSPACED})", r" \1 ", text))
    return list(filter(None, map(_bare, pieces)))


def joined(words: Iterable[str]) -> str:
    """The words as people write them.

    >>> joined(words_of("Jessica's party")), joined(words_of("明天。"))
    ("jessica's party", '明天')
    """
    return re.sub(rf" (?={CLITIC}(?!\w))|(?<={UNSPACED}) (?={UNSPACED})", "", " ".join(words))


def word_count(text: str) -> int:
    """As spaces divide them. In a script that has none, each character counts."""
    return len(re.findall(rf"{UNSPACED}|(?:(?!{UNSPACED})\S)+", text))


def can_spell_numbers(language: str) -> bool:
    return language in RbnfEngine.get_supported_languages()


def _bare(piece: str) -> str:
    """Without the punctuation around it, but for an initial's stop and an ending's apostrophe."""
    kept = KEPT_WHOLE.match(piece)
    return kept[0] if kept else bare_word(piece)


def _spelt_out(text: str, language: str) -> str:
    def spelt(number: re.Match[str]) -> str:
        digits, purpose = number[1], FormatPurpose.CARDINAL
        if language == "en" and number[2]:
            purpose = FormatPurpose.ORDINAL
        elif language == "en" and re.fullmatch(r"19\d\d", digits):
            purpose = FormatPurpose.YEAR
        parts = [digits] if len(digits) <= LONGEST_NUMBER else list(digits)
        said = (_speller(language).format_number(int(part), purpose).text for part in parts)
        return " " + " ".join(said).replace("-", " ").replace("\N{SOFT HYPHEN}", "") + " "

    text = re.sub(r"(?<=\d)[:.]00\b|(?<=\d),(?=\d{3}\b)", "", text)  # 7:00 and 1,000
    if language == "en":
        text = re.sub(r"\$(\d+)", r"\1 dollars", text).replace("%", " percent")
    return NUMBER.sub(spelt, text)


@cache
def _speller(language: str) -> RbnfEngine:
    return RbnfEngine.for_language(language)
