"""The same kinds of split for any labelled corpus, each with its control."""

from pathlib import Path
from typing import Any

import pandas as pd

from slurpfood_prep.errors import InputError
from slurpfood_prep.fsc import read_fsc
from slurpfood_prep.manifest import atom_columns, read_manifest
from slurpfood_prep.recordings import read_folder
from slurpfood_prep.split_folder import read_description, write_split
from slurpfood_prep.splits import CONTROLS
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
    folders = {kind: output_folder}
    if kind in CONTROLS:
        folders[CONTROLS[kind]] = output_folder / "control"
    for folder in folders.values():
        replaced = read_description(folder).get("sizes", ())
        if corpus.resolve() in [folder.resolve() / f"{name}.csv" for name in replaced]:
            raise InputError(f"{corpus} would be overwritten. Choose another output folder.")
    table = _read_corpus(corpus)
    columns = [column_key(name) for name in atoms.split(",") if name.strip()] or atom_columns(table)
    try:
        splits = split_table(kind, table, atoms=columns, seed=seed, **options)
    except InputError as error:
        raise InputError(f"{corpus}: {error}") from error
    for split, (name, folder) in zip(splits, folders.items(), strict=True):
        about = {"name": name, "control": CONTROLS.get(name), "published": False}
        write_split(split, folder, about | {"seed": seed, "atoms": columns})
    return list(folders.values())


def _read_corpus(path: Path) -> pd.DataFrame:
    if not path.is_dir():
        table = read_manifest(path)
    elif any(path.glob("data/train_data.csv")) or any(path.glob("*/data/train_data.csv")):
        table = read_fsc(path)
    else:
        table = read_folder(path)
    return table.drop(columns="subset", errors="ignore")  # its rows are about to be dealt again
