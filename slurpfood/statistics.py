"""Scores with 95% intervals that treat the recordings of one sentence as one observation.

Every function takes `values` as [rows], or as [seeds, rows] when several runs answered the same
rows, and `groups` as one name a row (a sentence, a speaker), or two for a pair of recordings.
The jackknife leaves out each group in turn; the spread between seeds is added to what it finds.

The rows of a group may be mere copies, so they never prove more than one of them would. With
`distinct_rows` they are known to be separate trials, as a speaker's recordings are.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import ArrayLike

NO_ANSWER = ""  # the prediction for a recording that could not be heard
NORMAL_QUANTILE = 1.959964
ROUNDING_NOISE = 1e-14
CALIBRATION_BINS = 15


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

    No answer is a miss, and no class of its own.

    >>> round(macro_f1(["on", "on", "off"], ["on", "off", "off"]), 3)
    0.667
    """
    names = np.stack([np.asarray(labels), np.asarray(predictions)])
    both = numbered(names)
    occurrences = np.bincount(both.ravel())
    hits = np.bincount(both[0][both[0] == both[1]], minlength=len(occurrences))
    classes = np.union1d(both[0], both[1][names[1].astype(object) != NO_ANSWER])
    return float(np.mean(2 * hits[classes] / occurrences[classes]))


def calibration_error(correct: ArrayLike, confidences: ArrayLike) -> float | None:
    """The expected calibration error (Guo et al. 2017), over the rows that have a confidence.

    That is how far confidence is from accuracy within bins of equal width, weighted by their rows.

    >>> round(calibration_error([True, False, True], [0.9, 0.9, math.nan]), 3)
    0.4
    """
    stated = np.asarray(confidences, float)
    has_one = np.isfinite(stated)
    if not has_one.any():
        return None
    stated, right = stated[has_one], np.asarray(correct, float)[has_one]
    bins = np.ceil(stated * CALIBRATION_BINS).clip(1, CALIBRATION_BINS).astype(int)
    return float(np.abs(np.bincount(bins, right - stated)).sum() / len(stated))


def accuracy_interval(
    correct: ArrayLike, groups: ArrayLike, *, distinct_rows: bool = False
) -> Estimate:
    """The share of true values, in Wilson's interval for the sample's effective size.

    >>> [round(x, 2) for x in accuracy_interval([True] * 20, groups=list(range(10)) * 2)]
    [1.0, 0.72, 1.0]
    >>> round(accuracy_interval([True] * 280, list("abcd") * 70, distinct_rows=True).low, 2)
    0.97
    """
    jackknife = _Jackknife(groups, distinct_rows)
    share, variance, quantile = jackknife.measure([correct])
    if jackknife.group_count < 2:
        return Estimate(share, 0.0, 1.0)
    size = share * (1 - share) / variance if variance else jackknife.trials
    centre = (share * size + quantile**2 / 2) / (size + quantile**2)
    margin = quantile * math.sqrt(share * (1 - share) * size + quantile**2 / 4)
    margin /= size + quantile**2
    # A sample can always have missed a few groups that would go wholly the other way.
    missed = jackknife.missable_share()
    low = min(centre - margin, share * (1 - missed))
    high = max(centre + margin, share + (1 - share) * missed)
    return Estimate(share, max(low, 0.0), min(high, 1.0))


def mean_interval(values: ArrayLike, groups: ArrayLike) -> Estimate:
    """The mean of shares, or of any values."""
    return sum_interval([values], groups, limits=(0, 1))


def f1_interval(values: ArrayLike, groups: ArrayLike) -> Estimate:
    """The mean of the rows' parts in an F1, which lies from 0 to 1 though they need not."""
    f1, low, high = mean_interval(values, groups)
    return Estimate(f1, max(low, 0.0), min(high, 1.0))


def difference_interval(
    first: ArrayLike, second: ArrayLike, groups: ArrayLike, *, distinct_rows: bool = False
) -> Estimate:
    """How far `first` is above `second`: two systems on the same rows, each with its seeds.

    >>> [round(x, 3) for x in difference_interval([True] * 80, [True] * 80, range(80))]
    [0.0, -0.034, 0.034]
    """
    return sum_interval([first, -np.asarray(second, float)], groups, distinct_rows=distinct_rows)


def sum_interval(
    terms: Sequence[ArrayLike],
    groups: ArrayLike,
    *,
    limits: tuple[float, float] = (-1, 1),
    distinct_rows: bool = False,
) -> Estimate:
    """The sum of several means over the same rows, each term from runs of its own.

    Rows that agree show no spread, though others might. So one trial is imagined at each of the
    `limits` of a row's sum (Bonett and Price 2012). Values beyond the limits are taken to have
    none, and their interval is unbounded if they show no spread.
    """
    jackknife = _Jackknife(groups, distinct_rows)
    total, variance, quantile = jackknife.measure(terms)
    rows, (lowest, highest) = _row_sums(terms), limits
    if rows.min() < lowest - ROUNDING_NOISE or rows.max() > highest + ROUNDING_NOISE:
        margin = quantile * math.sqrt(variance) if variance else math.inf
        return Estimate(total, total - margin, total + margin)
    trials = jackknife.trials
    centre = (trials * total + lowest + highest) / (trials + 2)
    squares = trials**2 * variance + trials * (total - centre) ** 2
    squares += (lowest - centre) ** 2 + (highest - centre) ** 2
    margin = quantile * math.sqrt(squares) / (trials + 2)
    low, high = max(centre - margin, lowest), min(centre + margin, highest)
    return Estimate(total, float(min(low, total)), float(max(high, total)))


class _Jackknife:
    """How far a mean moves when each group is left out. A pair leaves with either member."""

    def __init__(self, groups: ArrayLike, distinct_rows: bool) -> None:
        members = numbered(np.asarray(groups))
        members = members.reshape(len(members), -1)
        self.group_count, self._distinct_rows = int(members.max()) + 1, distinct_rows
        self.trials = len(members) if distinct_rows else self.group_count
        # A few large groups carry most of the variance, and leave it less well known.
        influence = np.bincount(members.ravel()).astype(float) ** 2
        self._freedom = max(influence.sum() ** 2 / (influence**2).sum() - 1, 1)
        # A cell is all the rows with the same members: they leave together.
        cells, self._cell_of_row, sizes = np.unique(
            members.min(axis=1) * self.group_count + members.max(axis=1),
            return_inverse=True,
            return_counts=True,
        )
        self._first, self._second = np.divmod(cells, self.group_count)
        self._is_pair = self._first != self._second
        self._rows_left = np.maximum(len(members) - self._by_group(sizes), 1)

    def measure(self, terms: Sequence[ArrayLike]) -> tuple[float, float, float]:
        """The sum of the terms' means, its variance, and Student's quantile for that variance."""
        rows = _row_sums(terms)
        if self.group_count < 2:
            return float(rows.mean()), math.inf, math.inf
        variance = self._variance(rows)
        doubt = variance**2 / self._freedom  # Satterthwaite's denominator
        for term in map(_by_seed, terms):
            if (seeds := len(term)) > 1:
                between = term.mean(axis=1).var(ddof=1) / seeds
                # Seeds also disagree row by row, and the jackknife has counted that already.
                counted = np.mean(list(map(self._variance, term - term.mean(axis=0)))) / (seeds - 1)
                added = max(float(between - counted), 0.0)
                variance += added
                # With two seeds, added**2 covers too seldom and between**2 too often.
                doubt += added * between / (seeds - 1)
        if variance <= ROUNDING_NOISE * np.mean(rows**2):
            variance, quantile = 0.0, NORMAL_QUANTILE
        else:
            quantile = _student(variance**2 / doubt)
        # A few groups can be alike by chance, which makes them no surer than their rows.
        by_row = float(rows.var()) / len(rows) if self._distinct_rows and np.ptp(rows) else 0.0
        if NORMAL_QUANTILE**2 * by_row > quantile**2 * variance:
            variance, quantile = by_row, NORMAL_QUANTILE
        return float(rows.mean()), variance, quantile

    def missable_share(self) -> float:
        """Wilson's bound on the share of trials with an outcome that none of these had."""
        quantile = _student(self._freedom) if self._distinct_rows else NORMAL_QUANTILE
        return quantile**2 / (self.trials + quantile**2)

    def _variance(self, rows: np.ndarray) -> float:
        totals = np.bincount(self._cell_of_row, rows - rows.mean())
        moves = self._by_group(totals) / self._rows_left
        variance = (moves**2).sum() * (self.group_count - 1) / self.group_count
        # A pair's own noise has been counted with each of its members, and once is right.
        own_noise = ((totals[self._is_pair] / len(rows)) ** 2).sum()
        return float(max(variance - own_noise, own_noise))

    def _by_group(self, of_cells: np.ndarray) -> np.ndarray:
        """The sum over the cells that each group is a member of."""
        as_first = np.bincount(self._first, of_cells, self.group_count)
        return as_first + np.bincount(self._second, of_cells * self._is_pair, self.group_count)


def _by_seed(term: ArrayLike) -> np.ndarray:
    return np.atleast_2d(np.asarray(term, float))


def _row_sums(terms: Sequence[ArrayLike]) -> np.ndarray:
    return np.sum([_by_seed(term).mean(axis=0) for term in terms], axis=0)


def _student(freedom: float) -> float:
    from scipy.special import stdtrit  # slow to import

    return float(stdtrit(max(freedom, 1), 0.975))


def numbered(names: np.ndarray) -> np.ndarray:
    """Replace each name by its rank, so that the order of the rows changes nothing."""
    flat = names.ravel().tolist()
    rank = {name: number for number, name in enumerate(sorted(set(flat)))}
    return np.array([rank[name] for name in flat]).reshape(names.shape)
