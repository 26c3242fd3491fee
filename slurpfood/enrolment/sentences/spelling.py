"""The letters of a text: what is left once everything that cannot be heard is taken out."""

import functools
import re
import unicodedata

from hassil.util import fold_case
from opencc import OpenCC

from slurpfood_prep.words import UNSPACED

NUMBER_START, POINT = "#", "."
# Letters that writers swap freely, and marks that most leave out: Arabic and Hebrew vowels.
SAME_LETTERS = str.maketrans("أإآٱىیکةё−–٫,", "ااااييكهе--..", "ʼ")
OPTIONAL_MARK = re.compile("[\u0591-\u05bd\u05bf-\u05c7\u0640\u064b-\u065f\u0670\ufe00-\ufe0f]")
HEARD_SIGNS = "%&.-"  # Unicode calls them punctuation
# A number, with the decimal point or the minus sign before it; or else a silent character.
NUMBER_OR_SILENT = re.compile(rf"((?<=\d)\.|(?<![^ .{UNSPACED}])-)?(\d+)|[ .-]")


def letters(text: str) -> str:
    """A text without case, spaces or punctuation, and with the start of each number marked.

    The letters of a text always begin with those of its beginning, so a search can extend them.

    >>> letters(" A 12-ounce Latte,"), letters("to -2,5 %"), letters("at 7:30")
    ('a#12ouncelatte', 'to-#2.#5%', 'at#7#30')
    """
    return NUMBER_OR_SILENT.sub(_marked, "".join(map(_folded, text)))


@functools.cache
def letters_begun_by(lead: bytes) -> frozenset[str]:
    """The first letter of each character whose UTF-8 starts so, or "" for a silent one.

    Whisper writes rare characters a byte at a time.

    >>> "ж" in letters_begun_by("Ж".encode()[:1])
    True
    """
    if lead[0] >= 0xF0:  # emoji and ancient scripts
        return frozenset()
    spellings = [lead]
    for _ in range((3 if lead[0] >= 0xE0 else 2) - len(lead)):
        spellings = [start + bytes([byte]) for start in spellings for byte in range(0x80, 0xC0)]
    characters = (spelling.decode(errors="ignore") for spelling in spellings)
    return frozenset(letters(one)[:1] for one in characters if one and one.isprintable())


def _marked(match: re.Match[str]) -> str:
    return f"{match[1] or ''}{NUMBER_START}{match[2]}" if match[2] else ""


@functools.cache
def _folded(character: str) -> str:
    if character.isdecimal():
        return str(int(character))
    plain = fold_case(unicodedata.normalize("NFKC", character)).translate(SAME_LETTERS)
    if unicodedata.name(character, "").startswith("CJK"):  # Whisper writes either script
        plain = _to_simplified().convert(plain)
    return "".join(
        one if one in HEARD_SIGNS or unicodedata.category(one)[0] in "LMNS" else " "
        for one in OPTIONAL_MARK.sub("", plain)
    )


@functools.cache
def _to_simplified() -> OpenCC:
    return OpenCC("t2s")
