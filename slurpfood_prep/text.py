"""The one text normaliser: what two texts may differ in, and still be the same.

Each function forgives what its purpose allows. A sentence encoder needs "what's" kept whole, a leak
check must match it with "whats", and two labels may differ in nothing but a mark.
"""

import re
import unicodedata

APOSTROPHE = re.compile(r"[\u2018\u2019\u02bc\ua78c]")
VARIATION_SELECTOR = re.compile(r"[\ufe00-\ufe0f]")
FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}
UNHEARD = re.compile(r"""[.,;:!?¡¿"'‘’“”„«»()\[\]…。，！？、।؟،]""")
AROUND_A_WORD = ".,;:!?…\"'“”‘’«»()[]-–— "  # inside one, a stop may be "dot"


def as_spoken(text: str) -> str:
    """For a model to read: without case and punctuation, in which recognisers differ.

    >>> as_spoken(" What's on the to-do list, Olly?")
    "what's on the to do list olly"
    """
    text = lower_case(unicodedata.normalize("NFKC", text))
    return _single_spaced("".join(" " if c != "'" and _kind(c) == "P" else c for c in text))


def bare_word(word: str) -> str:
    """In lower case, without the punctuation around it.

    >>> bare_word("(Jo@x.com),")
    'jo@x.com'
    """
    return lower_case(word.strip(AROUND_A_WORD))


def sentence_key(text: str) -> str:
    """Equal for transcripts whose differences cannot be heard.

    >>> sentence_key("What's  on, today?")
    'whats on today'
    """
    return _single_spaced(UNHEARD.sub("", text).replace("-", " ").casefold())


def spelling_key(label: str) -> str:
    """Equal for labels that look the same, but for case and a final stop.

    >>> spelling_key("Turn  on.")
    'turn on'
    """
    if not label.isascii():
        seen = "".join(letter for letter in label if unicodedata.category(letter) != "Cf")
        label = unicodedata.normalize("NFC", VARIATION_SELECTOR.sub("", seen))
        label = APOSTROPHE.sub("'", label.translate(FULL_WIDTH))
    return _single_spaced(label.casefold().rstrip(". "))


def letters_key(text: str) -> str:
    """Equal for texts that differ only in case, punctuation and spaces.

    >>> letters_key("Alarm set.") == letters_key("alarm_set")
    True
    """
    folded = unicodedata.normalize("NFKC", text).casefold()
    return "".join(c for c in folded if _kind(c) not in "PZC")


def lower_case(text: str) -> str:
    """With curly apostrophes made straight, too."""
    return text.lower().replace("’", "'")


def _single_spaced(text: str) -> str:
    return " ".join(text.split())


def _kind(character: str) -> str:
    """Unicode's major category: P for punctuation, Z for spaces, C for what is never seen."""
    return unicodedata.category(character)[0]
