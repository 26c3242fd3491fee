"""Speaker splits: the test is spoken by people whom training never hears."""

import math
from collections.abc import Collection

import numpy as np
import pandas as pd

from slurpfood_prep.errors import InputError
from slurpfood_prep.splits import Split
from slurpfood_prep.splits.sampling import around_test, partition, spread, swap_in

HELD_OUT_SHARE = 0.25  # of speakers
TEST_SHARE = 0.4  # of their sentences; the control trains on the others


def choose_speakers(table: pd.DataFrame, random: np.random.Generator) -> list[str]:
    speakers = sorted(table["speaker"].unique())
    if len(speakers) < 2:
        raise InputError(f"a speaker split needs two speakers, and there is only {speakers[0]!r}")
    return random.permutation(speakers)[: math.ceil(HELD_OUT_SHARE * len(speakers))].tolist()


def hold_out(
    table: pd.DataFrame, groups: pd.Series, speakers: Collection[str], random: np.random.Generator
) -> tuple[Split, Split]:
    """The split that keeps `speakers` for the test, and a control of equal size that hears them."""
    held = table["speaker"].isin(speakers)
    test = partition(table[held], groups[held], random, TEST_SHARE)["test"]
    shifted, control = {}, {}
    for name, part in around_test(table, groups, test, random).items():
        rows = spread(part, ["intent", "speaker"], random)
        is_new = rows["speaker"].isin(speakers)
        shifted[name] = rows[~is_new].sort_index()
        control[name] = swap_in(rows[~is_new], rows[is_new], "intent").sort_index()
    return shifted | {"test": test}, control | {"test": test}
