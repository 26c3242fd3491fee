"""Writes a split of SLURP, of the coffee orders or of your own as CSV files."""

import logging
from pathlib import Path

import pandas as pd

from slurpfood.export.templates.utils import read_manifest
from slurpfood.training.selection import hold_out
from slurpfood_prep import unusable
from slurpfood_prep.errors import refuse
from slurpfood_prep.prepare import build_split
from slurpfood_prep.splits import Split

logger = logging.getLogger(__name__)


def prepare_slurpfood(
    data_folder: str,
    save_folder: str,
    split: str,
    lists: str = "published",
    lists_folder: str | None = None,
    split_seed: int = 1234,
    max_pairs: int | None = None,
    manifests: str | None = None,
    target: str = "scenario",
    held_out_column: str | None = None,
    skip_prep: bool = False,
) -> None:
    """Writes train.csv, dev.csv and test*.csv. A missing corpus is downloaded.

    Arguments
    ---------
    data_folder : str
        Where the corpus is, or is to go.
    save_folder : str
        Where the CSV files go. A row that cannot be used has a duration of 0.
    split, lists, lists_folder, split_seed, max_pairs
        Which split to make, as `build_split` describes.
    manifests : str
        A folder with CSV files of your own, to use in place of a corpus.
    target : str
        The column to predict.
    held_out_column : str
        With intent or speaker, dev becomes some of them, which training lacks.
    skip_prep : bool
        If True, the files in `save_folder` are left as they are.
    """
    if skip_prep:
        return
    if manifests:
        tables = read_subsets(Path(manifests).expanduser())
    else:
        tables, _ = build_split(
            split,
            data_folder,
            lists=lists,
            lists_folder=lists_folder,
            seed=split_seed,
            max_pairs=max_pairs,
            cache_folder=save_folder,
        )
    if held_out_column:
        tables = hold_out(tables, held_out_column, target, split_seed)
    tables = with_usable_durations(tables)

    Path(save_folder).mkdir(parents=True, exist_ok=True)
    for earlier in Path(save_folder).glob("test*.csv"):
        earlier.unlink()
    for name, table in tables.items():
        table.to_csv(Path(save_folder, f"{name}.csv"), index=False)
        logger.info("%s.csv has %d rows", name, len(table))


def read_subsets(folder: Path) -> Split:
    """Reads train.csv, dev.csv (or valid.csv) and test*.csv."""
    dev = folder / ("valid.csv" if (folder / "valid.csv").is_file() else "dev.csv")
    tests = sorted(folder.glob("test*.csv")) or [folder / "test.csv"]
    paths = {"train": folder / "train.csv", "dev": dev} | {path.stem: path for path in tests}
    refuse(f"{folder} lacks", [path.name for path in paths.values() if not path.is_file()])
    return {name: read_manifest(path) for name, path in paths.items()}


def with_usable_durations(tables: Split) -> Split:
    """Measures each row. One that is unreadable, or a repeat, gets 0."""
    measured: dict[str, pd.DataFrame] = {}
    problems = []
    for name, table in tables.items():
        measured[name], found = unusable.with_checked_durations(table)
        problems += found
    rows = unusable.repeated_rows(tables) + unusable.rows_with_problems(tables, problems)
    unusable.refuse_a_broken_copy([row["cause"] for row in rows], sum(map(len, tables.values())))
    unusable.log_unusable(rows)
    for row in rows:
        table = measured[row["subset"]]
        table.loc[table["ID"] == row["ID"], "duration"] = 0
    return measured
