"""Microphone mismatch: train on close recordings, and test on close and distant ones."""

import numpy as np
import pandas as pd

from slurpfood_prep.errors import InputError
from slurpfood_prep.splits import Split
from slurpfood_prep.splits.sampling import around_test, partition


def headset_twins(base: Split) -> Split:
    """The paper's split. Row for row, its two test sets are one take through two microphones."""
    headset = {name: table[table["ID"].str.contains("headset")] for name, table in base.items()}
    # Different sentences share file stems, so twins are matched within a sentence.
    by_take = base["test"].set_index(["sentence_id", "ID"], drop=False)
    close = headset["test"]
    twins = [close["sentence_id"], close["ID"].str.replace("-headset", "")]
    rows = by_take.index.get_indexer(list(zip(*twins, strict=True)))
    return {
        "train": headset["train"],
        "dev": headset["dev"],
        "test_headset": close[rows >= 0],
        "test_other": base["test"].iloc[rows[rows >= 0]],
    }


def hold_out(
    table: pd.DataFrame, groups: pd.Series, close: str, random: np.random.Generator
) -> Split:
    """The same from a `microphone` column. Row for row, the tests say the same in one voice."""
    is_close = table["microphone"] == close
    alike = [name for name in ("intent", "sentence_id", "transcript", "speaker") if name in table]
    keys = table[alike].assign(take=table.groupby([is_close, *alike]).cumcount(), row=table.index)
    twins = keys[is_close].merge(keys[~is_close], on=[*alike, "take"]).set_index("row_x")["row_y"]
    if twins.empty:
        raise InputError(
            f"no recording through {close!r} has one through another microphone with the same "
            f"{', '.join(alike)}, so the two tests would differ in more than the microphone"
        )
    test = partition(table.loc[twins.index], groups[twins.index], random)["test"]
    return around_test(table[is_close], groups, test, random) | {
        "test_headset": test,
        "test_other": table.loc[twins[test.index]],
    }
