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

RESAMPLES = 2000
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
    both = _numbered(np.stack([np.asarray(labels), np.asarray(predictions)]))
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
        members = _numbered(np.asarray(groups))
        members = members.reshape(len(members), -1)
        self.group_count = int(members.max()) + 1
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
            partners = np.where(self._is_pair[:, None], self._weights[second], 1)
            self._weights = self._weights[first] * partners

    def measure(self, terms: Sequence[ArrayLike]) -> tuple[float, float, float]:
        """The sum of the terms' means, its variance, and Student's quantile for that variance."""
        from scipy.special import stdtrit  # slow to import

        by_seed = [np.atleast_2d(np.asarray(term, float)) for term in terms]
        rows = np.sum([term.mean(axis=0) for term in by_seed], axis=0)
        if self.group_count < 2:
            return float(rows.mean()), math.inf, math.inf
        parts = [(float(self._variances(rows[None])[0]), self.group_count - 1)]
        parts += [(self._seed_variance(term), len(term) - 1) for term in by_seed if len(term) > 1]
        variance = sum(part for part, _ in parts)
        if variance < ROUNDING_NOISE * np.mean(rows**2) or variance == 0:
            return float(rows.mean()), 0.0, NORMAL_QUANTILE
        freedom = 1 / sum((part / variance) ** 2 / count for part, count in parts)  # Satterthwaite
        return float(rows.mean()), variance, float(stdtrit(freedom, 0.975))

    def _seed_variance(self, term: np.ndarray) -> float:
        """What the seeds add, less their row-by-row disagreement, which resampling has seen."""
        seeds = len(term)
        between = term.mean(axis=1).var(ddof=1)
        disagreement = self._variances(term - term.mean(axis=0)).sum() / (seeds - 1)
        return max(float(between - disagreement), 0.0) / seeds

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
    for resample in draws:
        resample[:] = np.bincount(random.integers(0, group_count, group_count), None, group_count)
    return draws.T


def _numbered(names: np.ndarray) -> np.ndarray:
    """Replace each name by its rank, so that the order of the rows changes nothing."""
    flat = names.ravel().tolist()
    rank = {name: number for number, name in enumerate(sorted(set(flat)))}
    return np.array([rank[name] for name in flat]).reshape(names.shape)
