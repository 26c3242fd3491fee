"""Length splits: every test sentence has more words than any in training."""

import numpy as np

from slurpfood_prep.errors import InputError
from slurpfood_prep.splits import Split
from slurpfood_prep.splits.sampling import answerable, by_sentence_at_random, swap_in
from slurpfood_prep.words import word_count

LONG_SHARE = 0.25  # of training's sentences, as nearly as their lengths allow


def hold_out_long(base: Split, random: np.random.Generator) -> tuple[Split, Split]:
    """The split that keeps long sentences for the test alone, and its control.

    The control swaps up to half of each intent's recordings for long ones.
    """
    words = {name: table["transcript"].map(word_count) for name, table in base.items()}
    most = _most_words(words["train"][~base["train"]["transcript"].duplicated()].to_numpy())
    short = {name: table[words[name] <= most] for name, table in base.items()}
    long = {name: table[words[name] > most] for name, table in base.items()}
    shifted = answerable(short | {"test": long["test"]}, "intent")
    control = {
        name: swap_in(
            by_sentence_at_random(shifted[name], random),
            by_sentence_at_random(long[name], random),
            "intent",
        ).sort_index()
        for name in ("train", "dev")
    }
    return shifted, control | {"test": shifted["test"]}


def _most_words(lengths: np.ndarray) -> int:
    """
    >>> _most_words(np.array([2, 2, 3, 3, 3, 3, 5, 9]))
    3
    """
    limits = np.unique(lengths)[:-1]
    if not len(limits):
        raise InputError("the training sentences all have as many words, so none is long")
    return min(limits.tolist(), key=lambda limit: abs((lengths > limit).mean() - LONG_SHARE))
