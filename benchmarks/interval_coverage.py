"""How often the 95% intervals hold the truth, on seeded data that is clustered like SLURP's.

    python benchmarks/interval_coverage.py [TRIALS]

An answer is right when the system's skill, plus normal terms for the sentence, the seed and the
recording, is above zero. The true accuracy is thus known exactly.
"""

import sys
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator
from scipy.special import ndtri

from slurpfood.statistics import Estimate, accuracy_interval, difference_interval

SENTENCES = 789  # as in the OOV test set
# How many recordings SLURP's test sentences have. Those past 12 are pooled in three sizes.
SIZES = np.array([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 16, 27, 49])
SENTENCES_OF_SIZE = np.array([292, 838, 315, 550, 230, 270, 98, 123, 58, 48, 29, 31, 63, 25, 4])
SENTENCE_SHARE = 0.7  # of the variance; a third of it is peculiar to each run
SEED_SPREAD = 0.03  # about one point of accuracy between seeds
SPEAKER_SHARE = 0.05

Trial = Callable[[Generator], tuple[float, Estimate]]


def recordings(random: Generator) -> np.ndarray:
    """The sentence of each recording in a new test set, as [rows, 1]."""
    sizes = random.choice(SIZES, SENTENCES, p=SENTENCES_OF_SIZE / SENTENCES_OF_SIZE.sum())
    return np.repeat(np.arange(SENTENCES), sizes)[:, None]


def pairs(random: Generator) -> np.ndarray:
    """3,500 pairs as in the double-action test: 35 crossings of ten sentences with ten."""
    crossings = []
    for _ in range(35):
        pools = [15 * i + random.choice(15, 10, False) for i in random.choice(36, 2, False)]
        crossings.append(np.stack(np.meshgrid(*pools), axis=-1).reshape(-1, 2))
    return np.concatenate(crossings)


def answers(
    random: Generator, rows: np.ndarray, ease: np.ndarray, accuracy: float, seeds: int
) -> np.ndarray:
    """Which rows each run gets right. A single run stands for itself, with no seed term."""
    seed_spread = SEED_SPREAD if seeds > 1 else 0.0
    sentences = np.sqrt(2 / 3) * ease + np.sqrt(1 / 3) * random.normal(size=(seeds, len(ease)))
    margin = (
        np.sqrt(SENTENCE_SHARE / rows.shape[1]) * sentences[:, rows].sum(axis=-1)
        + np.sqrt(1 - SENTENCE_SHARE - seed_spread**2) * random.normal(size=(seeds, len(rows)))
        + seed_spread * random.normal(size=(seeds, 1))
    )
    return ndtri(accuracy) + margin > 0


def accuracy_trial(
    random: Generator,
    accuracy: float,
    seeds: int,
    test_set: Callable[[Generator], np.ndarray] = recordings,
    clustered: bool = True,
) -> tuple[float, Estimate]:
    rows = test_set(random)
    correct = answers(random, rows, random.normal(size=SENTENCES), accuracy, seeds)
    return accuracy, accuracy_interval(correct, rows if clustered else np.arange(len(rows)))


def difference_trial(
    random: Generator,
    first: float,
    second: float,
    seeds: int,
    test_set: Callable[[Generator], np.ndarray] = recordings,
) -> tuple[float, Estimate]:
    rows, ease = test_set(random), random.normal(size=SENTENCES)
    systems = [answers(random, rows, ease, accuracy, seeds) for accuracy in (first, second)]
    return first - second, difference_interval(systems[0], systems[1], rows)


def rare_difference_trial(random: Generator, share: float) -> tuple[float, Estimate]:
    """On 80 sentences, one system mends a small share of the other's answers."""
    ease = random.random(80)
    return share, difference_interval(ease < 0.7 + share, ease < 0.7, np.arange(80))


def k_shot_answers(random: Generator, accuracy: float, ease: np.ndarray) -> np.ndarray:
    """Ten draws' right answers, as [draws, clips], from the ease of each clip's speaker."""
    margin = (
        np.sqrt(SPEAKER_SHARE) * ease
        + np.sqrt(0.02) * random.normal(size=(10, 1))  # the draw of training recordings
        + np.sqrt(0.98 - SPEAKER_SHARE) * random.normal(size=(10, len(ease)))
    )
    return ndtri(accuracy) + margin > 0


def k_shot_trial(
    random: Generator, accuracy: float, speakers: int, rival: float | None = None
) -> tuple[float, Estimate]:
    speaker = np.repeat(np.arange(speakers), 70)
    ease = random.normal(size=speakers)[speaker]
    correct = k_shot_answers(random, accuracy, ease)
    if rival is None:
        return accuracy, accuracy_interval(correct, speaker, distinct_rows=True)
    rivals = k_shot_answers(random, rival, ease)
    return accuracy - rival, difference_interval(correct, rivals, speaker, distinct_rows=True)


TRIALS: dict[str, Trial] = {
    "Accuracy of 55%, one run": partial(accuracy_trial, accuracy=0.55, seeds=1),
    "Accuracy of 97%, one run": partial(accuracy_trial, accuracy=0.97, seeds=1),
    "Accuracy of 55%, two seeds": partial(accuracy_trial, accuracy=0.55, seeds=2),
    "Accuracy of 85%, five seeds": partial(accuracy_trial, accuracy=0.85, seeds=5),
    "Gap of 30 points, two seeds": partial(difference_trial, first=0.85, second=0.55, seeds=2),
    "Equal systems, two seeds": partial(difference_trial, first=0.55, second=0.55, seeds=2),
    "Equal systems, five seeds": partial(difference_trial, first=0.55, second=0.55, seeds=5),
    "80 rows, 2 points apart": partial(rare_difference_trial, share=0.02),
    "80 rows, 5 points apart": partial(rare_difference_trial, share=0.05),
    "Pairs, two seeds": partial(accuracy_trial, accuracy=0.85, seeds=2, test_set=pairs),
    "Pairs, equal systems": partial(
        difference_trial, first=0.85, second=0.85, seeds=2, test_set=pairs
    ),
    "k-shot, four test speakers": partial(k_shot_trial, accuracy=0.8, speakers=4),
    "k-shot, ten test speakers": partial(k_shot_trial, accuracy=0.8, speakers=10),
    "k-shot, accuracy of 99.5%": partial(k_shot_trial, accuracy=0.995, speakers=4),
    "k-shot, 10 points apart": partial(k_shot_trial, accuracy=0.8, speakers=4, rival=0.7),
    "For contrast: resampling rows": partial(
        accuracy_trial, accuracy=0.55, seeds=1, clustered=False
    ),
}


def coverage(trial: Trial, count: int) -> float:
    random = np.random.default_rng(1234)
    outcomes = (trial(random) for _ in range(count))
    return sum(found.low <= truth <= found.high for truth, found in outcomes) / count


if __name__ == "__main__":
    trial_count = int(sys.argv[1]) if len(sys.argv) > 1 else 2000
    for name, trial in TRIALS.items():
        print(f"{name:32}{coverage(trial, trial_count):.1%}", flush=True)
