"""Out-of-vocabulary splits: the test set holds intents that training never shows."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from slurpfood_prep.errors import InputError
from slurpfood_prep.splits import Split
from slurpfood_prep.splits.sampling import spread, swap_in

HELD_OUT_SHARE = 0.4  # the paper holds out 23 of 60 intents


def choose_intents(base: Split, random: np.random.Generator) -> list[str]:
    """Some intents of each scenario to hold out, always leaving it one to train on."""
    chosen, tested = [], set(base["test"]["intent"])
    for _, intents in base["train"].groupby("scenario")["intent"].unique().items():
        testable = random.permutation(sorted(set(intents) & tested))
        chosen += testable[: round(HELD_OUT_SHARE * len(intents))].tolist()
    if not chosen:
        raise InputError("an OOV split needs a scenario with two intents, of two sentences or more")
    return chosen


def hold_out(
    base: Split, intents: Collection[str], random: np.random.Generator | None = None
) -> tuple[Split, Split]:
    """The split that keeps `intents` for the test alone, and its control.

    The control swaps half of each scenario's recordings for held-out intents. With `random` it
    draws them evenly from every intent. Without, it takes them in file order, as the paper does.
    """
    held = {name: table["intent"].isin(intents) for name, table in base.items()}
    test = base["test"][held["test"]]
    shifted = {name: base[name][~held[name]] for name in ("train", "dev")}
    control = {}
    for name, known in shifted.items():
        new = base[name][held[name]]
        if random is None:
            control[name] = _swap_in_file_order(known, new)
        else:
            known, new = (spread(rows, ["intent"], random) for rows in (known, new))
            control[name] = swap_in(known, new, "scenario")
    return shifted | {"test": test}, control | {"test": test}


def _swap_in_file_order(known: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    first_halves, second_halves = [], []
    for scenario, rows in known.groupby("scenario", sort=False):
        half = round(len(rows) / 2)
        first_halves.append(rows[:half])
        second_halves.append(pd.concat([new[new["scenario"] == scenario], rows[half:]])[:half])
    return pd.concat([known[:0], *first_halves, *second_halves])
