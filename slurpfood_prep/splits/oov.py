"""Out-of-vocabulary splits: the test set holds intents that training never shows."""

from collections.abc import Collection

import pandas as pd

from slurpfood_prep.splits import Split


def hold_out(base: Split, intents: Collection[str]) -> tuple[Split, Split]:
    """The split that keeps `intents` for the test alone, and its control, as in the paper."""
    held = {name: table["intent"].isin(intents) for name, table in base.items()}
    test = base["test"][held["test"]]
    shifted = {name: base[name][~held[name]] for name in ("train", "dev")}
    control = {name: _swap_half(base[name], held[name]) for name in ("train", "dev")}
    return shifted | {"test": test}, control | {"test": test}


def _swap_half(table: pd.DataFrame, held: pd.Series) -> pd.DataFrame:
    """Keep the first half of each scenario's known intents, and fill up with held-out ones."""
    first_halves, second_halves = [], []
    for scenario, known in table[~held].groupby("scenario", sort=False):
        half = round(len(known) / 2)
        new = table[held & (table["scenario"] == scenario)]
        first_halves.append(known[:half])
        second_halves.append(pd.concat([new, known[half:]])[:half])
    return pd.concat([table[:0], *first_halves, *second_halves])
