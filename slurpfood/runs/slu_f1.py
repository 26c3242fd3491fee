"""SLU-F1 (Bastianelli, Vanzo, Swietojanski and Rieser, EMNLP 2020): an F1 of entities.

Each predicted entity in turn takes the nearest true one of its type that is still free. That is a
true positive, and the distance between their fillers is added to both the false positives and the
false negatives. Entities left over are whole errors. This is counted once with the word error rate
as the distance and once with the share of characters that differ, and the counts are summed.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

import numpy as np
from rapidfuzz.distance import Levenshtein

from slurpfood_prep.entities import Entity, as_cell, entities_in
from slurpfood_prep.words import joined, tokenised, words_of

Distance = Callable[[str, str], float]


def as_scored(entities: Iterable[Entity]) -> str:
    """A cell in SLURP's form, which true entities are given and predicted ones must have.

    >>> as_scored([Entity("person", "Jo's,")])
    "[person : jo 's]"
    """
    return as_cell(
        Entity(slot, tokenised(joined(words_of(filler)) or filler)) for slot, filler in entities
    )


def slu_f1(true: Iterable[str], predicted: Iterable[str]) -> float:
    """Of cells of entities, row by row.

    >>> round(slu_f1(["[time : ten am] [date : today]"], ["[time : ten pm]"]), 3)
    0.545
    """
    values = row_values(true, predicted)
    return float(values.sum() / max(len(values), 1))


def row_values(true: Iterable[str], predicted: Iterable[str]) -> np.ndarray:
    """A value for each row, whose mean is the SLU-F1, and whose spread is that row's pull on it.

    F1 is a ratio of sums. Made linear, it takes the same intervals and paired tests as any mean.
    """
    counts = [_counts(*cells) for cells in zip(true, predicted, strict=True)]
    hits, errors = np.reshape(counts, (-1, 2)).T
    earned, possible = 2 * hits, 2 * hits + errors
    if not possible.any():
        return np.zeros(len(hits))
    f1 = earned.sum() / possible.sum()
    return f1 + (earned - f1 * possible) / possible.mean()


@lru_cache(maxsize=2**16)  # a sentence has many recordings, and a report many seeds
def _counts(true_cell: str, predicted_cell: str) -> tuple[float, float]:
    """True positives, and false positives and negatives together."""
    true, predicted = entities_in(as_scored(entities_in(true_cell))), entities_in(predicted_cell)
    by_word = _matched(true, predicted, _word_error_rate)
    by_character = _matched(true, predicted, Levenshtein.normalized_distance)
    hits = len(by_word) + len(by_character)
    left_over = 2 * (len(true) + len(predicted) - hits)
    return hits, left_over + 2 * sum(by_word + by_character)


def _matched(
    true: Sequence[Entity], predicted: Sequence[Entity], distance: Distance
) -> list[float]:
    """The distance of each predicted entity that finds a true one."""
    free, distances = list(true), []
    for slot, filler in predicted:
        rivals = [
            (distance(own.filler, filler), n)
            for n, own in enumerate(free)
            if own.type.lower() == slot.lower()
        ]
        if rivals:
            nearest, place = min(rivals)
            distances.append(nearest)
            del free[place]
    return distances


def _word_error_rate(true: str, predicted: str) -> float:
    return Levenshtein.distance(true.split(), predicted.split()) / max(len(true.split()), 1)
