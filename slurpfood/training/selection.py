"""A dev set that shows the shift: whole intents, or speakers, that training never meets."""

import math

import numpy as np
import pandas as pd

from slurpfood_prep.errors import InputError
from slurpfood_prep.manifest import members
from slurpfood_prep.sentences import sentence_groups
from slurpfood_prep.splits import Split

HELD_OUT_SHARE = 0.25
LEAST_SHARE_KEPT = 1 / 3  # of the rows of each class


def hold_out(split: Split, column: str, target: str, seed: int) -> Split:
    """Deal train and dev again, so that dev holds a quarter of the values of `column`, whole.

    Every class of `target` stays in training. Test sets are untouched.

    Examples
    --------
    >>> rows = pd.DataFrame({"wav": list("abcd"), "speaker": list("xxyy"), "intent": list("pqpq")})
    >>> dealt = hold_out({"train": rows[:3], "dev": rows[3:]}, "speaker", "intent", seed=0)
    >>> dealt["train"]["speaker"].tolist(), dealt["dev"]["speaker"].tolist()
    (['y', 'y'], ['x', 'x'])
    """
    rows = pd.concat([split["train"], split["dev"]], ignore_index=True)
    if column not in rows or not (values := members(rows, column).fillna("")).ne("").all():
        raise InputError(f"hold_out needs a {column} in every row of train.csv and dev.csv")
    held = _held_rows(rows[target.split("+")], values, np.random.default_rng(seed))
    if not held.any():
        raise InputError(f"No {column} can be held out and leave enough of each {target} to train")
    # A sentence that another speaker says in training would reward learning it by heart.
    sentences = sentence_groups(rows.fillna(""))
    unheard = held & ~sentences.isin(sentences[~held])
    dev = rows[unheard if unheard.any() else held]
    return split | {"train": rows[~held].reset_index(drop=True), "dev": dev.reset_index(drop=True)}


def _held_rows(labels: pd.DataFrame, values: pd.Series, random: np.random.Generator) -> pd.Series:
    groups = values.groupby(values).groups
    wanted = math.ceil(HELD_OUT_SHARE * len(groups))
    held = pd.Series(False, index=labels.index)
    for value in random.permutation(sorted(groups)):
        widened = held | labels.index.isin(groups[value])
        kept = min((~widened).groupby(labels[column]).mean().min() for column in labels)
        if wanted and kept >= LEAST_SHARE_KEPT:
            held, wanted = widened, wanted - 1
    return held
