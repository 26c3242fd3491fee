"""The same kinds of split for any labelled corpus, each with its control."""

from pathlib import Path
from typing import Any

import pandas as pd

from slurpfood_prep.errors import InputError
from slurpfood_prep.fsc import read_fsc
from slurpfood_prep.manifest import atom_columns, read_manifest
from slurpfood_prep.recordings import read_folder
from slurpfood_prep.split_folder import write_split
from slurpfood_prep.splits import CONTROLS, SUBSETS
from slurpfood_prep.splits.kinds import split_table
from slurpfood_prep.tables import column_key


def split_corpus(
    kind: str, corpus: Path, output_folder: Path, atoms: str = "", seed: int = 1234, **options: Any
) -> list[Path]:
    """Write `split_table`'s split, and its control in `control` inside it. Returns those folders.

    Parameters
    ----------
    corpus
        A manifest, a folder of recordings, or Fluent Speech Commands.
    atoms
        Column names with commas between them.
    """
    folders = [output_folder, output_folder / "control"][: 1 + (kind in CONTROLS)]
    if corpus.resolve().parent in map(Path.resolve, folders) and corpus.name.startswith(SUBSETS):
        raise InputError(f"{corpus} would be overwritten. Choose another output folder.")
    table = _read_corpus(corpus)
    columns = [column_key(name) for name in atoms.split(",") if name.strip()] or atom_columns(table)
    try:
        splits = split_table(kind, table, atoms=columns, seed=seed, **options)
    except InputError as error:
        raise InputError(f"{corpus}: {error}") from error
    for split, folder, name in zip(splits, folders, (kind, CONTROLS.get(kind)), strict=False):
        about = {"name": name, "control": CONTROLS.get(str(name)), "published": False}
        write_split(split, folder, about | {"seed": seed, "atoms": columns})
    return folders


def _read_corpus(path: Path) -> pd.DataFrame:
    if not path.is_dir():
        table = read_manifest(path)
    elif any(path.glob("data/train_data.csv")) or any(path.glob("*/data/train_data.csv")):
        table = read_fsc(path)
    else:
        table = read_folder(path)
    return table.drop(columns="subset", errors="ignore")  # its rows are about to be dealt again
