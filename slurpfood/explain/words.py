"""A transcript's words, and the stretches of a recording that get a score."""

import math
from itertools import pairwise
from typing import NamedTuple

from slurpfood_prep.text import bare_word

WINDOW_SECONDS = 0.25
WILDCARD_NOTE = "aligned by a wildcard"
OCCLUDED_NOTE = "occluded, as gradients would mislead"


class Span(NamedTuple):
    """A word or, if `word` is empty, a window of time. `note` says what made it a special case."""

    word: str
    start: float
    end: float
    note: str = ""


def written_words(transcript: str) -> list[str]:
    """Divided at spaces, but punctuation that stands alone stays with its neighbour.

    >>> written_words("- mail jo@x.com at 7:30 p.m. , please")
    ['- mail', 'jo@x.com', 'at', '7:30', 'p.m. ,', 'please']
    """
    words: list[str] = []
    for token in transcript.split():
        if words and not (bare_word(token) and bare_word(words[-1])):
            words[-1] += f" {token}"
        else:
            words.append(token)
    return [word for word in words if bare_word(word)]


def windows(seconds: float, note: str) -> list[Span]:
    """Equal stretches that cover a recording, for when there are no words to score."""
    count = math.ceil(seconds / WINDOW_SECONDS)
    edges = [seconds * index / count for index in range(count + 1)]
    return [Span("", start, end, note) for start, end in pairwise(edges)]
