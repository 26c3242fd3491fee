"""Scores with 95% intervals that treat the recordings of one sentence as one observation.

Every function takes `values` as [rows], or as [seeds, rows] when several runs answered the same
rows, and `groups` as one name a row (a sentence, a speaker), or two for a pair of recordings.
The bootstrap resamples the groups; the spread between seeds is added to what it finds.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import ArrayLike

RESAMPLES = 1000
NORMAL_QUANTILE = 1.959964
ROUNDING_NOISE = 1e-14


class Estimate(NamedTuple):
    """A value and its 95% interval."""

    value: float
    low: float
    high: float


def score(manifest: pd.DataFrame, labels: ArrayLike, predictions: ArrayLike) -> dict[str, Any]:
    """Score one run's predictions, given in the order of the manifest's rows.

    Accuracy is also the micro F1, as every row has one label.
    """
    correct = np.asarray(labels) == np.asarray(predictions)
    accuracy = accuracy_interval(correct, sentences_of(manifest))
    return {
        "accuracy": accuracy.value,
        "ci95": [accuracy.low, accuracy.high],
        "macro_f1": macro_f1(labels, predictions),
        "n": len(correct),
    }


def sentences_of(manifest: pd.DataFrame) -> np.ndarray:
    """Name the sentence of each row's first and second recording, as [rows, 2].

    A sentence is known by its `sentence_id`, else its `transcript`, else its recording. A row
    with one recording names its sentence twice.
    """

    def names(suffix: str, otherwise: np.ndarray) -> np.ndarray:
        for column in ("wav", "transcript", "sentence_id"):
            if column + suffix in manifest:
                cells = manifest[column + suffix].fillna("").astype(str).to_numpy(object)
                otherwise = np.where(cells == "", otherwise, column + " " + cells)
        return otherwise

    first = names("", manifest["ID"].astype(str).to_numpy(object))
    return np.stack([first, names("_2", first)], axis=1)


def macro_f1(labels: ArrayLike, predictions: ArrayLike) -> float:
    """The mean F1 of the classes that are either true or predicted, as in scikit-learn.

    >>> round(macro_f1(["on", "on", "off"], ["on", "off", "off"]), 3)
    0.667
    """
    both = numbered(np.stack([np.asarray(labels), np.asarray(predictions)]))
    occurrences = np.bincount(both.ravel())
    hits = np.bincount(both[0][both[0] == both[1]], minlength=len(occurrences))
    return float(np.mean(2 * hits / occurrences))


def accuracy_interval(correct: ArrayLike, groups: ArrayLike) -> Estimate:
    """The share of true values, in Wilson's interval for the sample's effective size.

    >>> [round(x, 2) for x in accuracy_interval([True] * 20, groups=list(range(10)) * 2)]
    [1.0, 0.72, 1.0]
    """
    bootstrap = _Bootstrap(groups)
    share, variance, quantile = bootstrap.measure([correct])
    if bootstrap.group_count < 2:
        return Estimate(share, 0.0, 1.0)
    if variance > 0:
        size = share * (1 - share) / variance
    else:  # groups that all agree prove no more than one recording of each would
        size, quantile = bootstrap.group_count, NORMAL_QUANTILE
    centre = (share * size + quantile**2 / 2) / (size + quantile**2)
    margin = quantile * math.sqrt(share * (1 - share) * size + quantile**2 / 4)
    margin /= size + quantile**2
    low, high = max(centre - margin, 0.0), min(centre + margin, 1.0)
    return Estimate(share, min(low, share), max(high, share))


def mean_interval(values: ArrayLike, groups: ArrayLike) -> Estimate:
    """The mean of any values. With a single group, the interval is unbounded."""
    return sum_interval([values], groups)


def difference_interval(first: ArrayLike, second: ArrayLike, groups: ArrayLike) -> Estimate:
    """How far `first` is above `second`: two systems on the same rows, each with its seeds."""
    return sum_interval([first, -np.asarray(second, float)], groups)


def sum_interval(terms: Sequence[ArrayLike], groups: ArrayLike) -> Estimate:
    """The sum of several means over the same rows, each term from runs of its own."""
    bootstrap = _Bootstrap(groups)
    total, variance, quantile = bootstrap.measure(terms)
    margin = quantile * math.sqrt(variance) if bootstrap.group_count > 1 else math.inf
    return Estimate(total, total - margin, total + margin)


class _Bootstrap:
    """Resamples of the groups. A pair counts as often as the product of its members' draws."""

    def __init__(self, groups: ArrayLike) -> None:
        members = numbered(np.asarray(groups))
        members = members.reshape(len(members), -1)
        self.group_count = int(members.max()) + 1
        # A few large groups carry most of the variance, and leave it less well known.
        influence = np.bincount(members.ravel()).astype(float) ** 2
        self._freedom = max(influence.sum() ** 2 / (influence**2).sum() - 1, 1)
        # A cell is all the rows with the same members: they are drawn together.
        cells, self._cell_of_row, self._sizes = np.unique(
            members.min(axis=1) * self.group_count + members.max(axis=1),
            return_inverse=True,
            return_counts=True,
        )
        first, second = np.divmod(cells, self.group_count)
        self._is_pair = first != second
        self._weights = _draws(self.group_count)
        if self._is_pair.any():
            partners = self._weights[second]
            partners[~self._is_pair] = 1
            self._weights = np.multiply(partners, self._weights[first], out=partners)

    def measure(self, terms: Sequence[ArrayLike]) -> tuple[float, float, float]:
        """The sum of the terms' means, its variance, and Student's quantile for that variance."""
        from scipy.special import stdtrit  # slow to import

        by_seed = [np.atleast_2d(np.asarray(term, float)) for term in terms]
        rows = np.sum([term.mean(axis=0) for term in by_seed], axis=0)
        if self.group_count < 2:
            return float(rows.mean()), math.inf, math.inf
        variance = float(self._variances(rows[None])[0])
        doubt = variance**2 / self._freedom  # Satterthwaite's denominator
        for term in by_seed:
            if (seeds := len(term)) > 1:
                between = term.mean(axis=1).var(ddof=1) / seeds
                # Seeds also disagree row by row, and resampling has counted that already.
                counted = self._variances(term - term.mean(axis=0)).mean() / (seeds - 1)
                added = max(float(between - counted), 0.0)
                variance += added
                # With two seeds, added**2 covers too seldom and between**2 too often.
                doubt += added * between / (seeds - 1)
        if variance <= ROUNDING_NOISE * np.mean(rows**2):
            return float(rows.mean()), 0.0, NORMAL_QUANTILE
        return float(rows.mean()), variance, float(stdtrit(max(variance**2 / doubt, 1), 0.975))

    def _variances(self, series: np.ndarray) -> np.ndarray:
        """The variance over resamples of the mean of each of [series, rows]."""
        totals = np.stack([np.bincount(self._cell_of_row, one - one.mean()) for one in series])
        shares = np.vstack([totals, self._sizes]) / self._sizes.sum()
        resampled = shares.astype(np.float32) @ self._weights
        resampled = resampled[:, resampled[-1] > 0].astype(float)
        variances = (resampled[:-1] / resampled[-1]).var(axis=1)
        # Products of draws count a pair's own noise three times (Owen 2007); once is right.
        own_noise = (shares[:-1, self._is_pair] ** 2).sum(axis=1)
        variances = np.maximum(variances - 2 * own_noise, own_noise)
        return variances * self.group_count / (self.group_count - 1)


@lru_cache(maxsize=16)
def _draws(group_count: int) -> np.ndarray:
    """How often each group is drawn in each resample, as [groups, resamples]."""
    random = np.random.default_rng(0)
    draws = np.empty((RESAMPLES, group_count), np.float32)
    for block in np.split(draws, 10):  # in blocks, to keep the 64-bit scratch arrays small
        picks = random.integers(0, group_count, block.shape)
        picks += group_count * np.arange(len(block))[:, None]
        block[:] = np.bincount(picks.ravel(), minlength=block.size).reshape(block.shape)
    return np.ascontiguousarray(draws.T)


def numbered(names: np.ndarray) -> np.ndarray:
    """Replace each name by its rank, so that the order of the rows changes nothing."""
    flat = names.ravel().tolist()
    rank = {name: number for number, name in enumerate(sorted(set(flat)))}
    return np.array([rank[name] for name in flat]).reshape(names.shape)
