"""Training text made a little like a recogniser's output, which the tagger will have to read."""

from collections.abc import Iterable

import numpy as np

from slurpfood_prep.tagged import Span, Tagged

DELETION, INSERTION, SUBSTITUTION = range(3)
SHARES_OF_ERRORS = (0.35, 0.15, 0.5)


class Roughening:
    """Drops, adds or replaces each word outside an entity with probability `rate`.

    New words are drawn from the `sentences`' own, outside their entities.
    """

    def __init__(self, sentences: Iterable[Tagged], rate: float) -> None:
        self.rate = rate
        self.words = [
            sentence.words[place]
            for sentence in sentences
            if sentence.spans is not None
            for place in _outside(sentence)
        ]

    def __call__(self, sentence: Tagged, random: np.random.Generator) -> Tagged:
        pieces = [[word] for word in sentence.words]
        for place in _outside(sentence) if self.words else ():
            if random.random() < self.rate:
                new = self.words[random.integers(len(self.words))]
                error = random.choice(len(SHARES_OF_ERRORS), p=SHARES_OF_ERRORS)
                errors = {DELETION: [], INSERTION: [new, *pieces[place]], SUBSTITUTION: [new]}
                pieces[place] = errors[error]
        at = np.cumsum([0, *map(len, pieces)]).tolist()
        spans = sentence.spans and [Span(slot, at[a], at[b]) for slot, a, b in sentence.spans]
        return Tagged([word for piece in pieces for word in piece], spans)


def _outside(sentence: Tagged) -> list[int]:
    inside = {place for _, start, stop in sentence.spans or () for place in range(start, stop)}
    return [place for place in range(len(sentence.words)) if place not in inside]
