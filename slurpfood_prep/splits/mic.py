"""Microphone mismatch: train on close recordings, and test on close and distant ones."""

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
