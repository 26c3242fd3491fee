"""Splitters: pure functions of a table of recordings and a seed."""

import pandas as pd

# The rows of each manifest, by its name: "train", "dev" and one or more that begin with "test".
Split = dict[str, pd.DataFrame]
SUBSETS = ("train", "dev", "test")
