"""Splitters: pure functions of a table of recordings and a seed."""

from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:  # the command line reads the defaults below, and must start fast
    import pandas as pd

# The rows of each manifest, by its name: "train", "dev" and one or more that begin with "test".
Split: TypeAlias = dict[str, "pd.DataFrame"]
SUBSETS = ("train", "dev", "test")
AS_TEXT = "_text"  # ends the name of a test set that is scored on its true transcripts
CONTROLS = {"oov": "non_oov", "cg": "non_cg", "da_cg": "da_non_cg", "speaker": "non_speaker"}
CONTROLS |= {"slot_cg": "non_slot_cg", "length": "non_length"}
DIVERGENCE = 0.72  # of compounds, between the training and test sets of a generated CG split
