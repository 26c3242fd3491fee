"""Microphone mismatch: train on close recordings, and test on close and distant ones."""

import pandas as pd

from slurpfood_prep.errors import InputError
from slurpfood_prep.splits import Split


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


def matched_microphones(base: Split, close: str, alike: list[str]) -> Split:
    """The same from a `microphone` column: row for row, the tests agree in the columns `alike`."""
    is_close = {name: table["microphone"] == close for name, table in base.items()}
    test = base["test"]
    take = test.groupby([is_close["test"], *alike]).cumcount()
    keys = test[alike].assign(take=take, row=range(len(test)))
    twins = pd.merge(keys[is_close["test"]], keys[~is_close["test"]], on=[*alike, "take"])
    if twins.empty:
        raise InputError(
            f"No test recording through {close!r} has one through another microphone with the "
            f"same {' and '.join(alike)}, so the two tests would differ in more than the microphone"
        )
    return {
        "train": base["train"][is_close["train"]],
        "dev": base["dev"][is_close["dev"]],
        "test_headset": test.iloc[twins["row_x"]],
        "test_other": test.iloc[twins["row_y"]],
    }
